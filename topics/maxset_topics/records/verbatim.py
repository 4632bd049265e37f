"""The fastest route through JSON, for a shape that reads one list: its text goes to the engine as it is."""

from collections.abc import Sequence
from operator import attrgetter
from typing import cast

import msgspec

from maxset.baskets import Baskets
from maxset_topics.records.decoding import JSON_ERRORS, Decoder
from maxset_topics.records.errors import Unusable
from maxset_topics.records.projection import Unsupported
from maxset_topics.records.shape import Shape

_REST = 16  # batches not tried after one that had to be read again by the general route


class Verbatim:
    """Makes no Python object for an item. It takes a batch whole or not at all, and rejects nothing."""

    def __init__(self, shape: Shape, decoder: Decoder) -> None:
        path, *others = shape.paths
        if others or shape.fields or shape.where or shape.time or shape.group_by or shape.basket_by:
            raise Unsupported
        if decoder.registry or not path.legs or list(map(len, path.legs)) != [1]:
            raise Unsupported
        if not (key := path.legs[0][0]).isidentifier():
            raise Unsupported
        record = msgspec.defstruct("Listed", [("items", msgspec.Raw)], rename={"items": key}, gc=False)
        self._parse = msgspec.json.Decoder(record).decode
        self._decoder = decoder
        self._resting = 0

    def read(self, values: Sequence[bytes | None]) -> Baskets | None:
        if self._resting or not values or not all(values):
            self._resting = max(self._resting - 1, 0)
            return None
        try:
            bodies, _ = self._decoder.open_alike(cast(Sequence[bytes], values))
            baskets = Baskets.of_json(list(map(attrgetter("items"), map(self._parse, bodies))))
        except (Unusable, *JSON_ERRORS):
            baskets = None
        self._resting = _REST if baskets is None else 0
        return baskets
