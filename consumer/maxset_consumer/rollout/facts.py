"""What a catalogue implies, given the topics that exist."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from maxset_consumer.settings.analysis import AnalysisSettings, from_text
from maxset_consumer.settings.inputs import matches
from maxset_consumer.settings.worker import Proposal
from maxset_topics.catalogue import Catalogue, Deployed
from maxset_topics.layout import TopicFacts
from maxset_topics.state import Place


class Topics(NamedTuple):
    """Those that the catalogue or the proposal has a use for."""

    inputs: Mapping[str, TopicFacts]
    rekeyed: TopicFacts | None = None


def all_deployed(catalogue: Catalogue) -> list[Deployed]:
    return [*catalogue.serving.values(), *catalogue.target.values()]


def settings_of(deployed: Iterable[Deployed]) -> list[AnalysisSettings]:
    return [from_text(each.settings) for each in deployed]


def running_patterns(catalogue: Catalogue) -> set[str]:
    return {topic for each in all_deployed(catalogue) for topic in catalogue.stores[each.store].topics}


def widest(analyses: Collection[AnalysisSettings]) -> AnalysisSettings:
    return max(analyses, key=lambda analysis: analysis.reach.width)


def subscription(catalogue: Catalogue, proposal: Proposal, topics: Topics) -> dict[str, int]:
    """The topics that the group reads, and their partitions. The owner of the very first one leads."""
    patterns = running_patterns(catalogue)
    names = [name for name in catalogue.topics if name in topics.inputs and matches(patterns, name)]
    names = names or [name for name in sorted(topics.inputs) if matches(proposal.topics, name)]
    read = {name: topics.inputs[name].partitions for name in names}
    if topics.rekeyed and any(catalogue.stores[each.store].shards for each in all_deployed(catalogue)):
        read[proposal.worker.topic_name("rekeyed")] = topics.rekeyed.partitions
    return read


def places_of(partitions: Mapping[str, int]) -> list[Place]:
    return [Place(topic, number) for topic, count in partitions.items() for number in range(count)]
