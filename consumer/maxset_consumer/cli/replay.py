"""`maxset replay`: the snapshots that a stretch of a topic gives, step by step."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any, NoReturn

import structlog
from confluent_kafka import TopicPartition
from pydantic import Field

from maxset.errors import MaxsetError
from maxset_consumer.cli.answers import print_answers
from maxset_consumer.cli.render import OutputSettings, compile_kernels, notice
from maxset_consumer.connection import Connection
from maxset_consumer.files import collect_garbage_rarely
from maxset_consumer.files.progress import Progress
from maxset_consumer.history.lines import join_lines
from maxset_consumer.history.settings import HistorySettings
from maxset_consumer.history.subjects import KeepLatestOfEachPartition, at_each_step
from maxset_consumer.kafka.stretches import offset_at, read_stretches
from maxset_consumer.pipeline.intake import Intake
from maxset_consumer.plan import EventTime, Input, join_rule, lead_in_ms, milliseconds
from maxset_consumer.settings.base import Seconds
from maxset_consumer.settings.worker import TopicSettings
from maxset_consumer.wall_clock import wall_ms
from maxset_topics.batch import Batch
from maxset_topics.messages import Rejected, Snapshot, Span
from maxset_topics.state import Clock


class ReplaySettings(OutputSettings, HistorySettings, TopicSettings):
    """Replay"""

    every: Seconds = Field(description="Give a snapshot for each step of this much event time.")


def replay(settings: ReplaySettings) -> None:
    """Give a snapshot for each step of a topic's history, and exit. It joins no group and commits nothing."""
    connection = Connection(settings)
    plan = Input(settings.topic, settings.extractor, EventTime(milliseconds(settings.max_clock_skew)))
    stretches = _stretches(connection, settings)
    structlog.configure(processors=[_as_notice])
    compile_kernels()
    collect_garbage_rarely()
    progress, joins = Progress(), join_rule(settings)
    batches = _read(connection, plan, stretches, progress)
    # A joined basket's other lines may lie anywhere in what is read.
    spans = {
        number: Span(each.start, each.stop if joins else each.start) for number, each in stretches.items()
    }
    cover = Snapshot(scope="topic", topic=settings.topic, offsets=spans)
    if joins:
        subjects = at_each_step(join_lines(batches, joins), settings, cover, progress.reading)
    else:
        subjects = at_each_step(batches, settings, cover, progress.reading, KeepLatestOfEachPartition)
    with progress:
        print_answers(subjects, settings, settings, progress)


def _stretches(connection: Connection, settings: ReplaySettings) -> dict[int, range]:
    """A record may be written any time after its event, so each runs to its partition's end."""
    earliest_ms = settings.earliest_ms
    places = [TopicPartition(settings.topic, n) for n in range(connection.require(settings.topic).partitions)]
    stretches = {}
    with closing(connection.consumer()) as consumer:
        for place in places:
            first, end = consumer.get_watermark_offsets(place, connection.timeout)
            if earliest_ms is not None and not connection.embedded:
                found = offset_at(connection, place, earliest_ms - lead_in_ms(settings), connection.timeout)
                first = end if found is None else min(found, end)
            stretches[place.partition] = range(first, end)
    return stretches


def _read(
    connection: Connection, plan: Input, stretches: Mapping[int, range], progress: Progress
) -> Iterator[Batch]:
    left_out: Counter[str] = Counter()
    details: dict[str, str] = {}

    def count(record: Rejected) -> None:
        left_out[record.reason] += 1
        details.setdefault(
            record.reason, f"partition {record.partition} offset {record.offset}: {record.detail}"
        )

    intakes = {partition: Intake(plan, partition, Clock(), count) for partition in stretches}
    total, read, taken = sum(map(len, stretches.values())), 0, 0
    for partition, records in read_stretches(connection, plan, stretches, connection.timeout):
        progress.reading(read, read / total, unit="records")
        if batch := intakes[partition].read(records, wall_ms()):
            yield batch
        read, taken = read + len(records), taken + len(batch)
    for reason, records_left_out in left_out.most_common():
        notice(f"Left out {records_left_out:,} as {reason}, such as {details[reason]}.")
    if read and not taken:
        raise MaxsetError(f"none of the {read:,} records in that stretch of {plan.topic} gave a basket")


def _as_notice(_: object, __: str, event: Mapping[str, Any]) -> NoReturn:
    notice(
        "; ".join([event["event"], *(f"{name} {value}" for name, value in event.items() if name != "event")])
    )
    raise structlog.DropEvent
