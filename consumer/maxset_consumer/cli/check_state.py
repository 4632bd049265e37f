"""The part of `maxset check` that says what deploying would do, by the worker's own steps on a copy."""

from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import Consumer

from maxset_consumer.kafka.catalogue import catalogue_to_start_with, read_catalogue
from maxset_consumer.kafka.cluster import Cluster
from maxset_consumer.kafka.committed import committed_positions
from maxset_consumer.kafka.starting import StartFinder
from maxset_consumer.kafka.state import read_state
from maxset_consumer.pipeline import stored_settings
from maxset_consumer.pipeline.context import Context, Shared
from maxset_consumer.pipeline.sources import Sources
from maxset_consumer.rollout.adopting import adopt
from maxset_consumer.rollout.contexts import duties, new_context
from maxset_consumer.settings.analysis import from_text
from maxset_consumer.settings.base import flag
from maxset_consumer.settings.mining import Extent
from maxset_consumer.wall_clock import wall_ms
from maxset_consumer.worker.restore import held_offsets, naming_the_way_out
from maxset_consumer.workload.opening import checked_checkpoint
from maxset_consumer.workload.workload import Opening
from maxset_topics import segments
from maxset_topics.catalogue import Catalogue, CatalogueLog, Deployed
from maxset_topics.durations import duration_text
from maxset_topics.layout import TopicFacts
from maxset_topics.state import Merging, Place

_MOST_NAMED = 6


def try_deploying(cluster: Cluster) -> Iterator[str]:
    """Raises what a worker would if the stored state cannot be used."""
    proposal, now_ms = cluster.proposal, wall_ms()
    log = read_catalogue(cluster.connection, cluster.timeout) if "state" in cluster.own else CatalogueLog()
    is_new = not (log.catalogue or log.first_checkpoint)
    if any(analysis.rekeys for analysis in proposal.analyses):
        cluster.own.setdefault("rekeyed", TopicFacts("", 1))
    before = Catalogue() if is_new else catalogue_to_start_with(cluster, log)
    topics = cluster.topics_for(before)
    after = adopt(before, proposal, topics, now_ms)
    shared, origins = Shared(lambda *_: ()), {}
    with closing(cluster.connection.consumer()) as consumer:
        for number, duty in duties(after, proposal).items():
            context = new_context(after, number, duty, proposal, topics, shared)
            context.reporter.analyses = tuple(sorted(filter(None, duty.serving | duty.waiting)))
            origins[number] = _try_store(cluster, consumer, context, is_serving=bool(duty.serving) or is_new)
    for name, goal in after.target.items():
        yield f"{name}: " * bool(name) + _fate(
            before, after, before.serving.get(name), goal, origins[goal.store]
        )
    kept = f"kept for {duration_text(proposal.worker.keep_previous)} for a rollback"
    for name in before.serving.keys() - after.target.keys():
        yield f"{name or 'the unnamed analysis'}: drop. Its window is {kept}"
    if any(
        after.target[name].store != each.store
        for name, each in before.serving.items()
        if name in after.target
    ):
        yield f"what is rebuilt is published as before until it has caught up, and its old window is {kept}"


def _fate(before: Catalogue, after: Catalogue, now: Deployed | None, goal: Deployed, origin: str) -> str:
    settings, store = from_text(goal.settings), after.stores[goal.store]
    if now is None:
        is_shared = any(each.store == goal.store for each in before.serving.values())
        return "add, on baskets that are already stored" if is_shared else f"build {origin}"
    old, old_settings = before.stores[now.store], from_text(now.settings)
    if now.store == goal.store or (
        old_settings.meaning == store.meaning and Extent(*old.extent).covers(settings.reach)
    ):
        keys = [
            key for key in type(settings).model_fields if getattr(settings, key) != getattr(old_settings, key)
        ]
        return "keep" + f", with another {', '.join(map(flag, keys))}" * bool(keys)
    was, will_be = old_settings.meaning, settings.meaning
    changed = [flag(key) for key in was | will_be if was.get(key) != will_be.get(key)] or ["--window"]
    return f"rebuild for another {', '.join(changed)}, {origin}"


def _try_store(cluster: Cluster, consumer: Consumer, context: Context, *, is_serving: bool) -> str:
    """Check each task's state, and say where the store would be read from."""
    places = [
        *context.sources.numbers,
        *(Place(context.rekeyed_topic, n) for n in context.store.shards if context.rekeyed_id),
    ]
    starts, expired, is_stored = {}, [], False
    for place in places:
        next_offset = _stored_offset(cluster, consumer, context, place, is_serving=is_serving)
        if place in context.sources.numbers:
            held, number = held_offsets(cluster, consumer, [place])[place], context.sources.numbers[place]
            is_stored |= next_offset is not None
            if next_offset is None:
                next_offset = StartFinder(cluster, context.plan, place, held, lambda: None).offset() or 0
            starts[number] = max(next_offset, held.start)
            expired += [number] * (next_offset < held.start)
    return _origin(context.sources, starts, expired, is_stored=is_stored)


def _stored_offset(
    cluster: Cluster, consumer: Consumer, context: Context, place: Place, *, is_serving: bool
) -> int | None:
    task = context.task_at(place)
    assert task is not None
    [committed] = committed_positions(consumer, [place], 3 * cluster.timeout)
    stored = read_state(cluster, [task] * ("state" in cluster.own), lambda: None)
    # Running workers move state and offsets on between our reads, and have checked that they agree.
    is_still = is_serving and [committed] == committed_positions(consumer, [place], 3 * cluster.timeout)
    with naming_the_way_out(cluster, Opening(context, task)):
        held = held_offsets(cluster, consumer, [place])[place]
        if checkpoint := checked_checkpoint(task, stored, held, committed if is_still else None):
            stored_settings.check(task, checkpoint, context)
            for entry in (
                *checkpoint.segments,
                *checkpoint.open_lines,
                *(checkpoint.merging or Merging()).waiting,
            ):
                segments.decode(stored.take(task, entry.blob))
            for blob in filter(None, [checkpoint.baselines, *checkpoint.baseline_edits]):
                segments.unpack(stored.take(task, blob), object)
    return checkpoint.next_offset if checkpoint else None


def _origin(sources: Sources, starts: dict[int, int], expired: list[int], *, is_stored: bool) -> str:
    offsets = " ".join(f"{sources.name(number)}:{offset}" for number, offset in starts.items())
    where = f"offsets {offsets}" if len(starts) <= _MOST_NAMED else f"the input's {len(starts)} partitions"
    origin = f"from the window that was kept, and {where}" if is_stored else f"from {where}"
    lost = ", ".join(str(sources.name(number)) for number in expired[:_MOST_NAMED]) + ", ..." * (
        len(expired) > _MOST_NAMED
    )
    return origin + f". Kafka has deleted earlier input of partitions {lost} that the window may need" * bool(
        expired
    )
