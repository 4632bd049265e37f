"""Runs the whole demo: a broker in this process, the worker as a child, and the shoppers."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from confluent_kafka import Producer
from msgspec.structs import replace

from maxset.errors import MaxsetError
from maxset_consumer.client import ChangeFeed, SnapshotFeed
from maxset_consumer.connection import Connection
from maxset_consumer.demo.child import Child
from maxset_consumer.demo.producer import BASKETS_A_SECOND, PARTITIONS, BasketProducer, season_at
from maxset_consumer.demo.screen import open_screen
from maxset_consumer.demo.shoppers import Season
from maxset_consumer.settings import ConnectionSettings
from maxset_consumer.ui.memory import PageMemory
from maxset_topics.messages import Question

TOPIC = "groceries"
WINDOW = 2000
WORKER_FLAGS = (
    *("--topic", TOPIC, "--window", str(WINDOW), "--every", "1s", "--http-port", "0"),
    *("--min-support", "3%", "--min-size", "2", "--rules", "--min-confidence", "70%", "--changes"),
)
_START_SECONDS = 120
_REMARKS: dict[Season, str] = {
    "summer": f"Summer: {BASKETS_A_SECOND:,} baskets a second, with barbecues and strawberries.",
    "winter": "Winter has come: watch cocoa and soup push the barbecues out of the window.",
}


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


def run_show(connection: Connection, seconds: float, memory: PageMemory) -> None:
    """Stream baskets for `seconds` after the first snapshot, or without end if that is 0."""
    with ExitStack() as stack:
        worker = stack.enter_context(
            closing(Child(["run", "--bootstrap", connection.settings.bootstrap, *WORKER_FLAGS]))
        )
        screen = stack.enter_context(closing(open_screen()))
        snapshots = stack.enter_context(closing(SnapshotFeed(connection, screen.remark)))
        changes = stack.enter_context(closing(ChangeFeed(connection, screen.remark)))
        producer = BasketProducer(connection, TOPIC)
        stack.callback(producer.flush)
        producer.send(WINDOW * PARTITIONS, "summer")
        screen.remark("Starting the worker.")
        launched, started, announced = time.monotonic(), None, None
        while not (started and seconds and time.monotonic() - started >= seconds):
            worker.check()
            if not started and time.monotonic() - launched > _START_SECONDS:
                raise DemoFailed(f"the worker published no snapshot in {_START_SECONDS} s")
            if started:
                season = season_at(time.monotonic() - started, seconds)
                if season != announced:
                    screen.remark(_REMARKS[announced := season])
                producer.keep_up(season)
            for snapshot in snapshots.poll(0.1):
                memory.add(snapshot)
                if snapshot.scope == "topic" and snapshot.baskets:
                    started = started or time.monotonic()
                    # The rules are for the page alone.
                    screen.snapshot(replace(snapshot, rules=[], question=Question()))
            if news := changes.poll(0):
                for change in news:
                    memory.add(change)
                screen.changes(news)
