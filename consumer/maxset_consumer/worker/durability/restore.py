"""Turns newly assigned partitions into tasks, from the state topic."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import Consumer, KafkaException, TopicPartition

from maxset.search.crew import allowed_cores
from maxset_consumer.worker.cluster import Cluster
from maxset_consumer.worker.durability import meaning
from maxset_consumer.worker.durability.reading import read_tasks
from maxset_consumer.worker.durability.starting import starting_offset
from maxset_consumer.worker.outbox import Outbox
from maxset_consumer.worker.tasks.input import ForwardingTask, PartitionTask
from maxset_consumer.worker.tasks.rekeyed import RekeyedTask
from maxset_consumer.worker.tasks.task import Task
from maxset_topics.segments import StateError
from maxset_topics.state import Checkpoint, StateLog, TaskId


def restore(
    cluster: Cluster,
    consumer: Consumer,
    partitions: Sequence[TopicPartition],
    outbox: Outbox,
    progress: Callable[[], None],
) -> list[Task]:
    """Raises `StateError`, naming the way out, where going on could give a wrong snapshot."""
    # This waits for any transaction of the last owner, whose state is then ready to be read.
    committed = consumer.committed(list(partitions), 3 * cluster.timeout)
    for place in committed:
        if place.error:
            raise KafkaException(place.error)
    places = {cluster.task_id(place.topic, place.partition): place for place in committed}
    bounds = {task: consumer.get_watermark_offsets(place, cluster.timeout) for task, place in places.items()}
    log = StateLog()
    for key, value in read_tasks(cluster, places):
        log.apply(key, value)
        progress()

    def load(task_id: TaskId) -> Task:
        place = places[task_id]
        low, high = bounds[task_id]
        try:
            checkpoint = _stored(cluster, log, task_id, place.offset, high)
            checkpoint = checkpoint or _fresh(cluster, starting_offset(cluster, task_id, low, high, progress))
            task = _task_kind(cluster, task_id)(task_id, checkpoint, cluster, outbox)
            task.load(log)
        except StateError as error:
            raise StateError(
                f"cannot use the state of {place.topic} partition {place.partition} in "
                f"{cluster.settings.topic_name('state')}: {error}; `maxset reset` starts afresh"
            ) from None
        if checkpoint.next_offset < low:
            task.skip_to(low)
        progress()
        return task

    with ThreadPoolExecutor(cluster.settings.threads or allowed_cores(), "restore") as pool:
        return list(pool.map(load, places))


def _stored(cluster: Cluster, log: StateLog, task: TaskId, committed: int, high: int) -> Checkpoint | None:
    checkpoint = log.checkpoint(task)
    if checkpoint is None:
        if committed >= 0:
            raise StateError(f"it is missing, though group {cluster.settings.name} has committed offsets")
        return None
    meaning.check(checkpoint, cluster)
    if committed >= 0 and committed != checkpoint.next_offset:
        raise StateError(f"it ends at offset {checkpoint.next_offset}, but the group's offset is {committed}")
    if checkpoint.next_offset > high:
        raise StateError(f"it ends at offset {checkpoint.next_offset}, but the partition was cut to {high}")
    checkpoint.size, checkpoint.duration_ms = cluster.settings.window
    return checkpoint


def _fresh(cluster: Cluster, start: int) -> Checkpoint:
    size, duration_ms = cluster.settings.window
    return Checkpoint(
        meaning=meaning.meaning_of(cluster),
        size=size,
        duration_ms=duration_ms,
        first_offset=start,
        next_offset=start,
    )


def _task_kind(cluster: Cluster, task: TaskId) -> type[Task]:
    if task.stage == "rekeyed":
        return RekeyedTask
    return ForwardingTask if cluster.settings.rekeys else PartitionTask
