"""Moment (Chi, Wang, Yu and Muntz, 2004): a closed enumeration tree, updated at each slide.

A node is a leaf while it is infrequent, or while an earlier closed set has the same baskets. Any other
node has a child for each frequent sibling to its right. New nodes are counted on each item's set of basket
numbers, where the authors use an FP-tree.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

Signature = tuple[int, int]  # a count, and the sum of the numbers of the baskets counted


class Slide(NamedTuple):
    basket: frozenset[str]
    number: int
    step: int  # 1 as the basket enters, -1 as it leaves


@dataclass(slots=True)
class Node:
    itemset: tuple[str, ...]
    count: int
    number_sum: int
    children: dict[str, Node] | None = None
    filed_under: Signature | None = None  # set while the node is closed


class Moment:
    def __init__(self, size: int, min_count: int) -> None:
        self.size = size
        self.min_count = min_count
        self.window: deque[tuple[int, frozenset[str]]] = deque()
        self.holders: defaultdict[str, set[int]] = defaultdict(set)
        self.top: dict[str, Node] = {}
        self.closed: dict[Signature, set[tuple[str, ...]]] = {}

    def add(self, items: Iterable[str]) -> None:
        number = self.window[-1][0] + 1 if self.window else 1
        if len(self.window) == self.size:
            oldest_number, oldest = self.window.popleft()
            for item in oldest:
                self.holders[item].remove(oldest_number)
            self._update(Slide(oldest, oldest_number, -1))
        basket = frozenset(items)
        self.window.append((number, basket))
        for item in basket:
            self.holders[item].add(number)
            self.top.setdefault(item, Node((item,), 0, 0))
        self._update(Slide(basket, number, 1))

    def mine(self) -> dict[frozenset[str], int]:
        """The closed frequent itemsets."""
        return {frozenset(itemset): count for (count, _), filed in self.closed.items() for itemset in filed}

    def _update(self, slide: Slide) -> None:
        self._revisit(self.top, _recount(self.top, slide, self.min_count), slide)

    def _revisit(self, siblings: dict[str, Node], crossed: list[str], slide: Slide) -> None:
        """Bring recounted siblings up to date, left to right. `crossed` have just passed the threshold."""
        for item in sorted(siblings if crossed else slide.basket & siblings.keys()):
            node, touched = siblings[item], item in slide.basket
            if touched and not self._is_promising(node):
                self._prune(node)
            elif node.children is not None:
                crossed_below = _recount(node.children, slide, self.min_count) if touched else []
                for other in (other for other in crossed if other > item):
                    if slide.step < 0:
                        self._prune(node.children.pop(other))
                    else:
                        child = node.children[other] = self._counted((*node.itemset, other))
                        crossed_below += [other] * (child.count >= self.min_count)
                if touched:
                    self._revisit(node.children, crossed_below, slide)
                    self._file(node)
            elif touched:
                self._explore(node, siblings)

    def _explore(self, node: Node, siblings: dict[str, Node]) -> None:
        node.children = {
            item: self._counted((*node.itemset, item))
            for item, sibling in siblings.items()
            if item > node.itemset[-1] and sibling.count >= self.min_count
        }
        for _, child in sorted(node.children.items()):
            if self._is_promising(child):
                self._explore(child, node.children)
        self._file(node)

    def _counted(self, itemset: tuple[str, ...]) -> Node:
        numbers = set.intersection(*(self.holders[item] for item in itemset))
        return Node(itemset, len(numbers), sum(numbers))

    def _is_promising(self, node: Node) -> bool:
        return node.count >= self.min_count and not any(
            closed < node.itemset and set(closed) > set(node.itemset)
            for closed in self.closed.get((node.count, node.number_sum), ())
        )

    def _file(self, node: Node) -> None:
        assert node.children is not None
        self._unfile(node)
        if all(child.count < node.count for child in node.children.values()):
            node.filed_under = (node.count, node.number_sum)
            self.closed.setdefault(node.filed_under, set()).add(node.itemset)

    def _unfile(self, node: Node) -> None:
        if node.filed_under is not None:
            self.closed[node.filed_under].remove(node.itemset)
            if not self.closed[node.filed_under]:
                del self.closed[node.filed_under]
            node.filed_under = None

    def _prune(self, node: Node) -> None:
        self._unfile(node)
        for child in (node.children or {}).values():
            self._prune(child)
        node.children = None


def _recount(siblings: dict[str, Node], slide: Slide, min_count: int) -> list[str]:
    """Count the basket in or out, and return the siblings that it takes across the threshold."""
    crossed = []
    for item in slide.basket & siblings.keys():
        node = siblings[item]
        node.count += slide.step
        node.number_sum += slide.step * slide.number
        if node.count == (min_count if slide.step > 0 else min_count - 1):
            crossed.append(item)
    return crossed
