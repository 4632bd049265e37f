"""Turns partitions into tasks, from the state topic."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from confluent_kafka import Consumer

from maxset.search.pool import allowed_cores
from maxset_consumer.kafka.cluster import Cluster, to_kafka
from maxset_consumer.kafka.starting import StartFinder
from maxset_consumer.kafka.state import read_state
from maxset_consumer.pipeline.tasks import Task
from maxset_consumer.workload.opening import open_or_start
from maxset_consumer.workload.positions import Position
from maxset_consumer.workload.workload import Opening
from maxset_topics.segments import StateError
from maxset_topics.state import Place


def held_offsets(cluster: Cluster, consumer: Consumer, places: Collection[Place]) -> dict[Place, range]:
    return {
        place: range(*consumer.get_watermark_offsets(to_kafka(place), cluster.timeout)) for place in places
    }


def restore(
    cluster: Cluster,
    openings: Sequence[Opening],
    held: Mapping[Place, range],
    committed: Mapping[Place, Position],
    progress: Callable[[], None],
) -> list[Task]:
    stored = read_state(cluster, [task for _, task in openings], progress)

    def load(opening: Opening) -> Task:
        context, task_id = opening
        place = context.place_of(task_id)
        start = StartFinder(cluster, context.plan, place, held[place], progress)
        with naming_the_way_out(cluster, opening):
            task = open_or_start(context, task_id, stored, held[place], start, committed.get(place))
        progress()
        return task

    with ThreadPoolExecutor(cluster.settings.threads or allowed_cores(), "restore") as pool:
        return list(pool.map(load, openings))


def open_beside(cluster: Cluster, openings: Sequence[Opening], progress: Callable[[], None]) -> list[Task]:
    """For partitions that the worker is already reading."""
    with closing(cluster.connection.consumer()) as consumer:
        held = held_offsets(cluster, consumer, {context.place_of(task) for context, task in openings})
    return restore(cluster, openings, held, {}, progress)


@contextmanager
def naming_the_way_out(cluster: Cluster, opening: Opening) -> Iterator[None]:
    try:
        yield
    except StateError as error:
        context, task = opening
        topic, partition = context.place_of(task)
        flags = "".join(f" --analysis {name}" for name in context.reporter.analyses)
        raise StateError(
            f"cannot use the state of {topic} partition {partition} in "
            f"{cluster.settings.topic_name('state')}: {error}; `maxset reset{flags}` starts afresh"
        ) from None
