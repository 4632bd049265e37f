"""`maxset reset`."""

import sys
from collections.abc import Collection
from contextlib import suppress

import typer
from confluent_kafka import OFFSET_END, KafkaError, KafkaException, TopicPartition
from pydantic import Field

from maxset.errors import MaxsetError
from maxset_consumer.cli.render import notice
from maxset_consumer.connection import Connection
from maxset_consumer.kafka.catalogue import read_catalogue
from maxset_consumer.kafka.state import delete_state, write_state
from maxset_consumer.rollout.resetting import with_fresh_stores
from maxset_consumer.settings import ConnectionSettings
from maxset_consumer.settings.analysis import NameSettings
from maxset_topics.catalogue import Catalogue
from maxset_topics.layout import Role, TopicError


class ResetSettings(NameSettings, ConnectionSettings):
    """Reset"""

    yes: bool = Field(False, description="Do not ask first.")


def reset(settings: ResetSettings) -> None:
    """Forget a stopped deployment's windows, offsets and results, or one analysis. The input stays."""
    connection = Connection(settings)
    if settings.analysis:
        _confirm(settings, f"{' and '.join(settings.analysis)} in {settings.name}", "windows")
        _reset_analyses(connection, settings.analysis)
    else:
        _confirm(settings, settings.name, "windows, offsets and results")
        _reset_everything(connection, settings)


def _confirm(settings: ResetSettings, whose: str, what: str) -> None:
    if not settings.yes:
        if not sys.stdin.isatty():
            raise MaxsetError(f"this deletes the stored windows of {whose}; add --yes to go on")
        typer.confirm(f"Delete the stored {what} of {whose}?", abort=True)


def _reset_analyses(connection: Connection, names: Collection[str]) -> None:
    name, timeout = connection.settings.name, connection.timeout
    with suppress(KafkaException):  # a deployment that has never committed has no group
        if connection.admin.describe_consumer_groups([name], request_timeout=timeout)[name].result().members:
            raise MaxsetError(f"group {name} still has workers; stop them first")
    connection.require(connection.settings.topic_name("state"))
    log = read_catalogue(connection, timeout)
    before = log.catalogue or Catalogue()
    after = with_fresh_stores(before, names)
    write_state(connection, 0, log.records_for(after), timeout)
    deleted = delete_state(connection, after.is_litter, timeout)
    print(f"Reset {' and '.join(names)}: deleted {deleted} state records.")
    kept = {each.store for key, each in after.serving.items() if key in names} & before.stores.keys()
    if others := sorted(
        key for key, each in after.serving.items() if each.store in kept and key not in names
    ):
        notice(
            f"Kept the baskets that are shared with {', '.join(others)}. To build those again, name them too."
        )


def _reset_everything(connection: Connection, settings: ResetSettings) -> None:
    _delete_group(connection)  # first, because Kafka refuses it while a worker runs
    _empty(connection, "rekeyed")
    deleted = delete_state(connection, bool, connection.timeout)
    print(f"Reset {settings.name}: deleted its offsets and {deleted} state records.")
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
