"""What each record does to the row of a table that it is a version of."""

import numpy as np
from numpy.typing import NDArray

from maxset.baskets import Baskets
from maxset.columns import Bytes, Int64s
from maxset_topics.batch import Effect
from maxset_topics.records.errors import Rejection, Unusable
from maxset_topics.records.labels import Labels, read_labels
from maxset_topics.records.record_columns import RecordColumns
from maxset_topics.records.shape import Shape

_REASON = "bad_row_id"
_CURE = "set the table's REPLICA IDENTITY to FULL"


class Revisions:
    """The latest version of a row wins even if it is filtered or rejected: it then takes the row out.

    It is made once the filters have run, and settles the rows for which no items need be read.
    """

    def __init__(self, shape: Shape, batch: RecordColumns) -> None:
        self._shape, self._batch = shape, batch
        self._parts = {path: batch.row_ids.get(path) or batch.columns[path] for path in shape.row_id_paths}
        judged = RecordColumns(batch.size)
        self._ids = read_labels(judged, self._parts, _REASON)
        self._counts = judged.open  # the records that have an effect
        self._counts[batch.skipped] = self._counts[batch.truncates] = False
        self._reject_nameless(judged.rejected)
        self._refuse_unavailable()
        self.keeping_items = self._keep_items()

    def outcome(self) -> tuple[Int64s, Baskets, Bytes]:
        """Once every record is judged: those that have an effect, in order, their ids, and the effects."""
        batch, (codes, texts) = self._batch, self._ids
        effects = np.where(batch.open, Effect.PUT, Effect.REMOVE).astype(np.uint8)
        effects[batch.open & self.keeping_items] = Effect.PUT_KEEPING_ITEMS
        truncates = self._truncates()
        effects[truncates], self._counts[truncates], codes = Effect.TRUNCATE, True, codes.copy()
        codes[truncates], texts = len(texts), [*texts, ""]
        rows = np.flatnonzero(self._counts)
        codes, effects = codes.take(rows), effects.take(rows)
        if renamed := self._renamed():
            places = rows.searchsorted(list(renamed))
            rows, effects = np.insert(rows, places, list(renamed)), np.insert(effects, places, Effect.REMOVE)
            codes = np.insert(codes, places, len(texts) + np.arange(len(renamed)))
            texts += renamed.values()
        return rows, Labels(codes, texts).take(np.arange(len(rows))), effects

    def _reject_nameless(self, faults: list[Rejection]) -> None:
        batch, removals = self._batch, set(self._batch.tombstones.tolist() if faults else ())
        wanted = " and ".join(self._shape.row_id_paths)
        detail = f"the record deletes a row, but neither its key nor an old row tells its {wanted}"
        if wanted == "@key":
            detail = "the record deletes a row, but has no key to tell which"
        batch.rejected += [Rejection(row, _REASON, detail) for row, *_ in faults if row in removals]
        advice = "; if rows have no key, give --upsert-by" if not self._shape.upsert_by else ""
        batch.reject({row: Unusable(reason, detail + advice) for row, reason, detail in faults})

    def _refuse_unavailable(self) -> None:
        """Without a value that decides where the row belongs, it is best left as it was."""
        batch, shape = self._batch, self._shape
        deciding = [condition.path.text for condition in shape.conditions]
        for path in (*shape.row_id_paths, *deciding, shape.group_by, *shape.id_paths, shape.time):
            if path in batch.unavailable:
                unknown = batch.unavailable[path] & (batch.open | (path in shape.row_id_paths))
                self._counts &= ~unknown
                detail = f"the update does not carry {path}, so the row stays as it was: {_CURE}"
                batch.reject_all(unknown, Unusable("unavailable_value", detail))

    def _keep_items(self) -> NDArray[np.bool_]:
        """A window does not know which path an item came from, so it keeps all of a row's items or none."""
        batch, nowhere = self._batch, np.zeros(self._batch.size, np.bool_)
        masks = {path: batch.unavailable.get(path, nowhere) for path in self._shape.item_sources}
        kept, wholly = np.any([*masks.values()], axis=0), np.all([*masks.values()], axis=0)
        if "*" in masks:
            wholly &= ~masks["*"]
        for row in np.flatnonzero(kept & ~wholly & batch.open).tolist():
            path = next(path for path, mask in masks.items() if mask[row])
            detail = f"the update does not carry {path}, so the row keeps all its old items: {_CURE}"
            batch.rejected.append(Rejection(row, "unavailable_value", detail))
        return kept

    def _truncates(self) -> Int64s:
        """Less those of other tables, which a filter on the topic or on the event's source rules out."""
        rows = self._batch.truncates
        for condition in self._shape.conditions if len(rows) else ():
            if condition.path.text.startswith(("@topic", "$.source.")):
                column = self._batch.values_at(condition.path)
                rows = rows[column.holds(condition.matches(column.values))[rows] != condition.negated]
        self._batch.filtered += len(self._batch.truncates) - len(rows)
        return rows

    def _renamed(self) -> dict[int, str]:
        """By record, the old id of a row whose id an update has changed."""
        batch, updates = self._batch, self._counts.copy()
        updates[batch.tombstones] = updates[batch.truncates] = False
        for column in batch.old_row_ids.values():
            updates &= column.kinds > 0
        if not batch.old_row_ids or not updates.any():
            return {}
        rows = np.flatnonzero(updates)
        parts = {path: column.take(rows) for path, column in (self._parts | batch.old_row_ids).items()}
        codes, texts = read_labels(RecordColumns(len(rows)), parts, _REASON)
        olds = map(texts.__getitem__, codes.tolist())
        news = map(self._ids.texts.__getitem__, self._ids.codes.take(rows).tolist())
        return {
            row: old for row, old, new in zip(rows.tolist(), olds, news, strict=True) if old not in ("", new)
        }
