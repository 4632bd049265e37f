"""`maxset replay` and `maxset produce` with revisions, on a real broker."""

import json
import math
from pathlib import Path
from random import Random

import numpy as np
import pytest

from maxset.baskets import Baskets
from maxset_consumer.history.merging import in_written_order
from maxset_consumer.plan import EventTime
from maxset_topics.batch import Batch, origins_of
from tests.history.kit import MIDNIGHT, MODES, answer_of, mode_name, recount, replay, snapshots_in
from tests.history.tables import ROWS, TOASTED, Change, changes_of, check_steps, held, write_events
from tests.pipeline.simulation import DAY
from tests.support.kafka import create_topic
from tests.support.subscriber import Sender, read_topic
from tests.support.workers import flags


def write_topics(bootstrap, name, changes, partition_of=lambda change: change.id % 3):
    """A delete is followed by its tombstone. Returns where each table's partitions end."""
    senders = {table: Sender(bootstrap, f"{name}.{table}") for table in {each.table for each in changes}}
    for sender in senders.values():
        create_topic(bootstrap, sender.topic, 3, {"retention.ms": -1})
    for change in changes:
        key = None if change.op == "t" else json.dumps({"id": change.id}).encode()
        for value in [change.event()] + [None] * (change.op == "d"):
            senders[change.table].send(value, partition_of(change), key=key, timestamp_ms=change.written)
    return {table: sender.flush() for table, sender in senders.items()}


def dated_in_a_topic(changes):
    """A removal is taken to have been as long on its way as the last version before it."""
    clock = -math.inf
    written = 0
    for change in changes:
        if change.is_live and change.table != "orders":
            clock, written = max(clock, change.at), change.written
            yield change.at, change
        else:
            yield clock + change.written - written, change


@pytest.mark.parametrize("mode", MODES, ids=mode_name)
def test_each_step_of_a_random_history_equals_a_dictionary(maxset, real_bootstrap, name, mode):
    random = Random(mode_name(mode))
    changes = changes_of(random)
    changes = [each._replace(at=each.at - rank) for rank, each in enumerate(changes)]  # no two lines tie
    ends = write_topics(real_bootstrap, name, changes, lambda _: random.randrange(3))["sales"]
    found = snapshots_in(replay(maxset, real_bootstrap, f"{name}.sales", every="1h", **ROWS | mode))
    check_steps(found, list(dated_in_a_topic(changes)), mode)
    for snapshot in found:
        assert {p: (span.first, span.next) for p, span in snapshot.offsets.items()} == {
            p: (0, end) for p, end in ends.items()
        }


@pytest.mark.parametrize("time", ["at", None])
@pytest.mark.parametrize("window", ["3h", 5, "landmark"])
def test_orders_cancel_their_lines(maxset, real_bootstrap, name, any_batching, window, time):
    changes = changes_of(Random(f"{window} {time}"), 200, ("sales", "sales", "orders"))
    changes = [each._replace(id=each.order) if each.table == "orders" else each for each in changes]
    write_topics(real_bootstrap, name, changes)
    Path("a.toml").write_text(f'[input."{name}.orders"]\ncancels = true\nbasket_by = "id"\n')
    mode = {"window": window, "basket_by": "order"}
    settings = ROWS | mode | {"config": "a.toml", "time": time, "every": "1h", "name": name}
    found = snapshots_in(replay(maxset, real_bootstrap, f"{name}.*", **settings))
    changes = changes if time else [each._replace(at=each.written) for each in changes]
    check_steps(found, list(dated_in_a_topic(changes)), mode)


def test_tables_have_keys_and_truncates_of_their_own_and_from_skips_no_version(maxset, real_bootstrap, name):
    changes = [Change("c", 1, [table], table=table) for table in ("sales", "web")]
    changes += [
        Change("u", 1, [TOASTED], written=MIDNIGHT + 2 * DAY, table="web"),
        Change("u", 2, [TOASTED], written=MIDNIGHT + 2 * DAY, table="web"),
        Change("u", 1, ["sales"], written=MIDNIGHT + 2 * DAY),
        Change("t", written=MIDNIGHT + 3 * DAY),
    ]
    write_topics(real_bootstrap, name, changes)
    settings = {"unwrap": "debezium", "time": None, "every": "1d", "from": MIDNIGHT + 2 * DAY, "name": name}
    outcome = replay(maxset, real_bootstrap, f"{name}.*", **settings)
    assert list(map(answer_of, snapshots_in(outcome))) == [recount([["web"], ["sales"]]), recount([["web"]])]
    assert f"Left out 1 as unavailable_value, such as partition {name}.web/2 offset 0" in outcome.err


@pytest.mark.parametrize("seed", range(5))
def test_partitions_merge_by_timestamp_however_they_are_fetched(any_batching, seed):
    random, batches, keyed = np.random.default_rng(seed), [], []
    for source in range(4):
        stamps = np.sort(random.integers(1, 20, 60)) + random.integers(0, 2, 60)
        origins = origins_of(source, np.arange(60))
        keyed += zip(np.maximum.accumulate(stamps).tolist(), origins.tolist(), strict=True)
        whole = Batch(Baskets.labels(origins), origins, stamps, stamps=stamps)
        batches += whole.split(np.sort(random.integers(0, 20, 60))).values()
    merged = Batch.concat(list(in_written_order(batches, EventTime(0), lambda: MIDNIGHT)))
    assert merged.origins.tolist() == [origin for _, origin in sorted(keyed)]


@pytest.mark.parametrize("shape", [{}, {"basket_by": "order", "group_by": "store", "time": "at"}])
def test_produce_sends_the_baskets_that_are_left(maxset, real_bootstrap, name, shape):
    changes = changes_of(Random(3))
    settings = ROWS | shape | {"bootstrap": real_bootstrap, "topic": name}
    assert maxset("produce", write_events(changes), *flags(settings)).failure is None
    sent = {}
    for record in (json.loads(message.value()) for message in read_topic(real_bootstrap, name)):
        sent.setdefault(record.get("group"), []).append(sorted(record["items"]))
    mode = {key: shape.get(key) for key in ("basket_by", "group_by")}
    assert sent == held([(0, each) for each in changes], math.inf, **mode) != {}
