"""Which groups have something new to show to an analysis. The timer publishes only those."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from maxset.columns import Int64s
from maxset_topics.batch import Batch

_REFRESH_MS = 86_400_000  # unchanged groups are published again before the results topic forgets them


class Unclosed(NamedTuple):
    """A group's rows among the baskets that are closed for show. They only grow, so size shows change."""

    rows: Int64s
    size: tuple[int, int]  # baskets and items


def unclosed_by_group(baskets: Batch | None, duration_ms: int | None, clock_ms: int) -> dict[str, Unclosed]:
    if not baskets or baskets.groups is None or baskets.times is None:
        return {}
    rows = np.flatnonzero(baskets.times > clock_ms - duration_ms) if duration_ms else np.arange(len(baskets))
    rows = rows[np.argsort(baskets.groups.items[rows], kind="stable")]
    codes, firsts = np.unique(baskets.groups.items[rows], return_index=True)
    items = np.add.reduceat(np.diff(baskets.baskets.starts)[rows], firsts).tolist()
    return {
        baskets.groups.names[code]: Unclosed(own, (len(own), item_count))
        for code, own, item_count in zip(codes.tolist(), np.split(rows, firsts[1:]), items, strict=False)
    }


@dataclass
class DueGroups:
    names: set[str] = field(default_factory=set)
    _sizes: dict[str, tuple[int, int]] = field(default_factory=dict)
    _refresh_ms: int = 0
    _soundness: object = None

    def note_unclosed(self, unclosed: dict[str, Unclosed]) -> None:
        before, self._sizes = self._sizes, {name: own.size for name, own in unclosed.items()}
        self.names.update(name for name, _ in before.items() ^ self._sizes.items())

    def are_all_due(self, now_ms: int, soundness: object) -> bool:
        """When `soundness` changes, every group's snapshot becomes more, or less, complete."""
        if now_ms < self._refresh_ms and soundness == self._soundness:
            return False
        self._refresh_ms, self._soundness = now_ms + _REFRESH_MS, soundness
        return True
