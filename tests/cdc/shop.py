"""A shop's tables, random changes to them, and their itemsets as SQL counts them."""

from collections import defaultdict

SKUS = "abcdef"
SCHEMA = """
create table orders (
    id serial primary key, store text not null, state text not null, skus text[] not null, tags text[]
);
alter table orders alter tags set storage external;
create table lines (id serial primary key, order_id int not null, sku text not null);
"""
# For each analysis: its settings, and its group, basket and item in SQL.
ANALYSES = {
    "paid": (
        'topic = "{orders}"\nitems = "skus"\nwhere = "state=paid"\ngroup_by = "store"',
        "select store, id, unnest(skus) from orders where state = 'paid'",
    ),
    "tags": ('topic = "{orders}"\nitems = "tags"', "select null, id, unnest(tags) from orders"),
    "lines": (
        'topic = ["{lines}", "{orders}"]\nitems = "sku"\nbasket_by = "order_id"\n'
        'input."{orders}" = {{ cancels = true, basket_by = "id", where = "state!=cancelled" }}',
        "select null, o.id, sku from lines join orders o on o.id = order_id where state <> 'cancelled'",
    ),
}


def settings_file(topics):
    tables = (f"[analysis.{name}]\n{settings.format(**topics)}\n" for name, (settings, _) in ANALYSES.items())
    return 'unwrap = "debezium"\nwindow = "landmark"\nkind = "frequent"\nmin_count = 2\n' + "".join(tables)


def changes(random, count, *, only_inserts=False):
    """A script of statements."""

    def one_of(table):
        place = f"floor({random.random():.6f} * 0.999 * (select count(*) from {table}))"
        return f"(select id from {table} order by id offset {place} limit 1)"

    def items(copies=1):
        return f"'{{{','.join(random.sample(SKUS, random.randint(1, 4)) * copies)}}}'"

    def tags():
        return items(random.choice([1, 1, 400]))  # so long a list is stored apart from its row

    def choice(*texts):
        return f"'{random.choice(texts)}'"

    def store():
        return choice("Hull", "Leeds", "York")

    def state():
        return choice("paid", "paid", "new", "cancelled")

    def new_key():
        own = f"id = {one_of('orders')} and cardinality(tags) < 400"  # or no record has the new key's tags
        return f"update orders set id = default where {own}"

    inserts = {
        lambda: f"insert into orders values (default, {store()}, {state()}, {items()}, {tags()})": 3,
        lambda: (
            f"insert into lines select nextval('lines_id_seq'), id, {choice(*SKUS)} from {one_of('orders')} o"
        ): 9,
    }
    others = {
        lambda: f"update orders set skus = {items()} where id = {one_of('orders')}": 2,
        lambda: f"update orders set tags = {tags()} where id = {one_of('orders')}": 1,
        lambda: f"update orders set store = {store()} where id = {one_of('orders')}": 2,
        lambda: f"update orders set state = {state()} where id % 9 = {random.randrange(9)}": 1,
        lambda: f"delete from orders where id = {one_of('orders')}": 1,
        new_key: 0.5,
        lambda: f"update lines set sku = {choice(*SKUS)} where id = {one_of('lines')}": 2,
        lambda: f"update lines set order_id = {one_of('orders')} where id = {one_of('lines')}": 2,
        lambda: f"update lines set id = default where id = {one_of('lines')}": 1,
        lambda: f"delete from lines where id = {one_of('lines')}": 2,
        lambda: f"begin; delete from lines where id = {one_of('lines')}; rollback": 0.5,
    }
    weights = inserts if only_inserts else inserts | others
    return "".join(f"{each()};\n" for each in random.choices(list(weights), list(weights.values()), k=count))


def mined(database, analysis):
    """{group: (baskets, {itemset: count})}, of the itemsets that are in two baskets or more."""
    held = f"held (grp, basket, item) as (select distinct * from ({ANALYSES[analysis][1]}) found)"
    counted = f"""
        with recursive {held}, subsets (grp, basket, items, last) as (
            select grp, basket, array[item], item from held
            union all
            select grp, basket, items || item, item
            from subsets join (select basket, item from held) more using (basket) where item > last
        )
        select grp, items, count(*) from subsets group by grp, items having count(*) >= 2
    """
    itemsets = defaultdict(dict)
    for group, items, count in database.rows(counted):
        itemsets[group][frozenset(items)] = count
    sizes = database.rows(f"with {held} select grp, count(distinct basket) from held group by grp")
    return {group: (size, itemsets[group]) for group, size in sizes}
