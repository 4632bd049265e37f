"""Settings, compiled once into what the pipeline is made of. Nothing after this asks which mode it is in."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from maxset_consumer.settings import WorkerSettings
from maxset_consumer.settings.mining import Extent
from maxset_consumer.settings.worker import TopicSettings
from maxset_topics.messages import Question, Scope
lazy from maxset import Window
lazy from maxset_topics.records import Extractor

_SHAPING = (
    "name",
    "topic",
    "items",
    "fields",
    "where",
    "exclude",
    "time",
    "time_format",
    "group_by",
    "basket_by",
)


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
class Input:
    topic: str
    new_extractor: Callable[[], Extractor]
    timing: WriteTime | EventTime | None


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


type StagePlan = DropLate | LimitGroups | JoinLines


@dataclass(frozen=True)
class Analysis:
    """A window, the stages before it, and the question that is put to it."""

    stages: tuple[StagePlan, ...]
    extent: Extent
    new_window: Callable[[], Window]
    question: Question
    scopes: tuple[Scope, ...]  # those that a request may ask for, the widest first
    timer_scopes: tuple[Scope, ...] = ()
    group_idle_ms: int = 0
    change_margin: float | None = None  # None without a change feed


@dataclass(frozen=True)
class Rekeying:
    """Baskets pass through the re-keyed topic. With a `lead`, input partitions keep in step.

    It is how many records they may together have read ahead of the slowest.
    """

    lead: int | None


@dataclass(frozen=True)
class Plan:
    input: Input
    rekeying: Rekeying | None
    analysis: Analysis
    every_ms: int
    idle_ms: int
    lead_in_ms: int  # how long before a time window its records may have been written
    max_message_bytes: int
    threads: int | None
    shaping: dict[str, str]  # the settings that decide which baskets the input gives


def milliseconds(seconds: float | None) -> int:
    return round((seconds or 0) * 1000)


def compile_plan(settings: WorkerSettings) -> Plan:
    analysis = Analysis(
        _stages(settings),
        settings.window,
        settings.new_window,
        settings.full_question(),
        settings.scopes,
        ("topic",) if settings.scope == "topic" else settings.scopes,
        milliseconds(settings.group_idle),
        settings.change_margin if settings.changes else None,
    )
    # A partition can borrow as much as its share of the lead, and have as much again in the batch that
    # passes the mark. So half of --max-open-lines is left for the baskets that really are open.
    lead = settings.max_open_lines // 6 if settings.basket_by or settings.window.duration_ms else None
    return Plan(
        Input(settings.topic, settings.extractor, _timing(settings)),
        Rekeying(lead) if settings.rekeys else None,
        analysis,
        milliseconds(settings.every),
        milliseconds(settings.idle_after),
        lead_in_ms(settings),
        settings.max_message_bytes,
        settings.threads,
        _shaping(settings),
    )


def join_rule(settings: TopicSettings) -> JoinLines | None:
    if not settings.basket_by:
        return None
    bucket_ms = milliseconds(settings.basket_bucket) or None
    return JoinLines(
        None if bucket_ms else milliseconds(settings.basket_gap),
        bucket_ms,
        milliseconds(settings.basket_grace),
    )


def lead_in_ms(settings: TopicSettings) -> int:
    # A window's oldest joined baskets began before it did.
    joining = settings.basket_grace + 10 * (settings.basket_bucket or settings.basket_gap)
    return milliseconds(settings.max_clock_skew + (joining if settings.basket_by else 0))


def _timing(settings: WorkerSettings) -> WriteTime | EventTime | None:
    skew_ms, (size, duration_ms) = milliseconds(settings.max_clock_skew), settings.window
    if settings.basket_by:
        return EventTime(skew_ms, milliseconds(settings.basket_grace), "--basket-grace")
    if duration_ms:
        return EventTime(skew_ms, duration_ms - 1, "the window")
    if settings.group_idle:
        return EventTime(skew_ms)
    return WriteTime() if size and not settings.group_by else None


def _stages(settings: WorkerSettings) -> tuple[StagePlan, ...]:
    stages: list[StagePlan] = []
    if settings.group_by:
        if settings.window.duration_ms and not settings.basket_by:
            stages.append(DropLate(settings.window.duration_ms))
        stages.append(LimitGroups(settings.max_groups, settings.max_group_memory))
    if joins := join_rule(settings):
        stages.append(replace(joins, max_open=settings.max_open_lines))
    return tuple(stages)


def _shaping(settings: WorkerSettings) -> dict[str, str]:
    """Only what is set is recorded, so that a setting added in a later release changes nothing."""
    values = {name: getattr(settings, name) for name in _SHAPING}
    values["group_idle"] = settings.group_idle and "set"  # only then are times stored
    if settings.basket_by:
        rule = "basket_bucket" if settings.basket_bucket else "basket_gap"
        values[rule] = float(getattr(settings, rule))
    return {
        name: ",".join(sorted(value)) if isinstance(value, tuple) else str(value)
        for name, value in values.items()
        if value
    }
