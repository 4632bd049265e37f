"""`maxset replay` on a real broker, and its agreement with the worker and with `mine`."""

import os
import pty
import random
import re
import subprocess
from contextlib import ExitStack
from itertools import chain

import pyarrow.parquet as pq
import pytest
from confluent_kafka.admin import AdminClient
from msgspec.structs import astuple

from maxset_topics.messages import TimeBounds
from tests.history.kit import (
    EVERYTHING,
    MIDNIGHT,
    MODES,
    Sale,
    answer_of,
    check_hourly,
    due,
    length_ms,
    mine,
    mode_name,
    recount,
    replay,
    sales_of,
    snapshots_in,
    write_topic,
)
from tests.pipeline.simulation import DAY, HOUR, MINUTE, SECOND, Simulation
from tests.support.command import MAXSET, environment
from tests.support.kafka import create_topic, quiet
from tests.support.registry import LocalRegistry, avro_body, framed
from tests.support.subscriber import Sender, Subscriber, committed_offsets
from tests.support.workers import Workers, flags

SCHEMA = {
    "type": "record",
    "name": "Sale",
    "fields": [{"name": "items", "type": {"type": "array", "items": "string"}}],
}


def dealt(sales, count, seed=0):
    partitions, rng = [[] for _ in range(count)], random.Random(seed)
    for sale in sales:
        rng.choice(partitions).append(sale)
    return partitions


@pytest.fixture(scope="module")
def unsorted(real_bootstrap):
    """A topic, and the sales in each of its partitions. The last is empty."""
    sales, topic = sales_of(0), f"unsorted-{os.urandom(5).hex()}"
    random.Random(0).shuffle(sales)
    write_topic(real_bootstrap, topic, partitions := [*dealt(sales, 3), []])
    return topic, partitions


@pytest.mark.parametrize("mode", MODES, ids=mode_name)
def test_each_step_equals_a_recount_of_the_topic_and_of_what_it_names(maxset, real_bootstrap, unsorted, mode):
    topic, partitions = unsorted
    found = snapshots_in(replay(maxset, real_bootstrap, topic, every="1h", **mode))
    check_hourly(found, partitions, **mode)
    for snapshot in found:
        named = [partitions[p][span.first : span.next] for p, span in snapshot.offsets.items()]
        baskets = due(named, snapshot.time_ms, **mode).get(snapshot.group, [])
        assert recount(baskets) == answer_of(snapshot)
        assert snapshot.closed_before_ms == (snapshot.time_ms if "basket_by" in mode else None)
        if bounds := snapshot.time_bounds:
            assert bounds == TimeBounds(
                snapshot.time_ms - length_ms(mode["window"]) - 1, snapshot.time_ms - 1
            )


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode["window"] in ("3h", 7)], ids=mode_name)
def test_a_stretch_gives_the_same_steps_as_the_whole(maxset, real_bootstrap, name, mode):
    write_topic(real_bootstrap, name, dealt(sales_of(2), 2))

    def steps(**stretch):
        found = snapshots_in(replay(maxset, real_bootstrap, name, every="1h", time=None, **mode, **stretch))
        return [(each.time_ms, each.group, answer_of(each)) for each in found]

    wanted = [step for step in steps() if MIDNIGHT + 4 * HOUR < step[0] <= MIDNIGHT + 15 * HOUR]
    assert steps(**{"from": "2026-03-02T04:20Z", "until": "2026-03-02T15:00Z"}) == wanted != []


def test_steps_go_to_parquet(maxset, real_bootstrap, unsorted):
    asked = {"every": "1h", "window": "3h"}
    printed = snapshots_in(replay(maxset, real_bootstrap, unsorted[0], **asked))
    replay(maxset, real_bootstrap, unsorted[0], json=None, parquet="steps.parquet", **asked)
    rows = pq.read_table("steps.parquet").to_pylist()
    written = [(row["time"].timestamp() * 1000, tuple(row["items"]), row["count"]) for row in rows]
    assert written == [(step.time_ms, *astuple(each)[:2]) for step in printed for each in step.itemsets] != []


def test_a_backfill_is_placed_by_its_own_times_and_not_by_when_it_was_written(maxset, real_bootstrap, name):
    times = ("1969-12-31T12:00Z", "1970-01-02T12:00Z", "1969-12-30T12:00Z", "1969-12-31T13:00Z")
    write_topic(real_bootstrap, name, [[Sale(at, ["tea"]) for at in times]])
    for window, sizes in (("1d", [2, 0, 1]), (2, [2, 2, 2])):
        outcome = replay(maxset, real_bootstrap, name, every="1d", window=window, **{"from": "1969-12-31"})
        assert [(each.time_ms // DAY, each.baskets) for each in snapshots_in(outcome)] == [*enumerate(sizes)]


def test_it_joins_no_group_and_commits_and_creates_nothing(maxset, real_bootstrap, name):
    write_topic(real_bootstrap, name, [sales_of(0)])
    assert snapshots_in(replay(maxset, real_bootstrap, name, every="1d", group_by="store"))
    admin = AdminClient(quiet(real_bootstrap))
    assert [topic for topic in admin.list_topics(timeout=30).topics if name in topic] == [name]
    assert not [group for group in admin.list_consumer_groups().result(30).valid if name in group.group_id]
    assert committed_offsets(real_bootstrap, f"{name}-replay", name) == {}


def test_only_committed_records_count_and_an_open_transaction_holds_nothing_up(maxset, real_bootstrap, name):
    create_topic(real_bootstrap, name, 1)
    sender = Sender(real_bootstrap, name, **{"transactional.id": name})
    producer = sender.producer
    producer.init_transactions(60)
    for item, end in (("kept", producer.commit_transaction), ("aborted", producer.abort_transaction)):
        producer.begin_transaction()
        sender.send_all([Sale(MIDNIGHT, [item])._asdict()])
        end(60)
    producer.begin_transaction()
    sender.send_all([Sale(MIDNIGHT, ["open"])._asdict()])
    [snapshot] = snapshots_in(replay(maxset, real_bootstrap, name, every="1d"))
    producer.abort_transaction(60)
    assert answer_of(snapshot) == recount([["kept"]])


def test_rejected_records_and_warnings_go_to_standard_error_alone(maxset, real_bootstrap, name):
    sender = write_topic(real_bootstrap, name, [[Sale(MIDNIGHT, ["tea"])]])
    for value in (b"{", b"{", Sale("2400-01-01T00:00Z", ["jam"])._asdict(), {"items": ["egg"]}):
        sender.send(value, timestamp_ms=MIDNIGHT + MINUTE)
    sender.flush()
    outcome = replay(maxset, real_bootstrap, name, every="1d")
    assert [answer_of(each) for each in snapshots_in(outcome)] == [recount([["tea"], ["egg"]])]
    assert "Left out 2 as " in outcome.err and "such as partition 0 offset 1: " in outcome.err
    assert "Left out 1 as future" in outcome.err
    assert "records with nothing at --time" in outcome.err


def test_a_missing_topic_is_named_and_not_created(maxset, real_bootstrap, name):
    assert replay(maxset, real_bootstrap, name, every="1d").failure == f"maxset: topic {name} does not exist"
    assert name not in AdminClient(quiet(real_bootstrap)).list_topics(timeout=30).topics


def test_an_empty_topic_has_no_steps_but_one_with_no_usable_record_is_an_error(maxset, real_bootstrap, name):
    sender = write_topic(real_bootstrap, name, [[], []])
    outcome = replay(maxset, real_bootstrap, name, every="1d")
    assert (outcome.out, outcome.failure) == ("", None)
    assert "no steps" in outcome.err
    sender.send_all([b"{"])
    assert "none of the 1 records" in replay(maxset, real_bootstrap, name, every="1d").failure


def test_a_registry_that_is_down_ends_it_before_any_step(maxset, real_bootstrap, name):
    write_topic(real_bootstrap, name, [[]]).send_all([framed(1, avro_body(SCHEMA, {"items": ["tea"]}))])
    with LocalRegistry() as registry:
        registry.add(1, SCHEMA)
        settings = {"every": "1d", "time": None, "registry_url": registry.url}
        registry.outage = 503
        outcome = replay(maxset, real_bootstrap, name, **settings)
        assert outcome.out == "" and "Schema Registry" in outcome.failure
        registry.outage = None
        assert [each.baskets for each in snapshots_in(replay(maxset, real_bootstrap, name, **settings))] == [
            1
        ]


def test_a_terminal_shows_a_bar_while_it_reads_and_while_it_mines(real_bootstrap, name, tmp_path):
    sender = write_topic(real_bootstrap, name, [[Sale(MIDNIGHT, ["tea"])]])
    sender.send(framed(1, avro_body(SCHEMA, {"items": ["tea"]})), timestamp_ms=MIDNIGHT + 10 * DAY)
    sender.flush()
    screen, terminal = pty.openpty()

    def wait_for(bar):
        shown = b""
        while not re.search(bar, shown):
            shown += os.read(screen, 4096)

    registry = LocalRegistry()  # it answers only once it is entered
    registry.add(1, SCHEMA)
    settings = {"bootstrap": real_bootstrap, "topic": name, "every": "1s", "registry_url": registry.url}
    command, variables = [*MAXSET, "replay", "--json", *flags(settings)], environment({"TERM": "xterm"})
    with (
        (tmp_path / "steps").open("wb") as steps,
        subprocess.Popen(command, env=variables, stdout=steps, stderr=terminal) as process,
        ExitStack() as stack,
    ):
        os.close(terminal)
        stack.callback(os.close, screen)
        stack.callback(process.kill)
        wait_for(rb"Reading: \d records, \d+% \[[#-]+\]")
        stack.enter_context(registry)
        wait_for(rb"Mining: [1-9][\d,]* steps, \d+% \[[#-]+\]")
    assert all(line.startswith("{") for line in (tmp_path / "steps").read_text().splitlines())


def assert_all_agree(maxset, bootstrap, topic, partitions, published, mode):
    """`published` is a worker's latest snapshots, oldest first. One step covers the same time."""
    sales, bounds = [sale for own in partitions for sale in own], published[-1].time_bounds
    end_ms = 1 + max(sale.at for sale in sales)
    if bounds:
        mode = mode | {"window": f"{end_ms - 1 - bounds.after_ms}ms"}
    expected = {group: recount(baskets) for group, baskets in due(partitions, end_ms, **mode).items()}
    assert all(baskets for baskets, _ in expected.values())
    latest = {each.group: answer_of(each) for each in published}
    assert {group: answer for group, answer in latest.items() if answer[0]} == expected
    one_step = {"every": "1ms", "from": end_ms - 1, "until": end_ms}
    if mode["window"] == "landmark":
        one_step = {"every": "3650d"}
    for outcome in (
        replay(maxset, bootstrap, topic, **one_step, **mode),
        mine(maxset, sales, **one_step, **mode),
    ):
        assert {each.group: answer_of(each) for each in snapshots_in(outcome)} == expected


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("mode", MODES, ids=mode_name)
def test_the_worker_replay_and_mine_agree(maxset, real_bootstrap, name, mode, seed):
    sales = sales_of(f"{mode_name(mode)} {seed}")
    # A count window depends on the partitions, and a file has none.
    partitions = dealt(sales, 1 if isinstance(mode["window"], int) else 3, seed)
    has_clock = "basket_by" in mode or str(mode["window"]).endswith("h")
    world = Simulation(len(partitions), **mode, time="at" if has_clock else None)
    world.now_ms = sales[-1].at
    for partition, own in enumerate(partitions):
        for sale in own:
            world.send(sale._asdict(), partition, sale.at)
    world.start()
    world.run(3 * MINUTE, 20 * SECOND)  # quiet time closes the last orders
    write_topic(real_bootstrap, name, partitions)
    published = [each for each in world.snapshots if each.scope != "partition"]
    assert_all_agree(maxset, real_bootstrap, name, partitions, published, mode)


def test_a_real_worker_replay_and_mine_agree(maxset, real_bootstrap, name):
    ends = write_topic(real_bootstrap, name, partitions := dealt(sales_of(0), 3)).flush()
    with (
        Workers(real_bootstrap, name, topic=name, every=0.2, window="6h", time="at", **EVERYTHING) as workers,
        Subscriber(real_bootstrap, name) as subscriber,
    ):
        workers.start(start="beginning")
        snapshot = subscriber.wait_snapshot(ends=ends, scope="topic", complete=True)
    assert_all_agree(maxset, real_bootstrap, name, partitions, [snapshot], {"window": "6h"})


@pytest.mark.parametrize("shape", [{}, {"group_by": "store"}])
def test_a_count_window_of_elements_can_be_recounted_from_its_offsets(maxset, real_bootstrap, name, shape):
    rng, records = random.Random(4), [[], []]
    create_topic(real_bootstrap, name, 2)
    sender, sales = Sender(real_bootstrap, name), sales_of(4)
    while sales:
        partition, count = rng.randrange(2), rng.randint(1, 9)
        events, sales = rng.sample(sales[:count], len(sales[:count])), sales[count:]
        records[partition].append(events)
        sender.send({"events": [sale._asdict() for sale in events]}, partition)
    sender.flush()
    found = snapshots_in(replay(maxset, real_bootstrap, name, every="1h", each="events", window=7, **shape))
    check_hourly(found, [[*chain(*own)] for own in records], window=7, **shape)
    for snapshot in found:
        named = [[*chain(*records[p][span.first : span.next])] for p, span in snapshot.offsets.items()]
        assert recount(due(named, snapshot.time_ms, 7, **shape)[snapshot.group]) == answer_of(snapshot)
