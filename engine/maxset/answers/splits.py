"""Finds the ways to split itemsets in two so that one side predicts the other."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from maxset.answers.counting import count_sets
from maxset.answers.mining import Mined
from maxset.baskets import Baskets
from maxset.budget import Budget
from maxset.columns import Int32s, Int64s, Rows, ragged
from maxset.columns.interner import Interner, Strings
from maxset.native.jit import kernel

MAX_SIZE = 62  # a split is a bit mask
_BATCH = 1 << 14  # splits that are extended at a time
_BATCH_ITEMS = 1 << 21  # in all their extensions


class Splits(NamedTuple):
    """Bit `b` of a mask puts item `b` of the itemset in the consequent.

    Each ratio is one division of two whole numbers. That rounds as the threshold's own decimal does,
    so a rule that is exactly on a threshold compares equal to it.
    """

    itemset: Int64s
    mask: Int64s
    count: Int64s  # type: ignore[assignment]
    antecedent_count: Int64s
    consequent_count: Int64s

    @classmethod
    def none(cls) -> Self:
        return cls(*np.empty((len(cls._fields), 0), np.int64))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: NDArray[Any]) -> Self:
        return type(self)(*(column[chosen] for column in self))

    def confidence(self) -> NDArray[np.float64]:
        return self.count / self.antecedent_count

    def lift(self, baskets: int) -> NDArray[np.float64]:
        # As floats, since products of weighted counts can pass 64 bits.
        return (
            self.count * float(baskets) / (self.antecedent_count * self.consequent_count.astype(np.float64))
        )


def sides(itemsets: Baskets, splits: Splits) -> tuple[Baskets, Baskets]:
    """The antecedents and the consequents."""
    antecedents, consequents = (
        Baskets(*_pick(itemsets.starts, itemsets.items, splits.itemset, mask), itemsets.dictionary)
        for mask in (~splits.mask, splits.mask)
    )
    return antecedents, consequents


class Splitter:
    """Looks a side's count up among the itemsets given, or failing that counts it in the window."""

    def __init__(self, mined: Mined, budget: Budget) -> None:
        itemsets, counts = mined.ordered
        self._contents = mined.contents
        self._budget = budget
        self._itemsets = itemsets
        self._sizes = ragged.lengths_of(itemsets.starts)
        self._code_type = np.min_scalar_type(itemsets.name_count)  # short keys hash in one step
        self._known = Interner(len(counts) + 64, itemsets.items.nbytes + 1024)
        self._number(itemsets.starts, itemsets.items)
        self._counts = counts
        self.longest = int(self._sizes.max(initial=0))
        self._batch = min(_BATCH, _BATCH_ITEMS // min(self.longest + 1, MAX_SIZE) ** 2)
        self._own_bytes = self._known.nbytes
        self.tried = 0
        self.min_lift = 0.0  # may be raised between batches
        self.last_tying = len(counts)  # no later itemset is of use unless it can lift more than that

    @property
    def counted(self) -> int:
        """The sides that had to be counted in the window."""
        return len(self._known) - len(self._sizes)

    @property
    def counted_bytes(self) -> int:
        return self._known.nbytes - self._own_bytes

    def confident(
        self, min_confidence: float, min_size: int, consequent: tuple[str, ...]
    ) -> Iterator[Splits]:
        """The splits that reach both limits, a batch at a time. Every itemset must hold `consequent`.

        Moving an item to the consequent never lowers the antecedent's count, which caps both confidence
        and lift, so only splits with hope are extended. The rarest itemsets can lift most, and go first.
        """
        chosen = np.flatnonzero(
            (self._sizes >= max(min_size, len(consequent) + 1)) & (self._sizes <= MAX_SIZE)
        )
        # Batches are taken from the end. Of equally rare itemsets, the first in order wins a tie.
        chosen = chosen[np.lexsort((chosen, self._counts[chosen]))[::-1]]
        pending = self._batches(chosen, self._masks_of(consequent)[chosen])
        baskets = self._contents.weight
        while pending:
            itemsets, masks = pending.pop()
            most_lift = baskets / self._counts.take(itemsets)
            hopeful = np.where(
                itemsets > self.last_tying, most_lift > self.min_lift, most_lift >= self.min_lift
            )
            itemsets, masks = itemsets[hopeful], masks[hopeful]
            if not consequent:
                itemsets, masks = _extend(self._sizes, itemsets, masks)
            self.tried += len(masks)
            counts, antecedent_counts = self._counts.take(itemsets), self._side_counts(itemsets, ~masks)
            hopeful = baskets / antecedent_counts >= self.min_lift
            kept = np.flatnonzero(hopeful & (counts / antecedent_counts >= min_confidence))
            itemsets, masks = itemsets.take(kept), masks.take(kept)
            consequent_counts = self._side_counts(itemsets, masks)
            splits = Splits(
                itemsets, masks, counts.take(kept), antecedent_counts.take(kept), consequent_counts
            )
            yield splits.take(splits.lift(baskets) >= self.min_lift) if self.min_lift else splits
            if not consequent:
                pending += self._batches(itemsets, masks)

    def _masks_of(self, names: tuple[str, ...]) -> Int64s:
        starts, codes = self._itemsets.starts, self._itemsets.items
        masks = np.zeros(len(self._sizes), np.int64)
        for name in names if len(masks) else ():
            masks |= 1 << (np.flatnonzero(codes == self._itemsets.names.index(name)) - starts[:-1])
        return masks

    def _side_counts(self, itemsets: Int64s, masks: Int64s) -> Int64s:
        numbers = self._number(*_pick(self._itemsets.starts, self._itemsets.items, itemsets, masks))
        if len(self._known) > len(self._counts):
            known = self._known.strings
            starts = known.starts[len(self._counts) :] // self._code_type.itemsize
            codes = known.data.view(self._code_type)[starts[0] :]
            ids = self._contents.table.ids(self._itemsets.dictionary).take(codes)
            counts = count_sets(self._rows, starts - starts[0], ids, self._budget)
            self._counts = np.concatenate([self._counts, counts])
        return self._counts.take(numbers)

    def _number(self, starts: Int64s, codes: Int32s) -> Int32s:
        keys = Strings(starts * self._code_type.itemsize, codes.astype(self._code_type).view(np.uint8))
        return self._known.add(keys.spans)

    @cached_property
    def _rows(self) -> Rows:
        return self._contents.rows()

    def _batches(self, itemsets: Int64s, masks: Int64s) -> list[tuple[Int64s, Int64s]]:
        parts = (slice(first, first + self._batch) for first in range(0, len(masks), self._batch))
        return [(itemsets[part], masks[part]) for part in parts]


@kernel
def _extend(sizes: Int64s, itemsets: Int64s, masks: Int64s) -> tuple[Int64s, Int64s]:
    """Each mask with one more bit above its highest, unless that leaves no antecedent."""
    room = 0
    for itemset in itemsets:
        room += sizes[itemset]
    owners, extended = np.empty(room, np.int64), np.empty(room, np.int64)
    count = 0
    for index in range(len(masks)):
        size, mask = sizes[itemsets[index]], masks[index]
        for place in range(size):
            owners[count], extended[count] = itemsets[index], mask | 1 << place
            # Plainly: keep it if the new bit is the highest, and some bit is still clear.
            count += 1 << place > mask and extended[count] != (1 << size) - 1
    return owners[:count], extended[:count]


@kernel
def _pick(starts: Int64s, codes: Int32s, itemsets: Int64s, masks: Int64s) -> tuple[Int64s, Int32s]:
    """The items of each itemset that its mask chooses."""
    room = 0
    for itemset in itemsets:
        room += starts[itemset + 1] - starts[itemset]
    picked_starts, picked = np.zeros(len(masks) + 1, np.int64), np.empty(room, np.int32)
    count = 0
    for index in range(len(masks)):
        first = starts[itemsets[index]]
        for place in range(starts[itemsets[index] + 1] - first):
            picked[count] = codes[first + place]
            count += masks[index] >> place & 1  # Plainly: keep the item if its bit is set.
        picked_starts[index + 1] = count
    return picked_starts, picked[:count]
