"""MFI-TransSW (Li and Lee, 2009): a bit sequence for each item, shifted at each slide, mined by Apriori."""

from collections.abc import Iterable
from itertools import combinations, groupby

Level = dict[tuple[str, ...], int]  # the bit sequence of each frequent itemset of one size


class MfiTransSw:
    def __init__(self, size: int, min_count: int) -> None:
        self.window_mask = (1 << size) - 1
        self.min_count = min_count
        self.sequences: dict[str, int] = {}

    def add(self, basket: Iterable[str]) -> None:
        shifted = ((item, bits << 1 & self.window_mask) for item, bits in self.sequences.items())
        self.sequences = {item: bits for item, bits in shifted if bits}
        for item in basket:
            self.sequences[item] = self.sequences.get(item, 0) | 1

    def mine(self) -> dict[frozenset[str], int]:
        """Every frequent itemset."""
        items = sorted(self.sequences.items())
        level: Level = {(item,): bits for item, bits in items if bits.bit_count() >= self.min_count}
        found: dict[frozenset[str], int] = {}
        while level:
            found |= {frozenset(itemset): bits.bit_count() for itemset, bits in level.items()}
            level = self._next_level(level)
        return found

    def _next_level(self, level: Level) -> Level:
        larger = {}
        for _, siblings in groupby(level, key=lambda itemset: itemset[:-1]):
            for left, right in combinations(siblings, 2):
                candidate = left + right[-1:]
                if all(candidate[:skip] + candidate[skip + 1 :] in level for skip in range(len(left) - 1)):
                    bits = level[left] & level[right]
                    if bits.bit_count() >= self.min_count:
                        larger[candidate] = bits
        return larger
