"""The stores that one worker is to run."""

from typing import NamedTuple

from maxset_consumer.pipeline.context import Context, Shared
from maxset_consumer.pipeline.sources import Sources
from maxset_consumer.plan import compile_store
from maxset_consumer.rollout.facts import Topics, settings_of, widest
from maxset_consumer.settings.analysis import STORE_KEYS, AnalysisSettings
from maxset_consumer.settings.mining import Extent
from maxset_consumer.settings.worker import Proposal
from maxset_topics.catalogue import Catalogue, Deployed


class Duty(NamedTuple):
    """The analyses that a store serves, and those that wait for it."""

    serving: dict[str, Deployed]
    waiting: dict[str, Deployed]

    @property
    def keeper(self) -> AnalysisSettings:
        """The analysis whose settings say how the store is kept."""
        return widest(settings_of((self.serving or self.waiting).values()))


def duties(catalogue: Catalogue, proposal: Proposal) -> dict[int, Duty]:
    """A worker builds nothing for settings that it does not have, so they cannot hinder a rollback."""
    found: dict[int, Duty] = {}
    for name, deployed in catalogue.serving.items():
        found.setdefault(deployed.store, Duty({}, {})).serving[name] = deployed
    for name, deployed in catalogue.target.items() if catalogue.agreed == proposal.digest else ():
        if deployed != catalogue.serving.get(name):
            found.setdefault(deployed.store, Duty({}, {})).waiting[name] = deployed
    return found


def keeping_of(catalogue: Catalogue, number: int, duty: Duty) -> object:
    """When this changes, the store has to be opened again."""
    return catalogue.stores[number].extent, [getattr(duty.keeper, key) for key in STORE_KEYS]


def new_context(
    catalogue: Catalogue, number: int, duty: Duty, proposal: Proposal, topics: Topics, shared: Shared
) -> Context:
    store = catalogue.stores[number]
    return Context(
        shared,
        number,
        store,
        compile_store(duty.keeper, Extent(*store.extent), proposal.worker),
        Sources.of(store.topics, catalogue.topics),
        proposal.worker.topic_name("rekeyed"),
        topics.rekeyed.id if topics.rekeyed else "",
    )
