"""Revised baskets and lines, judged by a dictionary."""

import json
from collections import defaultdict
from random import Random
from typing import NamedTuple

import pytest

from maxset_topics import segments
from tests.pipeline.recount import place_of
from tests.pipeline.simulation import DAY, HOUR, MINUTE, NOON, SECOND, Simulation, sales
from tests.support.brute import brute
from tests.support.subscriber import itemsets

TOASTED = "__debezium_unavailable_value"
ORDERS = {"unwrap": "debezium", "upsert_by": "id", "where": "state=paid"}
LINES = ORDERS | {"basket_by": "order"}
CANCELLED = LINES | {"topic": "sales,orders", "input": {"orders": {"cancels": True, "basket_by": "id"}}}
WINDOWS = {
    "count": {"window": 6},
    "landmark": {"window": "landmark"},
    "time": {"window": "20s", "time": "at"},
    "written": {"window": "20s"},
    "count of groups": {"window": 3, "group_by": "store"},
    "time of groups": {"window": "20s", "time": "at", "group_by": "store"},
}


def change(world, op, row=None, partition=0, topic="sales", **more):
    """As Debezium writes it. Op None is a tombstone. No two records have one timestamp."""
    world.now_ms += 1
    row = {"state": "paid", "store": "X", "at": world.now_ms} | (row or {}) | more
    sides = {"before": {"id": row.get("id")}} if op == "d" else {"after": None if op == "t" else row}
    value = op and {"op": op, "before": None, "after": None, "source": {"ts_ms": 0}} | sides
    world.send(
        value, partition, topic=topic, key=None if op == "t" else json.dumps({"id": row["id"]}).encode()
    )


class Held(NamedTuple):
    changed_ms: int
    time_ms: int
    group: str
    items: frozenset


def table(world, spans):
    """The baskets that these offsets give, the least lately changed first."""
    settings, rows, cancelled, changed = world.settings, {}, set(), {}
    records = [
        (stamp_ms, place_of(partition).topic, value, key)
        for partition, (first, end) in spans.items()
        for value, stamp_ms, key in world.logs[place_of(partition)][first:end]
    ]
    for stamp_ms, topic, value, key in sorted(records):
        event, row_id = json.loads(value or '{"op": "d", "after": null}'), key and json.loads(key)["id"]
        row = event["after"] if event["after"] and event["after"]["state"] == "paid" else None
        if topic == "orders":
            changed |= {row_id: stamp_ms} if row_id in cancelled else {}
            cancelled = cancelled - {row_id} if row else cancelled | {row_id}
        elif event["op"] == "t":
            rows.clear()
        else:
            for version in filter(None, (rows.pop(row_id, None), row)):
                changed[version["order"] if settings.basket_by else row_id] = stamp_ms
            rows |= {row_id: row | {"at": row["at"] if settings.time else stamp_ms}} if row else {}
    lines = defaultdict(list)
    for row_id, row in rows.items():
        lines[row["order"] if settings.basket_by else row_id].append(row)
    return sorted(
        Held(
            changed[basket], latest["at"], latest["store"], frozenset(i for row in own for i in row["items"])
        )
        for basket, own in lines.items()
        for latest in [max(own, key=lambda row: row["at"])]
        if basket not in cancelled
    )


def shown(world, snapshot, spans):
    baskets = [each for each in table(world, spans) if snapshot.group in (None, each.group)]
    return [
        each for each in baskets if not snapshot.time_bounds or each.time_ms > snapshot.time_bounds.after_ms
    ]


def check(world, snapshot, *, ids_move):
    named = shown(world, snapshot, {p: (span.first, span.next) for p, span in snapshot.offsets.items()})
    size = world.settings.window.size
    if size and (ids_move or world.settings.basket_by):
        named = named[len(named) - snapshot.baskets :]
    assert (snapshot.baskets, itemsets(snapshot)) == (
        len(named),
        brute([each.items for each in named], "frequent", 1),
    )
    if not (size or world.settings.basket_by):
        assert named == shown(world, snapshot, {p: (0, span.next) for p, span in snapshot.offsets.items()})
    assert snapshot.baskets <= (size or snapshot.baskets)


def live_through(world, random, *, ids_move):
    def send():
        for _ in range(random.randint(1, 5)):
            row_id = (world.now_ms - NOON) // 4000 + random.randrange(8)
            partition = (random.randrange(9) if ids_move else row_id) % world.partitions
            row = {
                "id": row_id,
                "items": random.sample("abcde", random.randint(1, 2)),
                "order": row_id // 2 + random.randrange(2),
            }
            row |= {"store": random.choice("XY"), "state": random.choice(["paid"] * 6 + ["new"])}
            row |= {"at": world.now_ms - 1000 * random.choice([0, 1, 5, 5, 30])}
            if "orders" in world.inputs and random.random() < 0.25:
                change(world, random.choice("uuuud"), row, topic="orders", id=row["order"])
            else:
                change(world, *random.choices(["u", "d", None, "t"], [40, 4, 3, 0.4]), row, partition)

    def restart():
        places = random.sample(world.tasks, len(world.tasks))
        world.start(*(places[number::count] for count in [random.randint(1, 2)] for number in range(count)))

    def fetch():
        worker = random.choice(world.workers)
        worker.fetch(random.choice(list(worker.fetched)), random.randint(1, 8))

    actions = {
        send: 5,
        fetch: 8,
        restart: 0.5,
        lambda: random.choice(world.workers).tick(): 4,
        lambda: random.choice(world.workers).mine(): 5,
        lambda: random.choice(world.workers).commit(): 4,
        lambda: world.run(2 * SECOND): 0.5,
    }
    restart()
    for action in random.choices(list(actions), list(actions.values()), k=300):
        world.now_ms += random.randrange(300)
        action()
    world.run()


@pytest.mark.parametrize("ids_move", [False, True])
@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("shape", [ORDERS, LINES, CANCELLED], ids=["orders", "lines", "cancelled"])
def test_random_histories_equal_a_dictionary(shape, window, ids_move, seed=0):
    random = Random(f"{shape} {window} {ids_move} {seed}")
    world = Simulation(random.randint(2, 3), **shape | WINDOWS[window])
    world.inputs |= {"orders": 1} if "input" in shape else {}
    live_through(world, random, ids_move=ids_move)
    assert world.rejected == []
    judged = {str([s.offsets, s.group, s.time_bounds]): s for s in world.snapshots if s.complete}
    for snapshot in judged.values():
        check(world, snapshot, ids_move=ids_move)
    assert sum(bool(snapshot.baskets) for snapshot in judged.values()) > 5
    assert {snapshot.group for snapshot in judged.values()} <= {None, "X", "Y"}

    world.request("last")
    world.run(SECOND)
    for reply in world.replies("last"):
        assert [span.next for span in reply.offsets.values()] == [
            len(world.logs[place_of(p)]) for p in reply.offsets
        ]
        if reply.group or reply.scope == "topic":
            assert itemsets(reply) == itemsets(world.latest(reply.scope, group=reply.group))
        if window == "landmark":
            assert reply.baskets == len(table(world, dict.fromkeys(reply.offsets, (0, None))))


def held(world, scope="topic", **fields):
    world.run()
    snapshot = world.latest(scope, **fields)
    return snapshot.baskets, {"".join(sorted(items)): count for items, count in itemsets(snapshot).items()}


def test_a_count_window_of_a_backlog_holds_the_latest_of_all_partitions():
    world = Simulation(3, window=4, max_size=1, **ORDERS)
    for row_id in range(30):
        change(world, "c", id=row_id, items=[str(row_id)], partition=row_id % 3)
    world.start()
    assert held(world) == (4, dict.fromkeys(["26", "27", "28", "29"], 1))


def test_a_late_line_joins_its_basket_and_an_order_that_is_paid_late_gets_all_its_lines():
    world = Simulation(window="1d", **CANCELLED)
    world.inputs["orders"] = 1
    world.start()
    change(world, "c", id=1, state="new", topic="orders")
    change(world, "c", id=10, order=1, items="a")
    assert held(world) == (0, {})
    world.run(HOUR, step_ms=20 * MINUTE)
    change(world, "c", id=11, order=1, items="b")
    world.start()
    world.run()
    change(world, "u", id=1, topic="orders")
    assert held(world) == (1, {"a": 1, "b": 1, "ab": 1})


def test_a_placeholder_keeps_the_items_through_a_restart_and_is_rejected_where_there_are_none():
    world = Simulation(group_by="store", **ORDERS)
    world.start()
    change(world, "c", id=1, items=["a"])
    world.run()
    change(world, "u", id=1, items=[TOASTED], store="Y")
    change(world, "u", id=2, items=[TOASTED])
    world.run()
    world.start()
    assert [held(world, "group", group=group) for group in "XY"] == [(0, {}), (1, {"a": 1})]
    assert [(each.reason, each.offset) for each in world.rejected] == [("unavailable_value", 2)]


def test_a_version_that_cannot_be_used_takes_the_last_one_out_and_is_reported():
    world = Simulation(window="1h", time="at", group_by="store", max_groups=1, **ORDERS)
    world.start()
    for row_id in range(5):
        change(world, "c", id=row_id, items=["a"])
    world.run()
    change(world, "u", id=0, items=[{}])
    change(world, "u", id=1, items=["a"], at=NOON + DAY)
    change(world, "u", id=2, items=["a"], store="Y")
    change(world, "u", id=3, items=["a"], at=NOON - DAY)
    assert held(world, "group", group="X") == (1, {"a": 1})
    assert [each.reason for each in world.rejected] == ["bad_items", "future", "too_many_groups"]


def test_versions_of_one_millisecond_are_in_the_order_that_debezium_came_to_them():
    world = Simulation(3, **ORDERS)
    for moment in range(1, 22):
        row = {"id": moment, "state": "paid", "items": ["old" if moment < 11 else "new"]}
        event = {"op": "t", "source": {}} if moment == 11 else {"op": "c", "after": row}
        world.send(event | {"ts_ns": moment}, moment % 3)
    world.send(None, 0, key=b"21")
    world.start()
    assert held(world) == (9, {"new": 9})


def test_tables_have_keys_and_truncates_of_their_own():
    world = Simulation(topic="sales,web", unwrap="debezium")
    world.inputs["web"] = 1
    world.start()
    for topic, items in (("sales", ["a"]), ("web", ["b"])):
        for row_id in (1, 2):
            change(world, "c", id=row_id, items=items, topic=topic)
    change(world, None, id=1, topic="web")
    assert held(world) == (3, {"a": 2, "b": 1})
    change(world, "t")
    assert held(world) == (1, {"b": 1})


@pytest.mark.parametrize("shape", [ORDERS, LINES], ids=["orders", "lines"])
@pytest.mark.parametrize("window", [20, "20s", "landmark"])
def test_ids_leave_the_state_with_their_baskets(shape, window):
    world = Simulation(window=window, **shape)
    world.start()
    for row_id in range(400):
        change(world, "c", id=row_id, order=row_id, items=["a"])
        if window == "landmark":
            change(world, None, id=row_id - 20)
        world.run(5 * SECOND * (row_id % 5 == 4), step_ms=5 * SECOND)
    blobs = [
        data
        for key, data in world.stored().values.items()
        if key.startswith(b"rekeyed/") and b"check" not in key
    ]
    stored = {
        int(name)
        for data in blobs
        if b"row_ids" in segments.zstd.decompress(data[1:])
        for name in segments.decode(data).row_ids.names
    }
    assert (world.latest().baskets, min(stored) > 320) == (20, True)


@pytest.mark.parametrize("flags", [{}, {"group_by": "$.store"}])
def test_a_count_window_shows_whole_records_so_that_offsets_name_it(flags):
    world, random = Simulation(2, window=7, each="events[*]", **flags), Random(1)
    world.start()
    for step in range(40):
        events = [{"items": random.sample("abcd", 2)} for _ in range(random.randint(1, 4))]
        world.send({"store": "X", "events": events}, step % 2)
        world.run(SECOND)
        if step % 9 == 0:
            world.start()
    for snapshot in world.snapshots:
        records = [
            r for p, span in snapshot.offsets.items() for r in world.logs[sales(p)][span.first : span.next]
        ]
        baskets = [event["items"] for record in records for event in json.loads(record.value)["events"]]
        assert (snapshot.baskets, itemsets(snapshot)) == (len(baskets), brute(baskets, "frequent", 1))
    assert {s.baskets for s in world.snapshots[15:] if s.scope != "topic"} == {4, 5, 6, 7}
    world.send({"store": "X", "events": [{"items": ["z"]}] * 9})
    assert held(world, world.settings.scopes[-1], **({} if flags else {"partition": 0})) == (7, {"z": 7})
