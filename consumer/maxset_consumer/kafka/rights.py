"""Asks the brokers whether they would let a worker do its job, without doing it."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from confluent_kafka import KafkaException, TopicCollection

from maxset_consumer.kafka.cluster import Cluster
from maxset_consumer.kafka.transaction import Transactions
from maxset_consumer.settings import SettingsError
from maxset_topics import layout
from maxset_topics.acls import worker_acls
from maxset_topics.durations import duration_text
from maxset_topics.layout import OwnTopic, TopicError

_ADVICE = "`maxset topics` lists the ACLs"


def require_rights(cluster: Cluster, inputs: Collection[str], own: Sequence[OwnTopic]) -> None:
    """A worker runs without its status topic, and without the right to delete records."""
    admin, name, timeout = cluster.connection.admin, cluster.settings.name, cluster.timeout
    needed = [topic for topic in own if topic.role != "status"]
    for topic in (topic for topic in needed if topic.role not in cluster.own):
        layout.require_creatable(admin, topic, timeout)
    existing = [topic for topic in needed if topic.role in cluster.own]
    for acl in worker_acls(name, ((topic, "literal") for topic in inputs), existing):
        allowed = None
        if acl.resource == "topic":
            asked = admin.describe_topics(
                TopicCollection([acl.name]), include_authorized_operations=True, request_timeout=timeout
            )
            allowed = asked[acl.name].result().authorized_operations
        elif acl.resource == "group":
            with suppress(KafkaException):  # it may not exist yet
                asked = admin.describe_consumer_groups(
                    [name], include_authorized_operations=True, request_timeout=timeout
                )
                allowed = asked[name].result().authorized_operations
        granted = {operation.name.title() for operation in allowed or ()}
        for operation in {"Read", "Write"}.intersection(acl.operations) - granted if granted else ():
            raise TopicError(f"not allowed to {operation.lower()} {acl.resource} {acl.name}; {_ADVICE}")
    _require_session_timeout(cluster)
    try:
        Transactions(cluster, "check", lambda: None)
    except KafkaException as error:
        raise TopicError(f"cannot start a Kafka transaction: {error.args[0].str()}; {_ADVICE}") from None


def _require_session_timeout(cluster: Cluster) -> None:
    settings, limits = cluster.settings, layout.broker_config(cluster.connection.admin, cluster.timeout)
    least, most = (limits.get(f"group.{end}.session.timeout.ms") for end in ("min", "max"))
    if settings.group_protocol == "classic" and least and most:
        allowed = int(least) / 1000, int(most) / 1000
        if not allowed[0] <= settings.session_timeout <= allowed[1]:
            raise SettingsError(
                f"--session-timeout: the brokers allow {' to '.join(map(duration_text, allowed))}"
            )
