"""The settings of one worker, beside those of the analyses that it is to run."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import combinations
from typing import Literal

from pydantic import ByteSize, Field, PositiveInt

from maxset_consumer.settings.analysis import STORE_KEYS, AnalysisSettings
from maxset_consumer.settings.base import Seconds, SettingsError, flag
from maxset_consumer.settings.connection import ConnectionSettings
from maxset_consumer.settings.questions import lists_companions, watches_for_incidents
from maxset_topics.layout import OwnTopic, Role
from maxset_topics.messages import SAFE_MESSAGE_BYTES

MAX_ANALYSES = 50  # a committed offset has room to say how far twice as many stores have read


class WorkerSettings(AnalysisSettings, ConnectionSettings):
    """Worker"""

    keep_previous: Seconds = Field(
        86400, description="Keep what earlier settings need this long, to roll back."
    )
    threads: PositiveInt | None = Field(
        None, description="Threads to search and restore. Unless set, all cores."
    )
    max_group_memory: ByteSize = Field(
        ByteSize(1 << 30), gt=0, description="Most memory that a worker's groups take, their baskets aside."
    )
    max_message_bytes: int = Field(SAFE_MESSAGE_BYTES, ge=1024, description="Larger snapshots go in parts.")
    companions_format: Literal["json", "avro"] = Field(
        "json", description="Of the companions topic's values. avro needs a registry."
    )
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


class Proposal:
    """What one worker was started with. It takes effect once the owners of all partitions have the same."""

    def __init__(self, analyses: Sequence[WorkerSettings]) -> None:
        self.analyses = analyses
        self.worker = analyses[0]  # they differ only in the settings of an analysis
        self.topics = sorted({topic for analysis in analyses for topic in analysis.topic})
        if len(analyses) > MAX_ANALYSES:
            raise SettingsError(f"a deployment may have {MAX_ANALYSES} analyses, not {len(analyses)}")
        if self.worker.companions_format == "avro" and not self.worker.registry_url:
            raise SettingsError("--companions-format avro needs --registry-url")
        names = self.topics + [self.worker.topic_name(role) for role in roles_of(analyses)]
        if len(set(names)) < len(names):
            raise SettingsError("the input topic and each of our own topics need different names")
        for one, other in combinations(analyses, 2):
            differing = [key for key in STORE_KEYS if getattr(one, key) != getattr(other, key)]
            if differing and share_baskets(one, other):
                pair = f"{one.analysis_name} and {other.analysis_name}"
                raise SettingsError(
                    f"analyses {pair} share their baskets, so need the same {flag(differing[0])}"
                )

    @cached_property
    def digest(self) -> str:
        texts = [
            *sorted(analysis.as_text() for analysis in self.analyses),
            str(float(self.worker.keep_previous)),
        ]
        return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]

    def own_topics(self, input_partitions: int) -> list[OwnTopic]:
        return own_topics(self.analyses, self.worker.topic_name, input_partitions)


def share_baskets(one: AnalysisSettings, other: AnalysisSettings) -> bool:
    return one.meaning == other.meaning and (one.reach.covers(other.reach) or other.reach.covers(one.reach))


def roles_of(analyses: Iterable[AnalysisSettings]) -> list[Role]:
    roles: list[Role] = ["results", "status", "requests", "state", "rejected"]
    for analysis in analyses:
        if analysis.changes or watches_for_incidents(analysis.full_question()):
            roles.append("changes")
        if lists_companions(analysis.full_question()):
            roles.append("companions")
        if analysis.rekeys:
            roles.append("rekeyed")
    return [*dict.fromkeys(roles)]


def own_topics(
    analyses: Sequence[AnalysisSettings], name_of: Callable[[Role], str], input_partitions: int
) -> list[OwnTopic]:
    # Groups are spread over all of the re-keyed topic. Any other window needs one partition.
    shards = sum(input_partitions if each.has_shards else 1 for each in analyses if each.rekeys)
    partitions: dict[Role, int] = {"state": input_partitions, "rekeyed": min(shards, input_partitions)}
    return [OwnTopic(role, name_of(role), partitions.get(role, 1)) for role in roles_of(analyses)]
