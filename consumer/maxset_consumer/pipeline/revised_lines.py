"""The stage that holds revised lines, in memory and in the state, for as long as the offsets name them."""

import numpy as np

from maxset import Window
from maxset.columns import Flags
from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.floors import Floors
from maxset_consumer.pipeline.line_rows import LineRows
from maxset_consumer.pipeline.revisions import lacking_items
from maxset_consumer.pipeline.stage import Stage
from maxset_consumer.pipeline.tasks import Task
from maxset_topics.batch import NEVER, Batch, Effect
from maxset_topics.state import StateLog

_SPARE_LINES = 1_000_000  # of baskets that have left, beyond as many as the window has


class RevisedLines(Stage):
    def __init__(self, task: Task, window: Window, floors: Floors) -> None:
        super().__init__(task.context)
        self._task = task
        self._window = window
        self._floors = floors
        self._rows = LineRows(task.context.same_topic)
        self._log = task.segment_log(task.state.open_lines)

    def feed(self, batch: Batch, clock_ms: int) -> Batch | None:
        baskets, applied = self._rows.apply(batch)
        self._log.append(applied)
        self.context.reject_lacking_items(batch.origins[lacking_items(batch, applied)])
        return baskets

    def load(self, stored: StateLog) -> None:
        for batch in self._task.stored_batches(stored, self._task.state.open_lines):
            self._rows.apply(batch)  # the window has its own log

    def save(self) -> None:
        if self._floors.are_due(len(self._rows)):
            contents = self._rows.contents()
            needed = self._needed(contents)
            self._floors.rise_to(contents.origins[needed])
            # The others' lines come back with their basket, if it is revised while the offsets name them.
            kept = needed | self._floors.reach(contents.origins)
            kept = _with_their_cancellations(
                contents, kept if kept.sum() < 2 * needed.sum() + _SPARE_LINES else needed
            )
            self._rows.keep(contents, kept)
            self._log.rewrite(contents.where(kept))
        self._log.seal()
        metrics.OPEN_LINES.labels(*self._task.labels).set(len(self._rows))

    def _needed(self, rows: Batch) -> Flags:
        """The rows of baskets that are in the window, or would be but for a cancellation."""
        assert rows.ids is not None and rows.times is not None
        window, codes = self._window, rows.ids.items
        latest = np.zeros(rows.ids.name_count, np.int64)
        np.maximum.at(latest, codes, rows.times)
        times, held = latest.take(codes), window.versions(rows.ids).held
        hidden = np.isin(codes, codes[rows.effects == Effect.CANCEL])
        if window.duration_ms:
            return held | (hidden & (times > (window.clock_ms or 0) - window.duration_ms))
        # A count window has moved past a time once it has evicted a later basket, and holds no earlier one.
        passed_ms = min(
            times.max(initial=-1, where=~(held | hidden)), times.min(initial=NEVER, where=held) - 1
        )
        return np.asarray(held | (hidden & (times > passed_ms)))


def _with_their_cancellations(rows: Batch, kept: Flags) -> Flags:
    assert rows.ids is not None
    return np.asarray(
        kept | ((rows.effects == Effect.CANCEL) & np.isin(rows.ids.items, rows.ids.items[kept]))
    )
