"""Keeps the companions topic equal to the windows that this worker publishes.

Nothing of it is stored. A worker that takes a window over reads which keys the topic holds, and then sends or
removes each of them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from maxset.answers.companions.sending import Sent
from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.companion_updates import CompanionUpdate
from maxset_consumer.pipeline.context import Context, Shared
from maxset_consumer.pipeline.outbox import Outgoing
from maxset_consumer.pipeline.shard import Shard
from maxset_consumer.plan import Analysis
from maxset_topics.companions import key_prefix, split_label

_BYTES_A_COMMIT = 8 << 20  # a whole catalogue would outlast a transaction
_QUIET_ROUNDS = 3
# After new settings, a worker that has not heard of them yet may write a moment longer.
_SECOND_LOOK_MS = 60_000

type Label = str | None  # a window's group or partition


@dataclass
class _Window:
    sent: Sent | None = None
    is_exact: bool = False
    contents: object = None
    changed_ms: int | None = None  # None until this worker has sent it


@dataclass(eq=False)
class Feed:
    """The windows of one analysis in one shard."""

    plan: Analysis
    shard: Shard
    is_ready: bool = False  # whether it knows what the topic holds
    windows: dict[Label, _Window] = field(default_factory=dict)
    unsent: dict[str, bytes | None] = field(default_factory=dict)

    def owed(self) -> list[Label]:
        """The windows that are due although they may not have changed."""
        return [label for label in self.windows if self.is_owed(label)]

    def is_owed(self, label: Label) -> bool:
        """Once a window has been quiet for a while, what the margin has held back is sent too."""
        window, context = self.windows.get(label) or _Window(), self.shard.context
        quiet_ms = max(_QUIET_ROUNDS * self.plan.every_ms, context.plan.idle_ms)
        if window.changed_ms is None:
            return True
        return not window.is_exact and context.now_ms - window.changed_ms >= quiet_ms

    def update(self, label: Label, contents: object) -> CompanionUpdate:
        window = self.windows.get(label) or _Window()
        is_settling = window.contents == contents and self.is_owed(label)
        return CompanionUpdate(window.sent, 0 if is_settling else self.plan.companions_margin or 0)

    def take(self, label: Label, contents: object, update: CompanionUpdate) -> None:
        window = self.windows.get(label) or _Window()
        if not self.is_ready or update.before is not window.sent:
            return
        if update.after is None:
            self.windows[label] = _Window(window.sent)
            return
        is_waiting = window.contents == contents and update.margin
        changed_ms = window.changed_ms if is_waiting else self.shard.context.now_ms
        self.windows[label] = _Window(update.after, update.is_exact, contents, changed_ms)
        if self.plan.scopes[0] == "group" and not len(update.after.items):
            del self.windows[label]
        prefix = key_prefix(self.plan.name, label)
        self.unsent |= {prefix + item: value for item, value in update.values.items()}
        self.send()

    def send(self) -> None:
        outbox, waiting = self.shard.context.outbox, len(self.unsent)
        while self.unsent and outbox.nbytes < _BYTES_A_COMMIT:
            outbox.add(Outgoing("companions", *self.unsent.popitem()))
        metrics.COMPANIONS.labels(self.plan.name).inc(waiting - len(self.unsent))


class Publishing(NamedTuple):
    """An analysis with companions, and those of the worker's shards that publish them."""

    plan: Analysis
    context: Context
    shards: Collection[Shard]
    home: int

    def shard_of(self, label: Label) -> int | None:
        """None if there can be no such window."""
        if label is None:
            return self.home
        if self.plan.scopes[0] == "group":
            return int(self.context.shards_of([label])[0])
        return next((n for n in self.context.shards if str(self.context.sources.name(n)) == label), None)


class CompanionTopic:
    """While `wanted` is not empty, the driver reads the topic's keys, and gives them to `hear` with it."""

    def __init__(self, shared: Shared) -> None:
        self.feeds: dict[tuple[str, Shard], Feed] = {}
        self._shared = shared
        self._analyses: dict[str, Publishing] = {}
        self._second_look_ms: int | None = None

    @property
    def wanted(self) -> list[Feed]:
        return [feed for feed in self.feeds.values() if not feed.is_ready]

    def serve(self, analyses: Iterable[Publishing]) -> None:
        before, self._analyses = self._analyses, {each.plan.name: each for each in analyses}
        if before and _whereabouts(before) != _whereabouts(self._analyses):
            self.feeds, self._second_look_ms = {}, self._shared.now_ms + _SECOND_LOOK_MS
        self._open_feeds()

    def tick(self) -> None:
        if self._second_look_ms and self._shared.now_ms >= self._second_look_ms:
            self.feeds, self._second_look_ms = {}, None
            self._open_feeds()
        for feed in self.feeds.values():
            feed.send()

    def hear(self, feeds: Collection[Feed], keys: Iterable[str]) -> None:
        """`keys` were read after these feeds were found in `wanted`."""
        items: dict[tuple[str, Label], list[str]] = defaultdict(list)
        strays = []
        for key in keys:
            if (owner := self._owner_of(key)) is None:
                strays.append(key)
            else:
                items[owner[:2]].append(owner[2])
        waiting = {(feed.plan.name, feed.shard.id.number): feed for feed in self.wanted if feed in feeds}
        for feed in waiting.values():
            feed.windows = {group: _Window() for group in feed.shard.groups(feed.plan.extent)}
        for (name, label), names in items.items():
            if (number := self._analyses[name].shard_of(label)) is None:
                strays += (key_prefix(name, label) + item for item in names)
            elif (name, number) in waiting:
                waiting[name, number].windows[label] = _Window(Sent.of_names(names))
        for (name, number), feed in waiting.items():
            feed.is_ready = True
            if name == min(self._analyses) and number == self._analyses[name].home:
                feed.unsent |= dict.fromkeys(strays)

    def _owner_of(self, key: str) -> tuple[str, Label, str] | None:
        """The analysis, label and item, unless the key is left from other settings."""
        name, _, rest = key.partition("/")
        if not (name and rest and name in self._analyses):
            name, rest = "", key
        if (analysis := self._analyses.get(name)) is None or not rest:
            return None
        if analysis.plan.scopes[0] == "topic":
            return name, None, rest
        return (name, *found) if (found := split_label(rest)) else None

    def _open_feeds(self) -> None:
        self.feeds = {
            (name, shard): self.feeds.get((name, shard)) or Feed(analysis.plan, shard)
            for name, analysis in self._analyses.items()
            for shard in analysis.shards
        }
        for (name, _), feed in self.feeds.items():
            feed.plan = self._analyses[name].plan


def _whereabouts(analyses: Mapping[str, Publishing]) -> dict[str, object]:
    return {name: (each.context.number, each.home, each.plan.scopes[0]) for name, each in analyses.items()}
