"""A number for each id of a history, with no Python object for any of them."""

import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Int64s
from maxset.columns.interner import Interner

UNSET = -1


class IdTable:
    """Each id has a place in `values`, which is `UNSET` at first."""

    def __init__(self) -> None:
        self._ids = Interner()
        self.values: Int64s = np.empty(0, np.int64)

    def get(self, ids: Baskets) -> Int64s:
        places = self._ids.find(ids.dictionary.spans).take(ids.items)
        found = np.full(len(places), UNSET)
        found[places >= 0] = self.values[places[places >= 0]]
        return found

    def set(self, ids: Baskets, values: Int64s | int) -> None:
        """Of an id's several values, the last stays."""
        places = self._ids.add(ids.dictionary.spans).take(ids.items)
        if len(self._ids) > len(self.values):
            self.values = np.append(self.values, np.full(self._ids.capacity - len(self.values), UNSET))
        self.values[places] = values

    def ids_at(self, places: Int64s) -> Baskets:
        return Baskets.of_codes(np.arange(len(places) + 1), places.astype(np.int32), self._ids.strings)
