"""Settings, compiled once into what the pipeline is made of. Nothing after this asks which mode it is in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from maxset_consumer.settings.analysis import AnalysisSettings
from maxset_consumer.settings.inputs import REGISTRY_KEYS, InputSettings
from maxset_consumer.settings.mining import Extent
from maxset_consumer.settings.questions import lists_companions, mines_itemsets
from maxset_consumer.settings.worker import WorkerSettings
from maxset_topics.messages import Question, Scope
lazy from maxset import ClosedTable, Window
lazy from maxset_topics.records import Extractor


@dataclass(frozen=True)
class WriteTime:
    """A basket's time is its Kafka timestamp, and moves no clock."""


@dataclass(frozen=True)
class EventTime:
    """A basket's time moves its partition's clock, and is judged by it."""

    skew_ms: int
    patience_ms: int | None = None  # how far behind the clock a record may be
    patience_name: str = ""


@dataclass(frozen=True)
class VersionTime(EventTime):
    """A partition's clock goes by Kafka timestamps. Event times are judged once versions are in one order."""

    has_times: bool = False


@dataclass(frozen=True)
class Columns:
    """Which of the dear parts of a Kafka record are read."""

    headers: bool = False
    stamps: bool = False

    def __or__(self, other: Columns) -> Columns:
        return Columns(self.headers or other.headers, self.stamps or other.stamps)


@dataclass(frozen=True)
class Input:
    new_extractor: Callable[[str], Extractor]  # for a topic
    timing: WriteTime | EventTime | None
    columns: Columns
    cancels: Callable[[str], bool]  # whether a topic's records stand for whole baskets of lines


@dataclass(frozen=True)
class DropLate:
    duration_ms: int


@dataclass(frozen=True)
class LimitGroups:
    most: int | None
    max_bytes: int


@dataclass(frozen=True)
class JoinLines:
    """A basket is over after a gap, or at the end of its time bucket. With neither it has all its lines."""

    gap_ms: int | None = None
    bucket_ms: int | None = None
    grace_ms: int = 0
    max_open: int = 0


@dataclass(frozen=True)
class MergeVersions:
    timing: EventTime
    are_lines: bool


@dataclass(frozen=True)
class ReviseLines:
    """It follows `MergeVersions`."""


type StagePlan = DropLate | LimitGroups | JoinLines | MergeVersions | ReviseLines


@dataclass(frozen=True)
class WindowPlan:
    extent: Extent
    engine: str = "maxset"
    has_groups: bool = False
    has_joined_baskets: bool = False
    has_ids: bool = False
    has_elements: bool = False  # a record may hold many baskets

    @property
    def kept(self) -> Extent:
        """With one basket more, a count window can tell whether it has the whole of its oldest record."""
        size = self.extent.size
        return Extent(size + 1) if size and self.has_elements else self.extent

    def new_window(self) -> Window:
        size, duration_ms = self.kept
        extent = size, duration_ms and duration_ms / 1000
        return ClosedTable(*extent).window if self.engine == "clostream" else Window(*extent)


@dataclass(frozen=True)
class Rekeying:
    """Baskets pass through the re-keyed topic. With a `lead`, input partitions keep in step.

    It is how many records they may together have read ahead of the slowest.
    """

    lead: int | None


@dataclass(frozen=True)
class StorePlan:
    """From records to the window that one or more analyses share."""

    input: Input
    rekeying: Rekeying | None
    stages: tuple[StagePlan, ...]
    window: WindowPlan
    idle_ms: int
    group_idle_ms: int
    lead_in_ms: int | None  # how long before a time window its records may have been written; None for any
    shaping: dict[str, str]  # the store's meaning, as its checkpoints spell it
    marked_by: tuple[str, ...]  # the conditions that marked baskets meet


@dataclass(frozen=True)
class Analysis:
    """A part of a store's window, and the question that is put to it."""

    name: str
    window: Extent
    extent: Extent  # the window and its baseline
    question: Question
    scopes: tuple[Scope, ...]  # those that a request may ask for, the widest first
    timer_scopes: tuple[Scope, ...]
    every_ms: int
    change_margin: float | None  # None without a change feed
    companions_margin: float | None  # None without a companions topic
    exports_series: bool


def milliseconds(seconds: float | None) -> int:
    return round((seconds or 0) * 1000)


def compile_analysis(settings: AnalysisSettings) -> Analysis:
    question = settings.full_question()
    has_one_scope = settings.scope == "topic" or not (settings.scope or mines_itemsets(question))
    return Analysis(
        settings.analysis_name,
        settings.shown_window,
        settings.reach,
        question,
        settings.scopes,
        settings.scopes[:1] if has_one_scope else settings.scopes,
        milliseconds(settings.every),
        settings.change_margin if settings.changes else None,
        settings.companions_margin if lists_companions(question) else None,
        settings.series,
    )


def compile_store(analysis: AnalysisSettings, extent: Extent, worker: WorkerSettings) -> StorePlan:
    """`analysis` is any of those that share it, and may have come from another worker."""
    settings = analysis.model_copy(
        update={key: getattr(worker, key) for key in REGISTRY_KEYS} | {"window": extent}
    )
    # A partition can borrow as much as its share of the lead, and have as much again in the batch that
    # passes the mark. So half of --max-open-lines is left for the baskets that really are open.
    lead = (
        settings.max_open_lines // 6 if settings.basket_by or settings.revises or extent.duration_ms else None
    )
    return StorePlan(
        compile_input(settings, _timing(settings)),
        Rekeying(lead) if settings.rekeys else None,
        _stages(settings, worker),
        WindowPlan(
            extent,
            settings.engine,
            has_groups=bool(settings.group_by),
            has_joined_baskets=join_rule(settings) is not None,
            has_ids=settings.revises,
            has_elements=settings.has_elements and not settings.basket_by,
        ),
        milliseconds(settings.idle_after),
        milliseconds(settings.group_idle),
        None if settings.start == "beginning" else lead_in_ms(settings),
        checkpoint_meaning(analysis, worker.name),
        settings.explain,
    )


def compile_input(settings: InputSettings, timing: WriteTime | EventTime | None) -> Input:
    needs_headers = any(reading.extractor().needs_headers for reading in settings.readings)
    reading = cache(settings.reading)  # a lookup may be large
    return Input(
        lambda topic: reading(topic).extractor(topic),
        timing,
        Columns(needs_headers, bool(timing)),
        lambda topic: reading(topic).cancels,
    )


def checkpoint_meaning(settings: AnalysisSettings, deployment: str) -> dict[str, str]:
    def spell(value: Any) -> str:
        return ",".join(value) if isinstance(value, list) else str(value)

    return {"name": deployment} | settings.meaning_spelt(spell)


def join_rule(settings: InputSettings) -> JoinLines | None:
    if not settings.basket_by or settings.revises:
        return None
    bucket_ms = milliseconds(settings.basket_bucket) or None
    return JoinLines(
        None if bucket_ms else milliseconds(settings.basket_gap),
        bucket_ms,
        milliseconds(settings.basket_grace),
    )


def lead_in_ms(settings: InputSettings) -> int:
    # A window's oldest joined baskets began before it did.
    joining = settings.basket_grace + 10 * (settings.basket_bucket or settings.basket_gap)
    return milliseconds(settings.max_clock_skew + (joining if settings.basket_by else 0))


def _timing(settings: AnalysisSettings) -> WriteTime | EventTime | None:
    skew_ms, duration_ms = milliseconds(settings.max_clock_skew), settings.window.duration_ms
    if settings.revises:
        return VersionTime(skew_ms, has_times=bool(duration_ms or settings.group_idle))
    if settings.basket_by:
        return EventTime(skew_ms, milliseconds(settings.basket_grace), "--basket-grace")
    if duration_ms:
        return EventTime(skew_ms, duration_ms - 1, "the window")
    if settings.group_idle:
        return EventTime(skew_ms)
    return None if settings.group_by else WriteTime()


def _stages(settings: AnalysisSettings, worker: WorkerSettings) -> tuple[StagePlan, ...]:
    stages: list[StagePlan] = []
    if settings.revises:
        stages.append(
            MergeVersions(EventTime(milliseconds(settings.max_clock_skew)), bool(settings.basket_by))
        )
        stages += [ReviseLines()] * bool(settings.basket_by)
    if settings.group_by:
        if settings.window.duration_ms and not (settings.basket_by or settings.revises):
            stages.append(DropLate(settings.window.duration_ms))
        stages.append(LimitGroups(settings.max_groups, worker.max_group_memory))
    if joins := join_rule(settings):
        stages.append(replace(joins, max_open=settings.max_open_lines))
    return tuple(stages)
