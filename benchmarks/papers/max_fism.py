"""Max-FISM's Algorithms 1 and 2 (Farzanyar, Kangavari and Cercone, 2012).

An itemset is the paper's "decimal form": an integer with one bit for each item. Two slips in the
pseudo-code are mended from the prose. The two lists are consulted before every subset, not only before a
leaf, and a node that lies on several branches is counted once.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator


class MaxFism:
    def __init__(self, size: int, min_count: int) -> None:
        self.size = size
        self.min_count = min_count
        self.bits: dict[str, int] = {}
        self.window: deque[int] = deque()
        self.max_set: Counter[int] = Counter()
        self.maximal: dict[int, int] = {}  # the MFI list
        self.infrequent: list[int] = []  # the MIFI list

    def add(self, basket: Iterable[str]) -> None:
        if len(self.window) == self.size:
            oldest = self.window.popleft()
            self.max_set[oldest] -= 1
            if not self.max_set[oldest]:
                del self.max_set[oldest]
        itemset = sum(self.bits.setdefault(item, 1 << len(self.bits)) for item in set(basket))
        self.window.append(itemset)
        self.max_set[itemset] += 1

    def mine(self) -> dict[frozenset[str], int]:
        """The maximal frequent itemsets, found by walking down from each whole basket."""
        self.maximal, self.infrequent = {}, []
        nodes = sorted(self.max_set.items(), reverse=True)
        for itemset, _ in nodes:
            self._investigate(itemset, nodes, set())
        return {self.spell(itemset): count for itemset, count in self.maximal.items()}

    def spell(self, itemset: int) -> frozenset[str]:
        return frozenset(item for item, bit in self.bits.items() if itemset & bit)

    def _investigate(self, itemset: int, nodes: list[tuple[int, int]], seen: set[int]) -> None:
        if not itemset or itemset in seen or any(itemset & known == itemset for known in self.maximal):
            return
        seen.add(itemset)
        inside = [known for known in self.infrequent if itemset & known == known]
        culprit = min(inside, key=int.bit_count, default=None)
        if culprit is None:
            count = _count(itemset, nodes)
            if count >= self.min_count:
                self.maximal = {known: own for known, own in self.maximal.items() if known & itemset != known}
                self.maximal[itemset] = count
                return
            self.infrequent = [known for known in self.infrequent if known & itemset != itemset] + [itemset]
            culprit = itemset
        for bit in _single_bits(culprit):
            self._investigate(itemset ^ bit, nodes, seen)


def _count(itemset: int, nodes: list[tuple[int, int]]) -> int:
    """Supersets have higher numbers, so only the nodes to the left are read."""
    count = 0
    for node, own_count in nodes:
        if node < itemset:
            break
        if node & itemset == itemset:
            count += own_count
    return count


def _single_bits(itemset: int) -> Iterator[int]:
    while itemset:
        yield itemset & -itemset
        itemset &= itemset - 1
