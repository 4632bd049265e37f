"""A batch of baskets in flat arrays."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import ArrayLike, NDArray

from maxset.columns import Int32s, Int64s
from maxset.errors import MaxsetError
lazy from maxset.columns import ragged, spelling
lazy from maxset.columns.interner import Interner, Strings
lazy from maxset.encoding import lists, tokens
lazy from maxset.encoding.lists import Refusal

_COLUMNS = [("int32", 1), ("int32", 1), ("uint8", 1)]


class BasketError(MaxsetError, ValueError):
    """Input that is not a list of baskets."""


class Baskets:
    """An immutable batch with a dictionary of its own, and no Python object for a basket or an item.

    Basket `b` holds the distinct codes `items[starts[b]:starts[b + 1]]`, which index `names`.

    >>> Baskets.encode([["tea", 4011, "tea"], [None, " ", "4011"]]).to_lists()
    [['tea', '4011'], ['4011']]
    """

    def __init__(self, starts: Int64s, items: Int32s, dictionary: Strings) -> None:
        self.starts = starts
        self.items = items
        self.dictionary = dictionary

    @classmethod
    def encode(cls, baskets: Iterable[Iterable[Any]]) -> Self:
        """Items become text. Null, blank and repeated ones are dropped."""
        if not lists.is_collection(baskets):
            raise BasketError(f"expected a list of baskets, not {type(baskets).__name__}")
        batch, refusals = cls.sift(baskets)
        if refusals:
            raise BasketError(f"basket {refusals[0].basket}: {refusals[0].detail}")
        return batch

    @classmethod
    def sift(cls, baskets: Iterable[Any]) -> tuple[Self, list[Refusal]]:
        """Like `encode`, but leaves out the baskets that it cannot take, and says why."""
        return cls._cleaned(lists.encode(baskets))

    @classmethod
    def sift_coded(cls, starts: Int64s, places: Int32s, values: Sequence[Any]) -> tuple[Self, list[Refusal]]:
        """Like `sift`, for baskets whose items are given as places in `values`."""
        return cls._cleaned(lists.encode_coded(starts, places, values))

    @classmethod
    def _cleaned(cls, encoded: lists.Encoded) -> tuple[Self, list[Refusal]]:
        starts, codes, names, refusals = encoded
        batch = cls(*ragged.drop_repeats(starts, codes, len(names.starts) - 1), names)
        if refusals:
            batch = batch.take(np.delete(np.arange(len(batch)), [refusal.basket for refusal in refusals]))
        return batch._without_codes(lists.blank_names(batch.dictionary)), refusals

    @classmethod
    def labels(cls, labels: Iterable[Any]) -> Self:
        """A column of text: each row has exactly one item, even a blank one."""
        if not lists.is_collection(labels):
            raise BasketError(f"expected a list of labels, not {type(labels).__name__}")
        if isinstance(labels, np.ndarray) and labels.ndim != 1:
            raise BasketError("labels must be a flat list")
        if type(labels) is np.ndarray and labels.dtype.kind in "iu":
            return cls(np.arange(len(labels) + 1), *lists.encode_whole(labels))
        column = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
        _, codes, names, refusals = lists.encode_flat(column)
        if refusals or len(codes) != len(column):
            raise BasketError(f"a label must be text of at most {tokens.MAX_ITEM_BYTES:,} bytes")
        return cls(np.arange(len(codes) + 1), codes, names)

    @classmethod
    def of_codes(cls, starts: Int64s, codes: Int32s, names: Strings) -> Self:
        """Baskets over a larger dictionary, of which they keep the names that they use."""
        items, used = ragged.renumber(codes, len(names.starts) - 1)
        return cls(starts, items, Strings(*ragged.take(*names, used)))

    @classmethod
    def concat(cls, batches: Sequence[Self]) -> Self:
        if len(batches) < 2:
            return batches[0] if batches else cls.encode([])
        names = Interner(2 * batches[0].name_count + 1, 2 * len(batches[0].dictionary.data))
        items = [names.add(batch.dictionary.spans).take(batch.items) for batch in batches]
        starts = ragged.join_starts([batch.starts for batch in batches])
        return cls(starts, np.concatenate(items), names.strings)

    @classmethod
    def from_columns(cls, columns: Sequence[NDArray[Any]]) -> Self:
        """The inverse of `columns`. Checks everything that a kernel relies on."""
        if [(str(column.dtype), column.ndim) for column in columns] != _COLUMNS:
            raise BasketError("stored baskets are damaged: they have the wrong columns")
        lengths, codes, text = columns
        try:
            texts = orjson.loads(text.tobytes())
            names = cls.labels(texts)
        except ValueError:
            raise BasketError("stored baskets are damaged: their names are unreadable") from None
        starts = ragged.starts_of(lengths)
        if (
            names.name_count != len(texts)
            or starts[-1] != len(codes)
            or not _within(lengths, len(codes) + 1)
            or not _within(codes, len(texts))
        ):
            raise BasketError("stored baskets are damaged: their columns do not agree")
        return cls(*ragged.drop_repeats(starts, np.array(codes), len(texts)), names.dictionary)

    def columns(self) -> list[NDArray[Any]]:
        """For storage: each basket's length, the codes, and the names as a JSON array."""
        names = np.frombuffer(spelling.json_array(self.dictionary), np.uint8)
        return [ragged.lengths_of(self.starts).astype(np.int32), self.items, names]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __repr__(self) -> str:
        return f"<Baskets: {len(self):,} over {self.name_count:,} items>"

    @cached_property
    def names(self) -> list[str]:
        return spelling.decode(self.dictionary)

    @property
    def name_count(self) -> int:
        return len(self.dictionary.starts) - 1

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.starts, self.items, *self.dictionary))

    def to_lists(self) -> list[list[str]]:
        return ragged.split(self.starts, list(map(self.names.__getitem__, self.items.tolist())))

    def take(self, chosen: ArrayLike | slice) -> Self:
        """The baskets at these indices, under this mask or in this slice."""
        if isinstance(chosen, slice):
            indices = np.arange(*chosen.indices(len(self)))
        elif (indices := np.asarray(chosen)).dtype == np.bool_:
            indices = np.arange(len(self))[indices]
        elif not _within(indices := indices.astype(np.int64, copy=False), len(self)):
            raise IndexError(f"an index is outside the {len(self)} baskets")
        return self.of_codes(*ragged.take(self.starts, self.items, indices), self.dictionary)

    def without(self, names: Iterable[str]) -> Self:
        """The same baskets, less these items."""
        unwanted = set(names)
        if not unwanted:
            return self
        return self._without_codes([code for code, name in enumerate(self.names) if name in unwanted])

    def combine(self, codes: ragged.Indices, count: int) -> Self:
        """`count` baskets: number `c` is the union of the baskets `b` with `codes[b] == c`."""
        if len(codes) != len(self) or not _within(codes, count):
            raise BasketError(f"each basket needs a code from 0 to {count - 1}")
        starts, items = ragged.take(self.starts, self.items, np.argsort(codes, kind="stable"))
        starts = starts.take(ragged.starts_of(np.bincount(codes, minlength=count)))
        return type(self)(*ragged.drop_repeats(starts, items, self.name_count), self.dictionary)

    def _without_codes(self, unwanted: list[int]) -> Self:
        if not unwanted:
            return self
        mapping = np.arange(self.name_count, dtype=np.int32)
        mapping[unwanted] = -1
        kept = ragged.drop_repeats(self.starts.copy(), mapping.take(self.items), self.name_count)
        return self.of_codes(*kept, self.dictionary)


def _within(numbers: NDArray[Any], end: int) -> bool:
    return not len(numbers) or bool(numbers.min() >= 0 and numbers.max() < end)
