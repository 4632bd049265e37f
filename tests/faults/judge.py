"""Judges a history. Each check yields one line for each broken promise."""

import math
from collections import Counter, defaultdict
from fractions import Fraction
from functools import cache, partial
from itertools import dropwhile, pairwise

from maxset_consumer.settings.mining import parse_extent
from tests.faults.history import subject
from tests.faults.modes import PARTITIONS
from tests.faults.recount import Recount
from tests.faults.traffic import DAY_MS, JITTER_MS
from tests.support.brute import brute, ordered
from tests.support.subscriber import itemsets, reaches

TIMER_QUESTION = {"kind": "frequent", "min_support": 0.15}


def judge(history):
    checks = (exactness, coverage, progress, ending, rejections, answers, change_feed)
    return history.incidents + [
        f"{check.__name__}: {problem}" for check in checks for problem in check(history)
    ]


def label(snapshot):
    spans = " ".join(f"{p}:{span.first}-{span.next}" for p, span in sorted(snapshot.offsets.items()))
    return f"{subject(snapshot)} {snapshot.id} at {snapshot.time_ms} [{spans}]"


def timer_snapshots(history):
    by_subject = defaultdict(list)
    for snapshot in history.snapshots:
        if snapshot.request_id is None:
            by_subject[subject(snapshot)].append(snapshot)
    return by_subject


def with_modes(history):
    """Every snapshot, and the kind of window that it is to be of."""
    yield from ((snapshot, history.mode) for snapshot in history.snapshots)
    for snapshot in history.beside:
        said = (
            parse_extent(snapshot.window),
            snapshot.scope == "group",
            snapshot.closed_before_ms is not None,
        )
        [mode, *_] = (
            mode
            for mode in filter(None, history.mode.neighbours)
            if said == ((mode.size, mode.duration_ms), mode.grouped, mode.assembled)
        )
        yield snapshot, mode


def exactness(history):
    """Every snapshot answers its question about the input that it names, and its window is full."""
    recount_for = cache(partial(Recount, history))
    questions = {None: TIMER_QUESTION} | {
        request.request_id: {"kind": request.kind, "min_count": request.min_count}
        for request in history.requests
    }
    for snapshot, mode in with_modes(history):
        recount = recount_for(mode, snapshot.build)
        baskets = [basket.items for basket in recount.named(snapshot)]
        question = questions[snapshot.request_id]
        share = Fraction(str(question.get("min_support", 0)))
        min_count = question.get("min_count") or max(1, math.ceil(share * len(baskets)))
        found = [(itemset.items, itemset.count) for itemset in snapshot.itemsets]
        if snapshot.baskets != len(baskets):
            yield f"{label(snapshot)} counts {snapshot.baskets} baskets, but names {len(baskets)}"
        elif snapshot.baskets != (due := recount.due(snapshot)):
            yield f"{label(snapshot)} holds {snapshot.baskets} baskets, but should hold {due}"
        elif (snapshot.kind, snapshot.min_count) != (question["kind"], min_count):
            yield f"{label(snapshot)} answers another question than {question}"
        elif found != ordered(brute(baskets, snapshot.kind, min_count)):
            yield f"{label(snapshot)} differs from the recount"


def coverage(history):
    """A snapshot spans every partition or says which it lacks, and its clock is a possible one."""
    for snapshot, mode in with_modes(history):
        duration_ms = mode.duration_ms
        wanted = {snapshot.partition} if snapshot.scope == "partition" else set(range(PARTITIONS))
        if snapshot.baskets and wanted != {*snapshot.offsets, *snapshot.missing_partitions}:
            yield f"{label(snapshot)} does not account for partitions {wanted}"
        lacking = bool(snapshot.missing_partitions or snapshot.loading)
        if snapshot.gaps or snapshot.limit or snapshot.complete == lacking:
            yield f"{label(snapshot)} is wrong about being complete"
        if duration_ms and snapshot.baskets:
            bounds = snapshot.time_bounds
            if not bounds or bounds.after_ms + duration_ms != bounds.clock_ms:
                yield f"{label(snapshot)} has the bounds {bounds}"
        clock_ms = snapshot.time_bounds.clock_ms if snapshot.time_bounds else snapshot.closed_before_ms
        if (clock_ms or 0) > snapshot.time_ms:
            yield f"{label(snapshot)} has a clock ahead of the real one"


def progress(history):
    """The timer never publishes an older window after a newer one."""
    for snapshots in timer_snapshots(history).values():
        reached = {}
        for snapshot in snapshots:
            if any(span.next < reached.get(p, 0) for p, span in snapshot.offsets.items()):
                yield f"{label(snapshot)} is behind an earlier snapshot at {reached}"
            reached |= {p: span.next for p, span in snapshot.offsets.items()}


def ending(history):
    """Once the input stops, offsets, replies and the timer all arrive at its end."""
    if history.committed != history.ends:
        yield f"the committed offsets are {history.committed}, but the input ends at {history.ends}"
    for snapshot in history.final:
        if not (snapshot.complete and reaches(snapshot, history.ends)):
            yield f"{label(snapshot)} stops short of {history.ends}"
    timed = timer_snapshots(history)
    for name in history.mode.subjects - timed.keys():
        yield f"{name} was never published"
    final = {subject(snapshot): snapshot.baskets for snapshot in history.final}
    for name, snapshots in timed.items():
        last = snapshots[-1]
        # A group that has not changed is not published again, so its offsets may stay behind.
        at_end = last.scope == "group" or all(s.next == history.ends[p] for p, s in last.offsets.items())
        if last.scope != "partition":
            at_end = at_end and last.baskets == final.get(name, 0)
        if not at_end:
            yield f"{label(last)} is the timer's last word, but is not the final window"


def allowed_fates(record, mode):
    """The reasons for which a record may be rejected, with None if it may be kept."""
    if record.items is None:
        return {None} if record.tombstone else {"unreadable"}
    if (lateness_ms := mode.lateness_ms) is None:
        return {None}
    if mode.revised:
        return {"future" if record.is_paid and record.time_ms > record.sent_ms + DAY_MS / 2 else None}
    if abs(record.time_ms - record.sent_ms) > DAY_MS / 2:
        return {"late" if record.time_ms < record.sent_ms else "future"}
    # Only a record that was held up on its way to the broker has an excuse. A slow worker is none.
    held_up = record.visible_ms - record.time_ms > lateness_ms - JITTER_MS
    return {None, "late"} if held_up else {None}


def rejections(history):
    """No build rejects a record twice. The main analysis's last one rejects just the bad ones."""
    for (build, *position), count in Counter(
        (r.build, r.partition, r.offset) for r in history.rejected
    ).items():
        if count > 1:
            yield f"build {build} rejected {position} {count} times"
    reasons = defaultdict(list)
    for each in (each for each in history.rejected if each.build == history.snapshots[-1].build):
        reasons[each.partition, each.offset].append(
            each.reason if each.reason in ("late", "future") else "unreadable"
        )
    for record in history.records:
        fates = reasons.pop(record.position, [None])
        allowed = allowed_fates(record, history.mode)
        if len(fates) > 1 or fates[0] not in allowed:
            yield f"record {record.position} of {record.time_ms} was rejected as {fates}, not as {allowed}"
    for position in reasons:
        yield f"{position} was rejected, but is not a committed record"


def answers(history):
    """Every request gets its whole reply, or an error."""
    for request in history.requests:
        if request.request_id not in history.answered:
            yield f"request {request.request_id} got neither a reply nor an error"


def change_feed(history):
    """With no margin, the changes of each snapshot are exactly its difference from the one before."""
    published = defaultdict(list)
    for change in history.changes:
        published[change.snapshot_id].append(change)
    for snapshots in timer_snapshots(history).values():
        # The feed follows the widest scope, from the first time that its window holds anything.
        watched = (snapshot for snapshot in snapshots if snapshot.complete and snapshot.scope != "partition")
        for before, after in pairwise(dropwhile(lambda snapshot: not snapshot.baskets, watched)):
            if before.scope == "group" and not before.baskets:
                continue  # it was forgotten, so this is a first look, and any change of it is caught below
            found = Counter((frozenset(each.items), each.change) for each in published.pop(after.id, []))
            if found != (expected := Counter(differences(before, after))):
                extra, lost = list(found - expected), list(expected - found)
                yield f"{label(after)} repeats or invents {extra[:3]} and loses {lost[:3]}"
    for snapshot_id in published:
        yield f"changes name {snapshot_id}, which is not a published snapshot that follows another"


def differences(before, after):
    old, new = itemsets(before), itemsets(after)
    yield from ((items, "appeared") for items in new.keys() - old.keys())
    yield from ((items, "disappeared") for items in old.keys() - new.keys())
    for items in old.keys() & new.keys():
        if move := Fraction(new[items], after.baskets) - Fraction(old[items], before.baskets):
            yield items, "rose" if move > 0 else "fell"
