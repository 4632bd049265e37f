"""`maxset demo`."""

import signal
import time
from contextlib import ExitStack, suppress
from typing import Self

from pydantic import Field, model_validator

from maxset_consumer.cli.render import compile_kernels, notice
from maxset_consumer.cli.ui import PageSettings, open_page
from maxset_consumer.connection import Connection
from maxset_consumer.demo.producer import StoryProducer, has_turned
from maxset_consumer.demo.show import embedded_cluster, run_show
from maxset_consumer.demo.stories import PARTITIONS, RECORDS_A_SECOND, STORIES, Story, StoryName
from maxset_consumer.settings import ConnectionSettings
from maxset_consumer.settings.connection import TopicName
from maxset_topics import layout

_TOPIC_CONFIG = {"retention.ms": "3600000"}  # an endless demo must not fill the disk


class DemoSettings(PageSettings, ConnectionSettings):
    """Demo"""

    story: StoryName = Field("shop", description="Groceries as the seasons turn, or logs of an incident.")
    seconds: float = Field(30, ge=0, description="How long to stream, or 0 for until stopped.")
    page: bool = Field(False, description="Serve the page too. --open implies this.")
    produce_only: bool = Field(False, description="Only send the baskets, to --topic at --bootstrap.")
    topic: TopicName | None = Field(None, description="With produce-only: the topic, created if missing.")
    bootstrap: str = Field("", description="With produce-only: Kafka brokers, as host:port,host:port.")

    @model_validator(mode="after")
    def _has_a_destination(self) -> Self:
        if self.produce_only and not (self.bootstrap and self.topic):
            raise ValueError("--produce-only needs --bootstrap and --topic")
        return self


def demo(settings: DemoSettings) -> None:
    """Watch the real worker mine generated baskets. Needs no Docker, Java or network."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if settings.produce_only and settings.topic:
            _produce(Connection(settings), settings.topic, STORIES[settings.story], settings.seconds)
        else:
            _show(settings)


def _show(settings: DemoSettings) -> None:
    if settings.bootstrap:
        notice("The demo has a broker of its own. --bootstrap applies only with --produce-only.")
    compile_kernels()
    with ExitStack() as stack:
        connection = stack.enter_context(embedded_cluster())
        if settings.page or settings.open:
            stack.enter_context(open_page(connection, settings))
        notice(f"While this runs, try: maxset snapshot --bootstrap {connection.settings.bootstrap} --top 5")
        run_show(connection, STORIES[settings.story], settings.seconds)


def _produce(connection: Connection, topic: str, story: Story, seconds: float) -> None:
    if connection.describe(topic) is None:
        layout.create(connection.admin, topic, PARTITIONS, {}, connection.timeout, _TOPIC_CONFIG)
    notice(f"Sending {RECORDS_A_SECOND:,} baskets a second to {topic}.")
    producer = StoryProducer(connection, topic, story)
    started = time.monotonic()
    try:
        while (elapsed := time.monotonic() - started) < seconds or not seconds:
            time.sleep(0.05)
            producer.keep_up(turned=has_turned(elapsed, seconds))
    finally:
        producer.flush()
        notice(f"Sent {producer.delivered:,} baskets to {topic}.")
