"""The worker's settings."""

from typing import Literal, Self

from pydantic import ByteSize, Field, PositiveInt, model_validator

from maxset_consumer.settings.base import Seconds
from maxset_consumer.settings.connection import ConnectionSettings, TopicName
from maxset_consumer.settings.mining import Extent, QuestionSettings, WindowExtent, WindowSettings
from maxset_consumer.settings.shape import EncodingSettings
from maxset_topics.layout import OwnTopic, Role
from maxset_topics.messages import SAFE_MESSAGE_BYTES, Scope


class TopicSettings(EncodingSettings, ConnectionSettings):
    """Input"""

    topic: TopicName = Field(description="The topic of transactions.")
    max_clock_skew: Seconds = Field(300, description="Reject records dated further ahead than this.")
    basket_gap: Seconds = Field(30, description="With basket-by: a basket closes after this quiet gap.")
    basket_bucket: Seconds | None = Field(None, description="With basket-by: close by time bucket instead.")
    basket_grace: Seconds = Field(30, description="With basket-by: how far out of order a line may come.")

    @model_validator(mode="after")
    def _records_can_be_read(self) -> Self:
        if self.basket_bucket and not self.basket_by:
            raise ValueError("--basket-bucket needs --basket-by")
        self.shape()
        return self


class WorkerSettings(QuestionSettings, WindowSettings, TopicSettings):
    """Worker"""

    window: WindowExtent = Field(
        Extent(size=100_000),
        description="For each partition or group: a number of baskets, a duration such as 15m, or landmark.",
    )
    every: Seconds = Field(10, description="Time between snapshots.")
    scope: Literal["both", "topic", "partition", "group"] | None = Field(
        None, description="What the timer publishes. Unless set, all that the other settings allow."
    )
    start: Literal["window", "beginning"] = Field(
        "window", description="Where a new deployment starts: one window before the end, or the beginning."
    )
    timeout: Seconds = Field(10, description="Stop a search after this long. Requests cannot raise it.")
    max_itemsets: PositiveInt = Field(100_000, description="Stop a search here. Requests cannot raise it.")
    max_rules: PositiveInt = Field(1000, description="Publish only this many of the best rules.")
    threads: PositiveInt | None = Field(
        None, description="Threads to search and restore. Unless set, all cores."
    )
    changes: bool = Field(False, description="Publish the change feed.")
    change_margin: float = Field(0.25, ge=0, lt=1, description="How far a count must move to be a change.")
    idle_after: Seconds = Field(
        10, description="A caught-up partition with no basket for this long is quiet."
    )
    max_open_lines: PositiveInt = Field(
        5_000_000, description="With basket-by: most lines in open baskets, for each re-keyed partition."
    )
    group_idle: Seconds | None = Field(None, description="Forget a group after this long without a basket.")
    max_groups: PositiveInt | None = Field(None, description="Most groups for each re-keyed partition.")
    max_group_memory: ByteSize = Field(
        ByteSize(1 << 30), gt=0, description="Most memory that a worker's groups take, their baskets aside."
    )
    max_message_bytes: int = Field(SAFE_MESSAGE_BYTES, ge=1024, description="Larger snapshots go in parts.")
    commit_every: Seconds = Field(0.5, description="Time between commits while input arrives.")
    session_timeout: Seconds = Field(20, description="A worker silent this long loses its partitions.")
    group_protocol: Literal["classic", "consumer"] = Field(
        "classic", description="Kafka's rebalance protocol. consumer needs Kafka 4."
    )
    http_host: str = Field("127.0.0.1", description="Address for /healthz, /readyz and /metrics.")
    http_port: int | None = Field(
        None, ge=0, le=65535, description="Their port. Unless set, 6066, or any free port if that is taken."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="Least level logged.")

    @property
    def rekeys(self) -> bool:
        """Whether baskets pass through the re-keyed topic on the way to their window."""
        return bool(self.group_by or self.basket_by)

    @property
    def needs_clock(self) -> bool:
        return bool(self.window.duration_ms or self.basket_by or self.group_idle)

    @property
    def scopes(self) -> tuple[Scope, ...]:
        """The scopes that a request may ask for, the default one first."""
        if self.rekeys:
            return ("group",) if self.group_by else ("topic",)
        return ("partition",) if self.scope == "partition" else ("topic", "partition")

    def own_topics(self, input_partitions: int) -> list[OwnTopic]:
        partitions: dict[Role, int] = dict.fromkeys(("results", "status", "requests", "state", "rejected"), 1)
        partitions["state"] = input_partitions
        if self.changes:
            partitions["changes"] = 1
        if self.rekeys:
            partitions["rekeyed"] = input_partitions if self.group_by else 1
        return [OwnTopic(role, self.topic_name(role), count) for role, count in partitions.items()]

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        names = [self.topic] + [topic.name for topic in self.own_topics(1)]
        wanted = {"both": ("topic", "partition"), None: ()}.get(self.scope, (self.scope,))
        conflicts = {
            "the input topic and each of our own topics need different names": len(set(names)) < len(names),
            f"--scope {self.scope}: these settings allow {' and '.join(self.scopes)}": any(
                scope not in self.scopes for scope in wanted
            ),
            "--engine clostream cannot be used with --group-by": self.engine == "clostream" and self.group_by,
            "--group-idle needs --group-by": self.group_idle and not self.group_by,
            "--time needs a time window, --basket-by or --group-idle": self.time and not self.needs_clock,
        }
        for message, present in conflicts.items():
            if present:
                raise ValueError(message)
        return self
