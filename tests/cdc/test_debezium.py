"""Debezium's own connector on a real PostgreSQL: what it writes, and workers that follow it."""

from pathlib import Path
from random import Random

import pytest

from maxset_topics.records import Extractor, Registry, Shape
from tests.cdc import shop
from tests.cdc.connect import JSON_CONVERTER, avro_converters, converters, kafka_connect
from tests.cdc.debezium import PARTITIONS, POM, Connector
from tests.cdc.postgres import postgres
from tests.history.kit import answer_of, ms, snapshots_in
from tests.records.reading import baskets, changes, table_of
from tests.support.apicurio import apicurio
from tests.support.subscriber import Subscriber, reaches, read_topic
from tests.support.workers import Workers

BARE = converters(JSON_CONVERTER, {"schemas.enable": "false"})
EVERY_MESSAGE = {
    "skipped.operations": "none",
    "heartbeat.interval.ms": 500,
    "provide.transaction.metadata": "true",
}


def flattening(mode):
    return {
        "transforms": "flat",
        "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
        "transforms.flat.delete.tombstone.handling.mode": mode,
    }


FORMS = {
    "defaults": {},
    "bare": BARE | EVERY_MESSAGE,
    "avro": EVERY_MESSAGE | {"schema.name.adjustment.mode": "avro"},
    "string keys": {
        "key.converter": "org.apache.kafka.connect.storage.StringConverter",
    },
    "flat": BARE | EVERY_MESSAGE | flattening("tombstone"),
    "flat rewritten": flattening("rewrite"),
}
LARGE_COLUMNS = {
    "words": ("text", "jsonb_build_object('all', jsonb_agg('w' || n))::text"),
    "document": ("jsonb", "jsonb_build_object('all', jsonb_agg('w' || n))"),
    "texts": ("text[]", "array_agg('w' || n)"),
    "numbers": ("int[]", "array_agg(n)"),
    "uuids": ("uuid[]", "array_agg(md5(n::text)::uuid)"),
    "days": ("date[]", "array_agg(date '2020-01-01' + n)"),
}
BEFORE_THE_SNAPSHOT = """
create table orders (id int primary key, skus text[] not null, state text not null);
insert into orders values (1, '{a,b}', 'paid'), (2, '{c}', 'paid'), (3, '{d}', 'paid'), (4, '{e}', 'paid');
create table emptied (id int primary key, skus text[] default '{a}');
insert into emptied values (1);
create table pairs (shop text, number numeric(9), skus text[] default '{a}', primary key (shop, number));
create table keyless (id int, skus text[] default '{a}');
alter table keyless replica identity full;
create table typed (
    id int primary key, price numeric(9, 2),
    day date, micros timestamp, millis timestamp(3), zoned timestamptz
);
create table large (id int primary key, touches int);
""" + "".join(
    f"alter table large add {column} {kind}; alter table large alter {column} set storage external;"
    for column, (kind, _) in LARGE_COLUMNS.items()
)
AFTER_THE_SNAPSHOT = f"""
insert into orders values (5, '{{f}}', 'new'), (6, '{{g}}', 'paid');
update orders set state = 'paid' where id = 5;
update orders set state = 'cancelled' where id = 4;
update orders set skus = '{{c,h}}' where id = 2;
update orders set id = 9 where id = 1;
delete from orders where id in (3, 6);
truncate emptied;
insert into emptied values (2);
insert into pairs values ('x,y', 77), ('x,y', 78);
delete from pairs where number = 77;
insert into keyless values (1), (2);
update keyless set id = 3 where id = 1;
delete from keyless where id = 2;
insert into typed values (
    1, -12.5,
    '2026-03-14', '2026-03-14 09:30:00.123456', '2026-03-14 09:30:00.123', '2026-03-14 10:30:00.123+01'
);
insert into large
    select 1, 0, {", ".join(value for _, value in LARGE_COLUMNS.values())} from generate_series(1, 600) n;
update large set touches = 1;
alter table large replica identity full;
update large set touches = 2;
"""


@pytest.fixture(scope="module")
def server():
    with postgres() as database:
        yield database


@pytest.fixture(scope="module")
def connect(server, real_bootstrap):
    with kafka_connect(real_bootstrap, POM) as running:
        yield running


def test_workers_that_are_killed_and_replay_give_what_sql_does(maxset, real_bootstrap, server, connect, name):
    database, random = server.another(name), Random(0)
    database.run(shop.SCHEMA + shop.changes(random, 200, only_inserts=True))
    connector = Connector(connect, database, {"skipped.operations": "none"})
    connector.catch_up()
    topics = {table: connector.topic(table) for table in ("orders", "lines")}
    Path("shop.toml").write_text(shop.settings_file(topics))

    def answers(snapshots):
        return {each.group: answer_of(each) for each in snapshots}

    def check():
        connector.catch_up()
        ends = {
            table: {each.partition(): each.offset() + 1 for each in read_topic(real_bootstrap, topic)}
            for table, topic in topics.items()
        }
        assert all(len(own) == PARTITIONS for own in ends.values())
        both = {f"{topics[table]}/{number}": end for table in ends for number, end in ends[table].items()}
        for analysis in shop.ANALYSES:

            def caught_up(analysis=analysis):
                found, wanted = (
                    subscriber.ask(analysis=analysis),
                    both if analysis == "lines" else ends["orders"],
                )
                return isinstance(found, list) and all(reaches(each, wanted) for each in found) and found

            found = subscriber.wait(caught_up, f"{analysis} to catch up", pause=0.2)
            assert answers(found) == shop.mined(database, analysis)
            assert all(each.complete and len(each.itemsets) > 10 for each in found)

    with (
        Workers(real_bootstrap, name, config=Path("shop.toml").resolve(), every=0.5) as workers,
        Subscriber(real_bootstrap, name, ("results", "rejected")) as subscriber,
    ):
        for worker in (workers.start(), workers.start()):
            worker.wait_ready()
        check()
        for worker in workers.running:
            database.run(shop.changes(random, 300))
            worker.kill()
            workers.start()
            database.run(shop.changes(random, 300))
            check()
        connector.stop()
        connector.start()  # it takes its snapshot again
        connector.catch_up()
        database.run(shop.changes(random, 100))
        check()
        refill = (
            "insert into lines select nextval('lines_id_seq'), id, '{}' from orders, generate_series(1, 2);"
        )
        # The rows on either side of it are written in the same milliseconds, to all partitions.
        database.run(
            f"begin; {refill.format('z')} truncate lines; {''.join(map(refill.format, 'abcd'))} commit;"
        )
        check()
        subscriber.drain()
        assert subscriber.rejected == []
    connector.stop()

    for analysis in shop.ANALYSES:
        settings = [f"--bootstrap={real_bootstrap}", "--config=shop.toml", f"--analysis={analysis}"]
        steps = snapshots_in(maxset("replay", *settings, "--every=1d", "--json"))
        last = [each for each in steps if each.time_ms == steps[-1].time_ms]
        assert answers(last) == shop.mined(database, analysis)


class Written:
    """What one connector wrote, as the extractor reads it."""

    def __init__(self, form, bootstrap, connector, registry):
        self.form, self.connector = form, connector
        self._bootstrap, self._registry = bootstrap, registry
        self._messages = {}

    def extract(self, table=None, topic=None, **shape):
        topic = topic or self.connector.topic(table)
        if topic not in self._messages:
            self._messages[topic] = read_topic(self._bootstrap, topic)
        columns = zip(
            *((each.value(), each.key(), each.headers()) for each in self._messages[topic]), strict=True
        )
        return Extractor(Shape(**{"unwrap": "debezium", "items": "skus"} | shape), self._registry).extract(
            *columns
        )


@pytest.fixture(scope="module")
def written_in_each_form(real_bootstrap, server, connect):
    database = server.another("forms")
    database.run(BEFORE_THE_SNAPSHOT)
    with apicurio() as url:
        found = {}
        for form, settings in FORMS.items():
            settings = settings | {"topic.creation.default.partitions": 1}
            connector = Connector(
                connect, database, settings | (avro_converters(url) if form == "avro" else {})
            )
            found[form] = Written(form, real_bootstrap, connector, Registry(url) if form == "avro" else None)
        for script in ("", AFTER_THE_SNAPSHOT):
            database.run(script)
            for each in found.values():
                each.connector.catch_up()
        for each in found.values():
            each.connector.stop()
        yield found


@pytest.fixture(params=FORMS)
def written(request, written_in_each_form):
    return written_in_each_form[request.param]


@pytest.mark.parametrize("upsert_by", [None, "id"])
def test_a_snapshot_updates_a_change_of_key_and_deletes_give_the_table(written, upsert_by):
    extracted = written.extract("orders", where=("state=paid",), upsert_by=upsert_by)
    assert (table_of(extracted), extracted.rejected) == ({"2": ["c", "h"], "5": ["f"], "9": ["a", "b"]}, [])


@pytest.mark.parametrize("upsert_by", [None, ("shop", "number")])
def test_a_delete_finds_its_row_by_a_compound_key_with_a_decimal(written, upsert_by):
    extracted = written.extract("pairs", upsert_by=upsert_by)
    assert (len(table_of(extracted)), extracted.rejected) == (1, [])


def test_a_truncate_comes_only_when_it_is_asked_for_and_not_flattened(written):
    assert set(table_of(written.extract("emptied"))) == (
        {"2"} if written.form in ("bare", "avro") else {"1", "2"}
    )


@pytest.mark.parametrize("form", ["defaults", "bare", "avro"])
def test_a_table_without_a_key_is_followed_by_its_old_rows(written_in_each_form, form):
    extracted = written_in_each_form[form].extract("keyless", upsert_by="id")
    assert set(table_of(extracted)) == {"3"}
    assert [each.reason for each in extracted.rejected] == ["bad_row_id"]  # the delete's tombstone


@pytest.mark.parametrize("form", ["bare", "avro", "flat"])
def test_heartbeats_transactions_and_messages_are_skipped(written_in_each_form, form):
    written = written_in_each_form[form]
    for topic in ("__debezium-heartbeat.{}", "{}.transaction", "{}.message"):
        extracted = written.extract(topic=topic.format(written.connector.prefix))
        assert (len(extracted), extracted.rejected, extracted.skipped) == (0, [], extracted.record_count)


def test_times_and_decimals(written):
    def read(time, **shape):
        return written.extract("typed", items=None, fields=("price",), time=time, **shape)

    for column in ("micros", "millis", "zoned"):
        assert read(column).times.tolist() == [ms("2026-03-14T09:30:00.123Z")]
    if written.form in ("bare", "flat"):
        assert "--time-format days" in read("day").rejected[0].detail
        assert read("day", time_format="days").times.tolist() == [ms("2026-03-14T00:00Z")]
    else:
        assert read("day").times.tolist() == [ms("2026-03-14T00:00Z")]
        assert baskets(read("day")) == [["price=-12.50"]]


@pytest.mark.parametrize("path", ["words.all", "document.all", "texts", "numbers", "uuids", "days"])
def test_a_large_column_is_a_placeholder_unless_the_replica_identity_is_full(written, path):
    found = changes(written.extract("large", items=path))
    assert [(effect, len(items)) for effect, _, items in found] == [
        ("PUT", 600),
        ("PUT_KEEPING_ITEMS", 0),
        ("PUT", 600),
    ]
