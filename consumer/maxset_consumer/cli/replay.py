"""`maxset replay`: the snapshots that a stretch of a topic gives, step by step."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import count, islice
from typing import Any, NoReturn, Self

import structlog
from pydantic import Field, model_validator

from maxset.errors import MaxsetError
from maxset_consumer.cli.answers import print_answers
from maxset_consumer.cli.render import Printer, compile_kernels, notice
from maxset_consumer.cli.saving import SavingSettings, output
from maxset_consumer.connection import Connection
from maxset_consumer.files import collect_garbage_rarely
from maxset_consumer.files.progress import Progress
from maxset_consumer.history.left_out import LeftOut
from maxset_consumer.history.lines import join_lines
from maxset_consumer.history.merging import in_written_order
from maxset_consumer.history.placeholders import with_items
from maxset_consumer.history.settings import HistorySettings
from maxset_consumer.history.subjects import KeepLatestOfEachPartition, at_each_step
from maxset_consumer.history.versions import basket_versions
from maxset_consumer.kafka.cluster import to_kafka
from maxset_consumer.kafka.inputs import matching_topics, require_topics
from maxset_consumer.kafka.stretches import offset_at, read_stretches
from maxset_consumer.pipeline.intake import Intake
from maxset_consumer.pipeline.reporter import Reporter
from maxset_consumer.pipeline.retained import Subject
from maxset_consumer.pipeline.retention import KeepLast
from maxset_consumer.pipeline.revisions import puts
from maxset_consumer.pipeline.sources import Sources
from maxset_consumer.plan import (
    EventTime,
    Input,
    VersionTime,
    compile_input,
    join_rule,
    lead_in_ms,
    milliseconds,
)
from maxset_consumer.settings.base import Seconds
from maxset_consumer.settings.connection import ConnectionSettings
from maxset_consumer.settings.inputs import InputSettings
from maxset_consumer.settings.questions import check_values
from maxset_consumer.wall_clock import wall_ms
from maxset_topics.batch import Batch
from maxset_topics.catalogue import InputTopic
from maxset_topics.messages import Snapshot, Span
from maxset_topics.state import Clock, Place


class ReplaySettings(SavingSettings, HistorySettings, InputSettings, ConnectionSettings):
    """Replay"""

    every: Seconds = Field(description="Give a snapshot for each step of this much event time.")

    @property
    def is_revised(self) -> bool:
        return self.revises

    @model_validator(mode="after")
    def _values_agree(self) -> Self:
        check_values(self.question(), any(reading.value for reading in self.readings))
        return self


def replay(analyses: list[ReplaySettings]) -> None:
    """Give a snapshot for each step of a topic's history, and exit. It joins no group and commits nothing."""
    connection = Connection(analyses[0])
    structlog.configure(processors=[_as_notice])
    with output(analyses[0]) as printer:
        for settings in analyses:
            _replay(connection, settings, printer)


def _replay(connection: Connection, settings: ReplaySettings, printer: Printer) -> None:
    skew_ms = milliseconds(settings.max_clock_skew)
    timing = VersionTime(skew_ms, has_times=True) if settings.revises else EventTime(skew_ms)
    sources = _sources(connection, settings)
    stretches = _stretches(connection, settings, sources.numbers)
    compile_kernels(basics_only=not settings.timeout)  # which compiling on the way would use up
    collect_garbage_rarely()
    progress, joins = Progress(), join_rule(settings)
    left_out = LeftOut(sources, notice)
    batches = _read(connection, compile_input(settings, timing), sources, stretches, progress, left_out)
    # A basket's other lines and versions may lie anywhere in what is read.
    cover, are_whole = Snapshot(scope="topic"), not (joins or settings.revises)
    for place, each in stretches.items():
        cover.offsets[sources.numbers[place]] = Span(each.start, each.start if are_whole else each.stop)
    if settings.revises:
        same_topic = sources.same_topic
        versions = with_items(in_written_order(batches, timing, wall_ms), left_out.note_lacking, same_topic)
        batches = basket_versions(versions, settings.steps(), settings.until_ms, same_topic)
    elif joins:
        batches = join_lines(batches, joins)
    by_count = KeepLatestOfEachPartition if are_whole else KeepLast
    subjects = at_each_step(left_out.told_after(batches), settings, cover, progress.reading, by_count)
    with progress:
        named = (Subject(view, sources.named(cover)) for view, cover in subjects)
        print_answers(named, settings, printer, progress, sources.name)


def _sources(connection: Connection, settings: ReplaySettings) -> Sources:
    found = connection.describe_all(matching_topics(connection, settings.topic))
    require_topics(settings.topic, found)
    numbers = count()
    return Sources.of(
        settings.topic,
        {
            name: InputTopic(id, tuple(islice(numbers, partitions)))
            for name, (id, partitions) in found.items()
        },
    )


def _stretches(
    connection: Connection, settings: ReplaySettings, places: Iterable[Place]
) -> dict[Place, range]:
    """A record may be written any time after its event, so each runs to its partition's end."""
    # A version may need the items, lines or cancellation of a record of any age.
    earliest_ms = None if settings.revises else settings.earliest_ms
    stretches = {}
    with closing(connection.consumer()) as consumer:
        for place in places:
            first, end = consumer.get_watermark_offsets(to_kafka(place), connection.timeout)
            if earliest_ms is not None and not connection.embedded:
                since_ms = earliest_ms - lead_in_ms(settings)
                found = offset_at(connection, to_kafka(place), since_ms, connection.timeout)
                first = end if found is None else min(found, end)
            stretches[place] = range(first, end)
    return stretches


def _read(
    connection: Connection,
    plan: Input,
    sources: Sources,
    stretches: Mapping[Place, range],
    progress: Progress,
    left_out: LeftOut,
) -> Iterator[Batch]:
    intakes = {
        place: Intake(plan, number, place, Clock(), Reporter(left_out.note))
        for place, number in sources.numbers.items()
    }
    total, read, taken = sum(map(len, stretches.values())), 0, 0
    for place, records in read_stretches(connection, plan.columns, stretches, connection.timeout):
        progress.reading(read, read / total, unit="records")
        if batch := intakes[place].read(records, wall_ms()):
            yield batch
        read, taken = read + len(records), taken + int(puts(batch).sum())
    if read and not taken:
        left_out.tell()
        topic = sources.only_topic or "the input"
        raise MaxsetError(f"none of the {read:,} records in that stretch of {topic} gave a basket")


def _as_notice(_: object, __: str, event: Mapping[str, Any]) -> NoReturn:
    notice(
        "; ".join([event["event"], *(f"{name} {value}" for name, value in event.items() if name != "event")])
    )
    raise structlog.DropEvent
