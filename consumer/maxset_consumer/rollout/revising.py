"""The leader's next catalogue."""

from collections.abc import Mapping

from msgspec.structs import replace

from maxset_consumer.pipeline.sources import Sources
from maxset_consumer.rollout.adopting import adopt, with_homes, with_sources
from maxset_consumer.rollout.facts import Topics, all_deployed, places_of, settings_of, subscription, widest
from maxset_consumer.settings.analysis import from_text
from maxset_consumer.settings.inputs import matches
from maxset_consumer.settings.mining import Extent
from maxset_consumer.settings.worker import Proposal
from maxset_topics.catalogue import Catalogue, Deployed, InputTopic, Report, Store, StoredExtent
from maxset_topics.state import Place


def revise(
    catalogue: Catalogue, proposal: Proposal, topics: Topics, reports: Mapping[Place, Report], now_ms: int
) -> Catalogue:
    """Equal to `catalogue` if there is nothing to do. Its revision is for the caller to raise."""
    voters = places_of(subscription(catalogue, proposal, topics))
    is_agreed = all(place in reports and reports[place].wants == proposal.digest for place in voters)
    revised = catalogue
    if is_agreed and catalogue.agreed != proposal.digest:
        revised, reports = adopt(catalogue, proposal, topics, now_ms), {}  # they are about an earlier target
    revised = with_homes(with_sources(revised, topics, now_ms))
    revised = _with_takeovers(revised, reports, proposal.worker.topic_name("rekeyed"))
    revised = _with_earlier_needs(revised, _needs(catalogue), now_ms)
    # A worker that disagrees may be the start of a rollback.
    return _without_the_expired(revised, now_ms) if is_agreed else revised


def _with_takeovers(catalogue: Catalogue, reports: Mapping[Place, Report], rekeyed: str) -> Catalogue:
    def successor(before: Deployed | None, goal: Deployed) -> Deployed | None:
        if not catalogue.serving or (before and before.store == goal.store):
            return goal
        store, settings = catalogue.stores[goal.store], from_text(goal.settings)
        places = [
            *Sources.of(store.topics, catalogue.topics).numbers,
            *(Place(rekeyed, n) for n in store.shards),
        ]
        lacking = [reports[place].ready.get(goal.store) if place in reports else None for place in places]
        is_ready = None not in lacking
        own = before and catalogue.stores[before.store]
        if before and own and own.meaning == store.meaning and Extent(*own.extent).covers(settings.reach):
            # Its present store will do, so it moves only to share one that lacks nothing of its window.
            is_whole = not any(settings.analysis_name in (names or ()) for names in lacking)
            return goal if is_ready and is_whole else replace(goal, store=before.store)
        return goal if is_ready else before

    successors = {
        name: successor(catalogue.serving.get(name), goal) for name, goal in catalogue.target.items()
    }
    serving = {name: each for name, each in successors.items() if each}
    is_done = all(
        name in serving and serving[name].settings == goal.settings for name, goal in catalogue.target.items()
    )
    return replace(catalogue, serving=serving if is_done else catalogue.serving | serving)


def _needs(catalogue: Catalogue) -> dict[int, Extent]:
    deployed = all_deployed(catalogue)
    return {
        number: widest(settings_of(each for each in deployed if each.store == number)).reach
        for number in {each.store for each in deployed}
    }


def _with_earlier_needs(catalogue: Catalogue, before: Mapping[int, Extent], now_ms: int) -> Catalogue:
    stores, needs = dict(catalogue.stores), _needs(catalogue)
    for number, need in before.items():
        if number not in needs or not needs[number].covers(need):
            ended = (_stored(need), now_ms)
            stores[number] = replace(stores[number], earlier_needs=(*stores[number].earlier_needs, ended))
    return replace(catalogue, stores=stores)


def _without_the_expired(catalogue: Catalogue, now_ms: int) -> Catalogue:
    stores, needs, kept_since_ms = {}, _needs(catalogue), now_ms - catalogue.keep_ms
    for number, store in catalogue.stores.items():
        earlier = tuple(need for need in store.earlier_needs if need[1] > kept_since_ms)
        extents = [Extent(*extent) for extent, _ in earlier] + ([needs[number]] if number in needs else [])
        if extents:
            extent = _stored(max(extents, key=lambda each: each.width))
            stores[number] = replace(store, extent=extent, earlier_needs=earlier)
    topics = {
        name: topic
        for name, topic in catalogue.topics.items()
        if any(
            matches(store.topics, name) and _may_hold(store, topic, kept_since_ms)
            for store in stores.values()
        )
    }
    has_dropped = len(stores) < len(catalogue.stores) or len(topics) < len(catalogue.topics)
    littered = catalogue.revision + 1 if has_dropped else catalogue.littered
    return replace(catalogue, stores=stores, topics=topics, littered=littered)


def _may_hold(store: Store, topic: InputTopic, since_ms: int) -> bool:
    duration_ms = Extent(*store.extent).duration_ms
    return not (topic.gone_ms and duration_ms) or topic.gone_ms + duration_ms > since_ms


def _stored(extent: Extent) -> StoredExtent:
    return extent.size, extent.duration_ms
