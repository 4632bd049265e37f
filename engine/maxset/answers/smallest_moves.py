"""Traces the moves of many itemsets to the few small sets that explain them.

A subset explains a set's move if the set's share of that subset's baskets did not move as well. So each set
is built up from nothing, by the item whose share moved most, until the rest of it has nothing to add.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

from maxset.query import Query

type Items = frozenset[str]
type Share = tuple[float, float]  # a count, and the baskets that it is among
type Move = tuple[Items, bool]  # a set, and whether it went up

_NEARLY_ALL = 0.75
_LARGEST = 6  # items in a subset that is tried; the cost goes with this times the items of the moved sets


def evidence(one: Share, other: Share) -> float:
    """The log-likelihood ratio of two proportions against one."""
    pooled = _log_likelihood(one[0] + other[0], one[1] + other[1])
    return _log_likelihood(*one) + _log_likelihood(*other) - pooled


def _log_likelihood(count: float, baskets: float) -> float:
    return sum(part * math.log(part / baskets) for part in (count, baskets - count) if part > 0)


class Tracer:
    def __init__(
        self,
        count: Callable[[list[Items]], Iterable[tuple[int, int]]],
        differ: Callable[[Share, Share], bool],
        query: Query,
    ) -> None:
        """`count` gives the count of each set before and now."""
        self.counts: dict[Items, tuple[int, int]] = {}
        self._count = count
        self._differ = differ
        self._query = query
        self._root: Items = frozenset(query.containing)

    def smallest(self, moves: set[Move]) -> set[Move]:
        """The sets to report in place of these. One that no subset explains stands for itself."""
        self._load([frozenset(), self._root, *(items for items, _ in moves)])
        if not all(self.counts[frozenset()]):
            return moves
        found, unexplained = self._grow(moves)
        return self._with_companions(self._shrink(found) | unexplained, moves)

    def _grow(self, moves: set[Move]) -> tuple[set[Move], set[Move]]:
        """The subsets that moved on the way to each set, and the sets that those do not explain."""
        found, traced, parts = set[Move](), set[Move](), dict.fromkeys(moves, self._root)
        for _ in range(_LARGEST):
            self._load(part | {item} for (items, _), part in parts.items() for item in items - part)
            self._load(frozenset([item]) for items, _ in parts for item in items)
            for move, part in list(parts.items()):
                items, is_up = move
                if part != items:
                    wider = [part | {item} for item in sorted(items - part)]
                    part = parts[move] = self._strongest(wider, part, is_up)
                if part == items and move not in traced:
                    continue
                is_due = (part, is_up) in moves or self._moved(part, frozenset(), is_up)
                if is_due and len(part) >= self._query.min_size:
                    found.add((part, is_up))
                    traced.add(move)
                if move in traced and not self._moved(items, part, is_up):
                    del parts[move]
        return found, set(parts)

    def _shrink(self, moves: set[Move]) -> set[Move]:
        """Drop from each set any item whose share of the rest did not move more than its share of all."""
        done = set()
        while moves:
            self._load(items - {item} for items, _ in moves for item in items)
            smaller = set()
            for items, is_up in moves:
                parents = [items - {item} for item in sorted(items - self._root)]
                parents = [each for each in parents if len(each) >= self._query.min_size]
                parents = [each for each in parents if not self._moved(items, each, is_up)]
                parents = [each for each in parents if self._moved(each, frozenset(), is_up)]
                if parents:
                    smaller.add((self._strongest(parents, frozenset(), is_up), is_up))
                else:
                    done.add((items, is_up))
            moves = smaller - done
        return done

    def _with_companions(self, smallest: set[Move], moves: set[Move]) -> set[Move]:
        """Items that come together are one change. They are sought in the sets that moved."""
        holders = defaultdict(set)
        for move in moves:
            for item in move[0]:
                holders[item].add(move)
        above = {
            move: set.intersection(*sorted((holders[item] for item in move[0]), key=len)) for move in smallest
        }
        smallest = {self._habit(move, supersets) for move, supersets in above.items()}
        others = {
            move: frozenset[str]().union(*(items for items, _ in above.get(move, ()))) - move[0]
            for move in smallest
        }
        self._load(items | {item} for (items, _), some in others.items() for item in some)
        self._load(frozenset([item]) for some in others.values() for item in some)
        closed = set()
        for (items, is_up), some in others.items():
            # An item that is in every basket comes with anything, and says nothing.
            telling = (item for item in some if self.counts[frozenset([item])] != self.counts[frozenset()])
            whole = items | {item for item in telling if self.counts[items | {item}] == self.counts[items]}
            self.counts[whole] = self.counts[items]
            closed.add((whole if len(whole) <= (self._query.max_size or len(whole)) else items, is_up))
        return closed

    def _habit(self, move: Move, supersets: set[Move]) -> Move:
        """A combination gives way to the longest superset that has nearly all of its move."""
        (items, is_up), (old_all, new_all) = move, self.counts[frozenset()]

        def change(items: Items) -> float:
            old, new = self.counts[items]
            return (new / new_all - old / old_all) * (1 if is_up else -1)

        least = _NEARLY_ALL * change(items)
        habits = [
            each for each, way in supersets if way == is_up and len(items) > 1 and change(each) >= least > 0
        ]
        return max([items, *habits], key=lambda each: (len(each), change(each), sorted(each))), is_up

    def _shares(self, items: Items, part: Items, is_up: bool) -> tuple[Share, Share] | None:
        """The set's share of the part's baskets before and now, if it moved that way."""
        (old, new), (old_part, new_part) = self.counts[items], self.counts[part]
        expected: float = old
        if part and len(items - part) == 1:  # an item that moved everywhere moves here too
            (old_item, new_item), (old_all, new_all) = self.counts[items - part], self.counts[frozenset()]
            factor = new_item * old_all / (old_item * new_all) if old_item else 1
            expected = min(old * (max if is_up else min)(factor, 1), old_part)
        change = new * old_part - expected * new_part
        return ((expected, old_part), (new, new_part)) if change and (change > 0) == is_up else None

    def _moved(self, items: Items, part: Items, is_up: bool) -> bool:
        shares = self._shares(items, part, is_up)
        return shares is not None and self._differ(*shares)

    def _strongest(self, itemsets: list[Items], part: Items, is_up: bool) -> Items:
        shares = [self._shares(items, part, is_up) for items in itemsets]
        strengths = [evidence(*each) if each else 0 for each in shares]
        return itemsets[strengths.index(max(strengths))]

    def _load(self, itemsets: Iterable[Items]) -> None:
        new = list({items for items in itemsets if items not in self.counts})
        self.counts |= zip(new, self._count(new), strict=True)
