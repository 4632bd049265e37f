"""Turns newly assigned partitions into tasks, from the state topic."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import Consumer, KafkaException, TopicPartition

from maxset.search.pool import allowed_cores
from maxset_consumer.kafka.cluster import Cluster
from maxset_consumer.kafka.starting import starting_offset
from maxset_consumer.kafka.state import read_tasks
from maxset_consumer.pipeline import stored_settings
from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.pipeline import open_task
from maxset_consumer.pipeline.tasks import Task
from maxset_topics.segments import StateError
from maxset_topics.state import Checkpoint, StateLog, TaskId


def restore(
    cluster: Cluster,
    context: Context,
    consumer: Consumer,
    partitions: Sequence[TopicPartition],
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
            checkpoint = log.checkpoint(task_id)
            if checkpoint is None:
                if place.offset >= 0:
                    raise StateError(
                        f"it is missing, though group {cluster.settings.name} has committed offsets"
                    )
                start = starting_offset(cluster, context.plan, task_id, range(low, high), progress)
                checkpoint = stored_settings.new_checkpoint(context, start, high)
            task = open_task(task_id, checkpoint, log, context)
            _check_offsets(checkpoint, place.offset, high)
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


def _check_offsets(checkpoint: Checkpoint, committed: int, high: int) -> None:
    if committed >= 0 and committed != checkpoint.next_offset:
        raise StateError(f"it ends at offset {checkpoint.next_offset}, but the group's offset is {committed}")
    if checkpoint.next_offset > high:
        raise StateError(f"it ends at offset {checkpoint.next_offset}, but the partition was cut to {high}")
