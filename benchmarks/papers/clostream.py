"""CloStream's procedure (Yen, Lee, Wu and Lin, 2009), with lines 9 and 18 mended from the prose."""

from collections import defaultdict
from collections.abc import Iterable


class CloStream:
    def __init__(self) -> None:
        self.itemsets: list[frozenset[str]] = [frozenset()]  # the Closed Table, by cid
        self.counts = [0]
        self.cid_list: defaultdict[str, set[int]] = defaultdict(set)

    def add(self, items: Iterable[str]) -> None:
        basket = frozenset(items)
        if not basket:
            return
        closures = {basket: 0}  # the paper's Temp
        for cid in set().union(*(self.cid_list[item] for item in basket)):
            shared = basket & self.itemsets[cid]
            if shared not in closures or self.counts[cid] > self.counts[closures[shared]]:
                closures[shared] = cid
        for itemset, cid in closures.items():
            if itemset == self.itemsets[cid]:
                self.counts[cid] += 1
            else:
                for item in itemset:
                    self.cid_list[item].add(len(self.itemsets))
                self.itemsets.append(itemset)
                self.counts.append(self.counts[cid] + 1)

    def mine(self) -> dict[frozenset[str], int]:
        """Every closed itemset."""
        return dict(zip(self.itemsets[1:], self.counts[1:], strict=True))
