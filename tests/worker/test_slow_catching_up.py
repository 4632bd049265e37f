"""A new store reads records that were written after its turn began. They must keep their own times."""

import time

from maxset_consumer.kafka.catching_up import CatchUpReader
from maxset_topics import segments
from maxset_topics.batch import offsets_of
from maxset_topics.state import StateLog, TaskId
from tests.support.command import environment
from tests.support.forking import Forked
from tests.support.subscriber import read_topic
from tests.support.workers import wait_until


def slow_down_catching_up():
    poll = CatchUpReader.poll
    CatchUpReader.poll = lambda *arguments: time.sleep(0.3) or poll(*arguments)


def launch_slow(arguments, log_path):
    return Forked(arguments, environment(), log_path, log_path, slow_down_catching_up)


def test_each_basket_is_stored_with_its_kafka_timestamp(deploy):
    deployment = deploy(partitions=1, window=10, start="beginning")
    first = deployment.workers.start()
    deployment.send_baskets(20)
    deployment.next_snapshot()
    assert first.stop() == 0

    def has_rebuilt():
        deployment.send(["tea"], ["tea"])
        return any(each.build == 1 for each in deployment.subscriber.snapshots)

    deployment.workers.start(window=100_000, launch=launch_slow)
    wait_until(has_rebuilt, "the wider store", pause=0.02)
    deployment.next_snapshot(build=1)

    log, task, stored = StateLog(), TaskId("input", 0, 1), {}
    log.values = {key: message.value() for key, message in deployment.live_state().items()}
    for entry in log.checkpoint(task).segments:
        batch = segments.decode(log.take(task, entry.blob))
        stored.update(zip(offsets_of(batch.origins).tolist(), batch.times.tolist(), strict=True))
    assert stored == {
        m.offset(): m.timestamp()[1] for m in read_topic(deployment.bootstrap, deployment.topic)
    }
