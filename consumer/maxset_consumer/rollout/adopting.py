"""Finds or makes a store for each analysis of a proposal, and a home."""

import math
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from maxset_consumer.pipeline.sources import Sources
from maxset_consumer.pipeline.stored_settings import INPUT_ID, REKEYED_ID
from maxset_consumer.plan import checkpoint_meaning, milliseconds
from maxset_consumer.rollout.facts import Topics, running_patterns
from maxset_consumer.settings.inputs import matches
from maxset_consumer.settings.mining import Extent
from maxset_consumer.settings.worker import Proposal, WorkerSettings
from maxset_topics.catalogue import Catalogue, Deployed, InputTopic, Store
from maxset_topics.state import Checkpoint

_GOLDEN_RATIO = 0.618


def first_catalogue(proposal: Proposal, topics: Topics, earlier: Checkpoint | None, now_ms: int) -> Catalogue:
    """`earlier` is a checkpoint from before there was a catalogue. Its workers may still be running."""
    if earlier is None:
        catalogue = adopt(Catalogue(), proposal, topics, now_ms)
        return replace(catalogue, revision=1, serving=catalogue.target)
    topic, extent = earlier.meaning["topic"], (earlier.size, earlier.duration_ms)
    store = Store(
        {name: text for name, text in earlier.meaning.items() if name not in (INPUT_ID, REKEYED_ID)},
        (topic,),
        extent,
        shards=tuple(range(int(earlier.meaning.get(REKEYED_ID, "0").split()[0]))),
        earlier_needs=((extent, now_ms),),
        is_uncatalogued=True,
    )
    partitions = topics.inputs[topic].partitions if topic in topics.inputs else 0
    known = (
        {topic: InputTopic(earlier.meaning.get(INPUT_ID, ""), tuple(range(partitions)))} if partitions else {}
    )
    fitting = {
        each.analysis_name: Deployed(each.as_text(), 0, 0) for each in proposal.analyses if fits(store, each)
    }
    return Catalogue(
        revision=1,
        target=fitting,
        serving=fitting,
        stores={0: store},
        topics=known,
        next_store=1,
        next_source=partitions,
    )


def adopt(catalogue: Catalogue, proposal: Proposal, topics: Topics, now_ms: int) -> Catalogue:
    """The catalogue with this proposal as its target."""
    stores, target, next_store = dict(catalogue.stores), {}, catalogue.next_store
    chosen: list[int] = []
    serving = {each.store for each in catalogue.serving.values()}
    for settings in sorted(proposal.analyses, key=lambda each: -each.reach.width):
        fitting = [number for number, store in stores.items() if fits(store, settings)]
        # The narrowest is what a rollback left behind, and may hold what the input no longer does.
        fitting.sort(key=lambda n: (n not in chosen, Extent(*stores[n].extent).width, n not in serving))
        if not fitting:
            stores[next_store] = _new_store(catalogue, settings, topics, next_store)
            fitting, next_store = [next_store], next_store + 1
        chosen.append(number := fitting[0])
        stores[number] = replace(stores[number], meaning=settings.meaning, is_uncatalogued=False)
        before = catalogue.target.get(settings.analysis_name) or catalogue.serving.get(settings.analysis_name)
        target[settings.analysis_name] = Deployed(settings.as_text(), number, before.home if before else -1)
    adopted = replace(
        catalogue,
        agreed=proposal.digest,
        keep_ms=milliseconds(proposal.worker.keep_previous),
        target={each.analysis_name: target[each.analysis_name] for each in proposal.analyses},
        stores=stores,
        next_store=next_store,
    )
    return with_homes(with_sources(adopted, topics, now_ms))


def fits(store: Store, settings: WorkerSettings) -> bool:
    return _means_the_same(store, settings) and Extent(*store.extent).covers(settings.reach)


def with_sources(catalogue: Catalogue, topics: Topics, now_ms: int) -> Catalogue:
    """Number the partitions that are new, and note the topics that have gone."""
    known, next_source, patterns = dict(catalogue.topics), catalogue.next_source, running_patterns(catalogue)
    for name in [*known, *sorted(topics.inputs.keys() - known.keys())]:
        if (facts := topics.inputs.get(name)) is None:
            known[name] = replace(known[name], gone_ms=known[name].gone_ms or now_ms)
        elif matches(patterns, name):
            numbered = known[name].sources if name in known else ()
            added = range(next_source, next_source + facts.partitions - len(numbered))
            known[name], next_source = InputTopic(facts.id, (*numbered, *added)), next_source + len(added)
    return replace(catalogue, topics=known, next_source=next_source)


def with_homes(catalogue: Catalogue) -> Catalogue:
    """An analysis stays where it is if it can, since its change feed's baselines are there."""
    taken = Counter(
        each.home for each in catalogue.target.values() if not catalogue.stores[each.store].shards
    )

    def housed(deployed: Deployed) -> Deployed:
        store = catalogue.stores[deployed.store]
        homes = store.shards[:1] or Sources.of(store.topics, catalogue.topics).live
        if deployed.home in homes or not homes:
            return deployed
        home = min(_scattered(homes), key=taken.__getitem__)
        taken[home] += 1
        return replace(deployed, home=home)

    target = {name: housed(each) for name, each in catalogue.target.items()}
    serving = {
        name: target[name] if each == catalogue.target.get(name) else housed(each)
        for name, each in catalogue.serving.items()
    }
    return replace(catalogue, target=target, serving=serving)


def _scattered(numbers: Sequence[int]) -> list[int]:
    """The first few go to different workers, whether a group deals partitions in runs or in turn."""
    count = len(numbers)
    strides = [stride for stride in range(1, count + 1) if math.gcd(stride, count) == 1]
    stride = min(strides, key=lambda stride: abs(stride - _GOLDEN_RATIO * count))
    return [numbers[place * stride % count] for place in range(count)]


def _means_the_same(store: Store, settings: WorkerSettings) -> bool:
    return store.meaning == (
        checkpoint_meaning(settings, settings.name) if store.is_uncatalogued else settings.meaning
    )


def _new_store(catalogue: Catalogue, settings: WorkerSettings, topics: Topics, number: int) -> Store:
    shards = range(topics.rekeyed.partitions if topics.rekeyed and settings.rekeys else 0)
    if shards and not settings.has_shards:
        shards = shards[number % len(shards) :][:1]
    narrower = [
        other
        for other, store in catalogue.stores.items()
        if _means_the_same(store, settings) and settings.reach.covers(Extent(*store.extent)) and not shards
    ]
    return Store(
        settings.meaning,
        settings.topic,
        (settings.reach.size, settings.reach.duration_ms),
        tuple(shards),
        is_rebuild=catalogue.revision > 0,
        seed=max(narrower, default=None),
    )
