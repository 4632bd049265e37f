"""Which lists a sink must be sent, given what it was sent before."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxset.answers.companions.result import Companions
from maxset.answers.companions.scoring import Figures
from maxset.baskets import Baskets
from maxset.columns import Flags, Int32s, Int64s, ragged, spelling
from maxset.columns.interner import Interner, Strings
from maxset.native.jit import kernel
from maxset.query import QueryError


class Sent(NamedTuple):
    """What a sink holds: for each of `items`, its companions and every figure, as they were last sent."""

    dictionary: Strings
    items: Int32s
    starts: Int64s
    companions: Int32s
    item_figures: Figures  # none if they are not known
    pair_figures: Figures

    @staticmethod
    def of_names(names: Iterable[str]) -> Sent:
        """For a sink that has these keys with unknown values, as after a restart. Each is sent or removed."""
        dictionary = Baskets.labels(names).dictionary
        items = np.arange(len(dictionary.starts) - 1, dtype=np.int32)
        return Sent(dictionary, items, np.zeros(len(items) + 1, np.int64), items[:0], {}, {})

    @property
    def nbytes(self) -> int:
        figures = (*self.item_figures.values(), *self.pair_figures.values())
        arrays: tuple[NDArray[Any], ...] = (
            *self.dictionary,
            self.items,
            self.starts,
            self.companions,
            *figures,
        )
        return sum({id(array): array.nbytes for array in arrays}.values())


class Update(NamedTuple):
    chosen: Int64s  # the items to send, as places in the result, for its `names` and `json_rows`
    left: list[str]  # the items to remove
    sent: Sent  # what the sink holds after that
    is_exact: bool  # whether that equals the result


def update_for(
    result: Companions, sent: Sent | None, margin: float = 0, *, near_ties: bool = False
) -> Update:
    """Choose the items whose list has changed, or has a figure that is off by over `margin` of the one sent.

    With `near_ties` and a margin, a list also stands if each of its companions now scores within the margin
    of the one that belongs in its place. One that has dropped out is looked for among the runners-up.
    """
    if not result.complete:
        raise QueryError(f"a result that was cut short by {result.limit} cannot tell which items have left")
    if isinstance(margin, bool) or not isinstance(margin, Real) or not 0 <= float(margin) < np.inf:
        raise QueryError(f"margin must be a number of 0 or more (0.1 is 10%), not {margin!r}")
    lists = result.lists()
    figures = result.item_figures(lists), result.pair_figures(lists)
    fresh = Sent(result.dictionary, lists.items, lists.starts, lists.companions, *figures)
    sent = sent or Sent.of_names(())
    codes = _codes_in(result.dictionary, sent.dictionary)
    place_of = np.full(len(result.dictionary.starts), -1)  # its spare last entry answers for the code -1
    place_of[lists.items] = np.arange(len(result))
    places = place_of[codes[sent.items]]
    left = sorted(spelling.decode(sent.dictionary, sent.items[places < 0]))
    if [*map(list, figures)] != [list(sent.item_figures), list(sent.pair_figures)]:
        return Update(np.arange(len(result)), left, fresh, True)

    # Only a list that is as long as before can stand. From here on, `held` and `places` are of those alone.
    lengths = np.append(ragged.lengths_of(lists.starts), -1)
    held = np.flatnonzero(lengths[places] == ragged.lengths_of(sent.starts))
    places = places[held]
    lengths = lengths[places]
    (starts, held_pairs), pairs = (
        ragged.spread(sent.starts[held], lengths),
        ragged.spread(lists.starts[places], lengths)[1],
    )
    companions = codes[sent.companions[held_pairs]]
    is_displaced = companions != lists.companions[pairs]
    now, is_wrong = _take(fresh.pair_figures, pairs), is_displaced
    if near_ties and margin:
        deserved = now["score"]
        ranked = result.ranked
        spots = _spots_now(ranked.starts, ranked.companions, places, starts, companions)
        is_wrong = spots < 0
        spots[is_wrong] = ragged.spread(ranked.starts[places], lengths)[1][is_wrong]
        found = ranked.of_pairs(places, starts, spots)
        companions, now = found.companions, result.pair_figures(found)
        is_wrong |= abs(now["score"] - deserved) > margin * abs(deserved)
    was = _take(sent.pair_figures, held_pairs)
    item_was, item_now = _take(sent.item_figures, held), _take(fresh.item_figures, places)

    def any_moved(is_off: Flags, share: float) -> Flags:
        return _moved(item_was, item_now, share) | (ragged.sums(starts, is_off | _moved(was, now, share)) > 0)

    stands = ~any_moved(is_wrong, margin)
    is_exact = not (stands & any_moved(is_displaced, 0)).any()
    kept = stands.repeat(lengths)
    record = fresh._replace(
        item_figures=_with(fresh.item_figures, places[stands], _take(item_was, stands)),
        pair_figures=_with(fresh.pair_figures, pairs[kept], _take(was, kept)),
    )
    record.companions[pairs[kept]] = companions[kept]
    return Update(np.delete(np.arange(len(result)), places[stands]), left, record, is_exact)


def _codes_in(dictionary: Strings, names: Strings) -> Int32s:
    """The code of each name, or -1."""
    known = Interner(len(dictionary.starts), len(dictionary.data))
    known.add(dictionary.spans)
    return known.find(names.spans)


def _take(figures: Figures, chosen: Int64s | Flags) -> Figures:
    return {name: column[chosen] for name, column in figures.items()}


def _with(figures: Figures, places: Int64s, others: Figures) -> Figures:
    """A copy, with the other figures at these places."""
    merged = {name: column.astype(np.result_type(column, others[name])) for name, column in figures.items()}
    for name, column in merged.items():
        column[places] = others[name]
    return merged


def _moved(was: Figures, now: Figures, share: float) -> Flags:
    moved: Flags = np.logical_or.reduce([abs(now[name] - was[name]) > share * abs(was[name]) for name in was])
    return moved


@kernel
def _spots_now(bounds: Int64s, ranked: Int32s, places: Int64s, starts: Int64s, companions: Int32s) -> Int64s:
    """For the companions of the list at each place, where they are in `ranked`, or -1."""
    spots = np.full(len(companions), -1, np.int64)
    for index in range(len(places)):
        for pair in range(starts[index], starts[index + 1]):
            for at in range(bounds[places[index]], bounds[places[index] + 1]):
                if ranked[at] == companions[pair]:
                    spots[pair] = at
                    break
    return spots
