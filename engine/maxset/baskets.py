"""A batch of baskets in flat arrays."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import ArrayLike, NDArray

from maxset.columns import Int32s, Int64s, amounts
from maxset.errors import BasketError as BasketError
lazy from maxset.columns import ragged, spelling
lazy from maxset.columns.interner import Interner, Strings
lazy from maxset.encoding import layouts, lists, tokens, valued
lazy from maxset.encoding.frames import ArrowSource
lazy from maxset.encoding.lists import Refusal

_COLUMNS = [("int32", 1), ("int32", 1), ("uint8", 1)]
_VALUED_COLUMNS = [*_COLUMNS, ("int64", 1)]


class Baskets:
    """An immutable batch with a dictionary of its own, and no Python object for a basket or an item.

    Basket `b` holds the distinct codes `items[starts[b]:starts[b + 1]]`, which index `names`.
    If there are `values`, they lie beside `items` and say what each is worth, in millionths.

    >>> Baskets.encode([["tea", 4011, "tea"], [None, " ", "4011"]]).to_lists()
    [['tea', '4011'], ['4011']]
    """

    def __init__(
        self, starts: Int64s, items: Int32s, dictionary: Strings, values: Int64s | None = None
    ) -> None:
        self.starts = starts
        self.items = items
        self.dictionary = dictionary
        self.values = values

    @classmethod
    def encode(
        cls, baskets: Iterable[Iterable[Any]] | ArrowSource, values: Iterable[Iterable[Any]] | None = None
    ) -> Self:
        """Items become text. Null, blank and repeated ones are dropped, and the values of repeats add up."""
        return cls._whole(
            *(cls.sift(baskets) if values is None else cls.sift_coded(*valued.flattened(baskets, values)))
        )

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        items: layouts.Names = None,
        basket_by: layouts.Names = None,
        ignore: layouts.Names = None,
        one_hot: bool = False,
        quantities: bool = False,
    ) -> Self:
        """The baskets in a pandas, Polars or Arrow frame: one for each row, or for each id in `basket_by`.

        `items` names the columns whose cells are items, or lists of them. With `one_hot`, each column
        that is not in `ignore` is an item, which the rows with true or 1 hold. With `quantities`, any
        number above 0 will do.
        """
        encoded = layouts.encode_frame(frame, items, basket_by, ignore, one_hot, quantities)
        return cls._whole(*cls._cleaned(encoded))

    @classmethod
    def _whole(cls, batch: Self, refusals: list[Refusal]) -> Self:
        if refusals:
            raise BasketError(f"basket {refusals[0].basket}: {refusals[0].detail}")
        return batch

    @classmethod
    def sift(cls, baskets: Iterable[Any] | ArrowSource) -> tuple[Self, list[Refusal]]:
        """Like `encode`, but leaves out the baskets that it cannot take, and says why."""
        return cls._cleaned(layouts.encode(baskets))

    @classmethod
    def sift_coded(
        cls, starts: Int64s, places: Int32s, items: Sequence[Any], values: Int64s | None = None
    ) -> tuple[Self, list[Refusal]]:
        """Like `sift`, for baskets that are given as places in `items`, perhaps with a value beside each."""
        return cls._cleaned(lists.encode_coded(starts, places, items), values)

    @classmethod
    def _cleaned(cls, encoded: lists.Encoded, values: Int64s | None = None) -> tuple[Self, list[Refusal]]:
        starts, codes, names, refusals = encoded
        batch = cls.of_repeats(starts, codes, names, values)
        if refusals:
            batch = batch.take(np.delete(np.arange(len(batch)), [refusal.basket for refusal in refusals]))
        return batch._without_codes(lists.blank_names(batch.dictionary)), refusals

    @classmethod
    def labels(cls, labels: Iterable[Any]) -> Self:
        """A column of text: each row has exactly one item, even a blank one."""
        labels = layouts.as_rows(labels, "labels")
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
    def of_repeats(cls, starts: Int64s, codes: Int32s, names: Strings, values: Int64s | None) -> Self:
        """Keeps the first of each code in a basket, and no negative one. May overwrite its arguments."""
        count = len(names.starts) - 1
        if values is None:
            return cls(*ragged.drop_repeats(starts, codes, count), names)
        kept_starts, kept = ragged.drop_repeats(starts.copy(), codes.copy(), count)
        if len(kept) < len(codes):
            keys, kept_keys = _keys(starts, codes, count)[codes >= 0], _keys(kept_starts, kept, count)
            order = kept_keys.argsort()
            places = order.take(kept_keys.take(order).searchsorted(keys))
            values = amounts.sums_by(places, values[codes >= 0], len(kept))
        return cls(kept_starts, kept, names, values)

    @classmethod
    def of_codes(cls, starts: Int64s, codes: Int32s, names: Strings, values: Int64s | None = None) -> Self:
        """Baskets over a larger dictionary, of which they keep the names that they use."""
        items, used = ragged.renumber(codes, len(names.starts) - 1)
        return cls(starts, items, Strings(*ragged.take(*names, used)), values)

    @classmethod
    def concat(cls, batches: Sequence[Self]) -> Self:
        if len(batches) < 2:
            return batches[0] if batches else cls.encode([])
        names = Interner(2 * batches[0].name_count + 1, 2 * len(batches[0].dictionary.data))
        items = [names.add(batch.dictionary.spans).take(batch.items) for batch in batches]
        starts = ragged.join_starts([batch.starts for batch in batches])
        values = None
        if any(batch.values is not None for batch in batches):
            values = np.concatenate(
                [
                    np.zeros(len(each.items), np.int64) if each.values is None else each.values
                    for each in batches
                ]
            )
        return cls(starts, np.concatenate(items), names.strings, values)

    @classmethod
    def from_columns(cls, columns: Sequence[NDArray[Any]]) -> Self:
        """The inverse of `columns`. Checks everything that a kernel relies on."""
        if [(str(column.dtype), column.ndim) for column in columns] not in (_COLUMNS, _VALUED_COLUMNS):
            raise BasketError("stored baskets are damaged: they have the wrong columns")
        lengths, codes, text = columns[:3]
        values = np.array(columns[3]) if len(columns) > len(_COLUMNS) else None
        try:
            texts = orjson.loads(text.tobytes())
            names = cls.labels(texts)
        except ValueError:
            raise BasketError("stored baskets are damaged: their names are unreadable") from None
        starts = ragged.starts_of(lengths)
        if (
            names.name_count != len(texts)
            or starts[-1] != len(codes)
            or (values is not None and len(values) != len(codes))
            or not _within(lengths, len(codes) + 1)
            or not _within(codes, len(texts))
        ):
            raise BasketError("stored baskets are damaged: their columns do not agree")
        return cls.of_repeats(starts, np.array(codes), names.dictionary, values)

    def columns(self) -> list[NDArray[Any]]:
        """For storage: each basket's length, the codes, the names as a JSON array, and any values."""
        names = np.frombuffer(spelling.json_array(self.dictionary), np.uint8)
        values = [] if self.values is None else [self.values]
        return [ragged.lengths_of(self.starts).astype(np.int32), self.items, names, *values]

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
        arrays = (self.starts, self.items, *self.dictionary)
        return sum(array.nbytes for array in arrays) + (0 if self.values is None else self.values.nbytes)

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
        return self.of_codes(
            *ragged.take(self.starts, self.items, indices), self.dictionary, self._values_of(indices)
        )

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
        order = np.argsort(codes, kind="stable")
        starts, items = ragged.take(self.starts, self.items, order)
        starts = starts.take(ragged.starts_of(np.bincount(codes, minlength=count)))
        return self.of_repeats(starts, items, self.dictionary, self._values_of(order))

    def _values_of(self, baskets: ragged.Indices) -> Int64s | None:
        return None if self.values is None else ragged.take(self.starts, self.values, baskets)[1]

    def _without_codes(self, unwanted: list[int]) -> Self:
        if not unwanted:
            return self
        mapping = np.arange(self.name_count, dtype=np.int32)
        mapping[unwanted] = -1
        kept = self.of_repeats(self.starts.copy(), mapping.take(self.items), self.dictionary, self.values)
        return self.of_codes(kept.starts, kept.items, self.dictionary, kept.values)


def _keys(starts: Int64s, codes: Int32s, code_count: int) -> Int64s:
    """A number for each item that tells both its basket and its code."""
    return (np.arange(len(starts) - 1) * code_count).repeat(ragged.lengths_of(starts)) + codes


def _within(numbers: NDArray[Any], end: int) -> bool:
    return not len(numbers) or bool(numbers.min() >= 0 and numbers.max() < end)
