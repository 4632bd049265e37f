"""When mining or the broker is slow, a worker holds its input back and keeps its partitions."""

import signal
import time
from random import Random

import pytest

from tests.support.kafka import LocalKafka, create_topic
from tests.support.subscriber import Sender, Subscriber
from tests.support.workers import Workers

PARTITIONS = 4
MIB = 1 << 20


def memory(worker):
    resident = worker.metric("process_resident_memory_bytes")
    if not resident:
        worker.require_alive()
        pytest.skip("only on Linux does the worker report its memory")
    return resident


def assert_never_lost_its_partitions(worker):
    assert worker.metric("maxset_partitions") == PARTITIONS
    assert worker.metric("maxset_rejoins_total") == 0
    assert worker.metric("maxset_restore_seconds_count") == 1


def test_mining_that_outlasts_the_session_stops_neither_ingest_nor_heartbeats(real_bootstrap, name):
    random = Random(0)
    # Dense noise has countless frequent sets, and none this large, so a search runs until its time is up.
    baskets = [random.sample(range(60), 40) for _ in range(2000)]
    endless = {"kind": "closed", "min_count": 20, "min_size": 22, "timeout": 8, "threads": 1}
    create_topic(real_bootstrap, name, PARTITIONS)
    sender = Sender(real_bootstrap, name)
    sender.send_all(baskets, PARTITIONS)
    settings = {"topic": name, "window": 500, "every": 0.05, "scope": "topic", **endless}
    with Workers(real_bootstrap, name, **settings) as workers, Subscriber(real_bootstrap, name) as subscriber:
        worker = workers.start().wait_metric("maxset_records_total", len(baskets), outcome="accepted")
        before, rounds = memory(worker), 1
        while not any(snapshot.limit == "timeout" for snapshot in subscriber.snapshots):
            rounds += 1
            sender.send_all(baskets, PARTITIONS)
            worker.wait_metric("maxset_records_total", rounds * len(baskets), outcome="accepted")
            assert memory(worker) < before + 100 * MIB
            assert rounds < 500, "no search ran out of time"
        assert rounds > 4, "ingest waited for the search"
        assert_never_lost_its_partitions(worker)
        assert worker.stop() == 0


@pytest.mark.parametrize("compression", ["none", "lz4"])
def test_a_broker_that_keeps_freezing_leaves_the_backlog_on_the_broker(name, compression):
    record, records = b'{"items": ["tea", "jam"], "note": "%s"}' % (b"x" * 1000), 600_000  # 600 MB
    with LocalKafka() as kafka:
        create_topic(kafka.bootstrap, name, PARTITIONS)
        config = {
            "transactional.id": name,
            "transaction.timeout.ms": 300_000,
            "compression.type": compression,
        }
        sender = Sender(kafka.bootstrap, name, **config)
        settings = {
            "topic": name,
            "window": 1000,
            "every": 0.5,
            "session_timeout": 10,
        }
        with Workers(kafka.bootstrap, name, **settings) as workers, Subscriber(kafka.bootstrap, name) as seen:
            worker = workers.start().wait_ready()
            seen.wait_snapshot(scope="topic")
            readings = [memory(worker)]
            sender.producer.init_transactions()
            sender.producer.begin_transaction()  # so that the whole backlog appears at once
            ends = sender.send_all([record] * records, PARTITIONS)
            sender.producer.commit_transaction()
            for _ in range(3):
                time.sleep(0.4)
                kafka.process.send_signal(signal.SIGSTOP)
                time.sleep(2)
                readings.append(memory(worker))
                kafka.process.send_signal(signal.SIGCONT)
            snapshot = seen.wait_snapshot(scope="topic", ends=ends)
            assert [(each.items, each.count) for each in snapshot.itemsets] == [(("jam", "tea"), 4000)]
            assert max(*readings, memory(worker)) < readings[0] + 300 * MIB
            assert_never_lost_its_partitions(worker)
