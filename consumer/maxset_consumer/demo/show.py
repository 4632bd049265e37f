"""Runs the whole demo: a broker in this process, the worker as a child, and a story."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from confluent_kafka import Producer
from msgspec.structs import replace

from maxset.errors import MaxsetError
from maxset_consumer.client import ChangeFeed, SnapshotFeed
from maxset_consumer.connection import Connection
from maxset_consumer.demo.child import Child
from maxset_consumer.demo.producer import StoryProducer, has_turned
from maxset_consumer.demo.screen import open_screen
from maxset_consumer.demo.stories import Story
from maxset_consumer.settings import ConnectionSettings
from maxset_topics.messages import Question

WORKER_FLAGS = ("--every", "1s", "--http-port", "0")
_START_SECONDS = 120


class DemoFailed(MaxsetError):
    """The worker published nothing."""


@contextmanager
def embedded_cluster() -> Iterator[Connection]:
    """librdkafka's own broker on loopback, which creates topics on first use. It lives in a client."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = host.list_topics(timeout=10).brokers.values()
    # Built without the environment, whose sign-in settings and topic names are for some other cluster.
    settings = ConnectionSettings.model_construct(bootstrap=f"{broker.host}:{broker.port}")
    yield Connection(settings)


def run_show(connection: Connection, story: Story, seconds: float) -> None:
    """Stream baskets for `seconds` after the first snapshot, or without end if that is 0."""
    with ExitStack() as stack:
        where = ("--bootstrap", connection.settings.bootstrap, "--topic", story.topic)
        worker = stack.enter_context(closing(Child(["run", *where, *story.flags, *WORKER_FLAGS])))
        screen = stack.enter_context(closing(open_screen()))
        snapshots = stack.enter_context(closing(SnapshotFeed(connection, screen.remark)))
        changes = stack.enter_context(closing(ChangeFeed(connection, screen.remark)))
        producer = StoryProducer(connection, story.topic, story)
        stack.callback(producer.flush)
        producer.send(story.past_records, turned=False)
        screen.remark("Starting the worker.")
        launched, started, announced = time.monotonic(), None, None
        while not (started and seconds and time.monotonic() - started >= seconds):
            worker.check()
            if not started and time.monotonic() - launched > _START_SECONDS:
                raise DemoFailed(f"the worker published no snapshot in {_START_SECONDS} s")
            if started:
                turned = has_turned(time.monotonic() - started, seconds)
                if turned != announced:
                    screen.remark(story.remarks[announced := turned])
                producer.keep_up(turned=turned)
            for snapshot in snapshots.poll(0.1):
                if snapshot.scope == "topic" and snapshot.baskets:
                    started = started or time.monotonic()
                    # The rules are for the page alone.
                    screen.snapshot(replace(snapshot, rules=[], question=Question()))
            if news := changes.poll(0):
                screen.changes(news)
