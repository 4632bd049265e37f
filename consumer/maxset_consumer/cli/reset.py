"""`maxset reset`."""

import sys
from contextlib import closing

import typer
from confluent_kafka import OFFSET_END, KafkaError, KafkaException, TopicPartition
from pydantic import Field

from maxset.errors import MaxsetError
from maxset_consumer.cli.render import notice
from maxset_consumer.connection import Connection
from maxset_consumer.kafka.state import StateReader
from maxset_consumer.settings import ConnectionSettings
from maxset_topics.layout import Role, TopicError


class ResetSettings(ConnectionSettings):
    """Reset"""

    yes: bool = Field(False, description="Do not ask first.")


def reset(settings: ResetSettings) -> None:
    """Forget a stopped deployment's windows, offsets and results. The input is untouched."""
    connection = Connection(settings)
    if not settings.yes:
        if not sys.stdin.isatty():
            raise MaxsetError(f"this deletes the stored windows of {settings.name}; add --yes to go on")
        typer.confirm(f"Delete the stored windows, offsets and results of {settings.name}?", abort=True)
    _delete_group(connection)  # first, because Kafka refuses it while a worker runs
    _empty(connection, "rekeyed")
    print(f"Reset {settings.name}: deleted its offsets and {_delete_state(connection)} state records.")
    # Tombstones would need no further right, but subscribers expect a value in each message.
    for role in ("results", "changes"):
        try:
            _empty(connection, role)
        except KafkaException as error:
            cause = error.args[0].str()
            notice(f"The old {role} remain: cannot delete records of {settings.topic_name(role)} ({cause}).")


def _delete_group(connection: Connection) -> None:
    name = connection.settings.name
    try:
        connection.admin.delete_consumer_groups([name], request_timeout=connection.timeout)[name].result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.NON_EMPTY_GROUP:
            raise MaxsetError(f"group {name} still has workers; stop them first") from None
        if error.args[0].code() != KafkaError.GROUP_ID_NOT_FOUND:
            raise


def _empty(connection: Connection, role: Role) -> None:
    topic = connection.settings.topic_name(role)
    try:
        facts = connection.describe(topic)
    except TopicError:  # the least ACLs do not cover a topic that the deployment does without
        notice(f"Skipped {topic}: it does not exist, or this user may not see it.")
        return
    if facts:
        ends = [TopicPartition(topic, partition, OFFSET_END) for partition in range(facts.partitions)]
        for deletion in connection.admin.delete_records(ends, request_timeout=connection.timeout).values():
            deletion.result()


def _delete_state(connection: Connection) -> int:
    """Delete each key and keep the topic, whose configuration may be someone else's to manage."""
    topic = connection.settings.topic_name("state")
    facts = connection.describe(topic)
    failures: list[KafkaError | None] = []
    producer = connection.producer({"on_delivery": lambda error, _: failures.append(error)})
    for partition in range(facts.partitions if facts else 0):
        with closing(StateReader(connection, [partition], connection.timeout)) as reader:
            live = {key: value is not None for key, value in reader.to_end()}
        for key in filter(live.get, live):
            producer.produce(topic, None, key, partition)
        if producer.flush(connection.timeout) or any(failures):
            raise MaxsetError(f"cannot write to {topic}: {next(filter(None, failures), 'timed out')}")
    return len(failures)
