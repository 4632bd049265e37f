"""Turns versions of lines into versions of the baskets that they make up."""

import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Flags
from maxset.store import lines
from maxset.store.lines import Lines, LineTable, Revisions
from maxset.store.revisions import Resolved
from maxset_consumer.pipeline.revisions import SameTopic, all_one_topic, apply_versions
from maxset_topics.batch import Batch, Effect

_ACTIONS = np.zeros(len(Effect), np.uint8)
_ACTIONS[[Effect.PUT, Effect.PUT_KEEPING_ITEMS, Effect.REMOVE]] = lines.PUT, lines.SAME_ITEMS, lines.REMOVE
_ACTIONS[[Effect.CANCEL, Effect.LIFT]] = lines.CANCEL, lines.LIFT


class LineRows:
    """The live lines, and the cancellations that stand."""

    def __init__(self, same_topic: SameTopic = all_one_topic) -> None:
        self._table = LineTable()
        self._same_topic = same_topic

    def __len__(self) -> int:
        return len(self._table) + self._table.cancelled

    def apply(self, batch: Batch) -> tuple[Batch | None, Batch]:
        """Returns the versions of the baskets that it touched, and the batch as `apply_versions` does."""
        table, revisions = self._table, list[Revisions]()

        def revise(part: Batch) -> Resolved | None:
            assert part.effects is not None and part.row_ids is not None and part.ids is not None
            columns = (part.row_ids, part.ids, part.baskets, part.origins, part.times, part.groups)
            revisions.append(table.apply(Lines(_ACTIONS.take(part.effects), *columns)))
            return revisions[-1].lines

        def truncate(origin: int) -> None:
            revisions.append(table.remove_where(self._same_topic(table.positions(), origin)))

        applied = apply_versions(batch, revise, truncate)
        baskets = [_as_batch(each) for each in revisions if len(each.ids)]
        return Batch.concat(baskets) if baskets else None, applied

    def contents(self) -> Batch:
        """The lines and then the cancellations, as a batch that would make this table again."""
        actions, row_ids, ids, items, origins, times, groups = self._table.contents()
        effects = np.where(actions == lines.CANCEL, Effect.CANCEL, Effect.PUT).astype(np.uint8)
        return Batch(items, origins, times, groups, ids, row_ids, effects)

    def keep(self, contents: Batch, kept: Flags) -> None:
        """Forget the rest of `contents`. A cancellation may go only with all the lines of its basket."""
        count = len(self._table)
        assert isinstance(contents.ids, Baskets)
        self._table.remove_where(~kept[:count])
        self._table.forget(contents.ids.take(count + np.flatnonzero(~kept[count:])))


def _as_batch(revisions: Revisions) -> Batch:
    effects = np.where(revisions.removals, Effect.REMOVE, Effect.PUT).astype(np.uint8)
    return Batch(
        revisions.baskets,
        revisions.positions,
        revisions.times,
        revisions.groups,
        None,
        revisions.ids,
        effects,
    )
