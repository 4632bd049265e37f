"""Which input topics exist."""

from collections.abc import Collection
from typing import get_args

from maxset_consumer.connection import Connection
from maxset_consumer.rollout.facts import running_patterns
from maxset_consumer.settings.inputs import is_pattern, matches
from maxset_consumer.settings.worker import Proposal
from maxset_topics.batch import MAX_PARTITIONS
from maxset_topics.catalogue import Catalogue
from maxset_topics.layout import Role, TopicError, TopicFacts


def matching_topics(connection: Connection, patterns: Collection[str]) -> list[str]:
    """The names among these, and the topics that the patterns match, but for Kafka's and our own."""
    names = {topic for topic in patterns if not is_pattern(topic)}
    if len(names) < len(patterns):
        own = {connection.settings.topic_name(role) for role in get_args(Role.__value__)}
        listed = connection.admin.list_topics(timeout=connection.timeout).topics.keys() - own
        names |= {name for name in listed if matches(patterns, name) and not name.startswith("_")}
    return sorted(names)


def require_topics(patterns: Collection[str], found: Collection[str]) -> None:
    for pattern in patterns:
        if not any(matches([pattern], name) for name in found):
            raise TopicError(
                f"no topic matches {pattern}" if is_pattern(pattern) else f"topic {pattern} does not exist"
            )


def find_inputs(
    connection: Connection,
    proposal: Proposal,
    catalogue: Catalogue | None = None,
    known: Collection[str] | None = None,
) -> dict[str, TopicFacts]:
    """Those of the proposal, which must exist, and those of the catalogue that still do."""
    catalogue = catalogue or Catalogue()
    if known is None:
        known = matching_topics(connection, {*proposal.topics, *running_patterns(catalogue)})
    found = connection.describe_all(known)
    require_topics(proposal.topics, found)
    for name in [
        name for name in found if name in catalogue.topics and catalogue.topics[name].id != found[name].id
    ]:
        if matches(proposal.topics, name):
            raise TopicError(f"topic {name} was deleted and made again; `maxset reset` starts afresh")
        del found[name]
    numbered = sum(len(topic.sources) for name, topic in catalogue.topics.items() if name in found)
    if catalogue.next_source - numbered + sum(facts.partitions for facts in found.values()) > MAX_PARTITIONS:
        raise TopicError(f"a deployment can read {MAX_PARTITIONS:,} partitions, past ones included")
    return found
