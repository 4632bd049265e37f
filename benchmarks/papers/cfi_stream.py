"""CFI-Stream's addition (Jiang and Gruenwald, 2006), as the CloStream paper describes it.

Each subset of a new basket is looked up in a hash table. If it is not closed yet, a lexicographic tree of
the closed sets is searched for its supersets.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations

Itemset = tuple[str, ...]
Tree = dict[str, "Tree"]


class CfiStream:
    def __init__(self) -> None:
        self.counts: dict[Itemset, int] = {}
        self.tree: Tree = {}

    def add(self, items: Iterable[str]) -> None:
        basket = tuple(sorted(set(items)))
        subsets = (subset for size in range(len(basket)) for subset in combinations(basket, size + 1))
        old_counts = {subset: self._count_if_closed(subset, basket) for subset in subsets}
        for subset, count in old_counts.items():
            if count is not None:
                self.put(subset, count + 1)

    def put(self, itemset: Itemset, count: int) -> None:
        self.counts[itemset] = count
        node = self.tree
        for item in itemset:
            node = node.setdefault(item, {})

    def mine(self) -> dict[frozenset[str], int]:
        """Every closed itemset."""
        return {frozenset(itemset): count for itemset, count in self.counts.items()}

    def _count_if_closed(self, subset: Itemset, basket: Itemset) -> int | None:
        """The subset's count before the basket, if it is closed after it."""
        if subset in self.counts:
            return self.counts[subset]
        closure = max(self._supersets(self.tree, (), subset), key=self.counts.__getitem__, default=None)
        if closure is None:
            return 0 if subset == basket else None
        return self.counts[closure] if set(closure) & set(basket) == set(subset) else None

    def _supersets(self, node: Tree, path: Itemset, missing: Itemset) -> Iterator[Itemset]:
        if not missing and path in self.counts:
            yield path
        for item, child in node.items():
            if not missing or item < missing[0]:
                yield from self._supersets(child, (*path, item), missing)
            elif item == missing[0]:
                yield from self._supersets(child, (*path, item), missing[1:])
