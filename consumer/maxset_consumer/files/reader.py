"""Reads a file of any format into batches of baskets."""

import gc
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from maxset.columns import Flags, Int64s
from maxset_consumer.files.formats import Records
from maxset_consumer.files.settings import FileSettings
from maxset_consumer.files.source import FileError, Source
from maxset_consumer.history.lines import join_lines
from maxset_consumer.history.placeholders import LACKS_ITEMS, with_items
from maxset_consumer.pipeline.revisions import as_removals, puts
from maxset_consumer.plan import JoinLines, milliseconds
from maxset_topics.batch import Batch
from maxset_topics.records import NO_TIME, Extracted, Extractor


class BasketFile:
    """A file's baskets in file order, a batch at a time. With row ids, the versions of its rows.

    `tell` hears what was assumed or left out. `progress` hears the number of lines read and, unless the
    file is a pipe, the fraction of it.
    """

    def __init__(
        self,
        path: Path,
        settings: FileSettings,
        tell: Callable[[str], None] = lambda _: None,
        progress: Callable[[int, float | None], None] = lambda *_: None,
    ) -> None:
        self._source = Source(path, settings.encoding)
        self._settings = settings
        self._tell = tell
        self._progress = progress
        self._extractor = Extractor(settings.shape())
        self._found = Records(self._source, settings, self._extractor, tell)
        self._left_out: Counter[str] = Counter()
        if any(path.startswith("@key") for path in self._extractor.shape.row_id_paths):
            raise FileError("a file's records have no key, so give the path of each row's id as --upsert-by")
        self.name = self._source.name
        self.rereadable = self._source.rereadable

    def __iter__(self) -> Iterator[Batch]:
        batches = self._records()
        first = next(batches, None)
        if first is not None and first.effects is not None:
            yield from with_items(chain([first], batches), lambda lines: self._refuse_all(lines, LACKS_ITEMS))
        elif first is not None:
            batches = chain([first], batches)
            rule = JoinLines(bucket_ms=milliseconds(self._settings.basket_bucket) or None)
            yield from (batches if first.ids is None else join_lines(batches, rule))
        for cause, count in self._left_out.most_common():
            self._tell(f"Left out {count:,}: {cause}.")

    def without_times(self, batch: Batch, unusable: Flags, cause: str) -> Batch:
        """Refuse the records whose times these are. A version still takes the one before it out."""
        self._refuse_all(batch.origins[unusable & puts(batch)], cause)
        if batch.effects is None or batch.times is None:
            return batch.where(~unusable)
        return as_removals(
            replace(batch, times=np.where(unusable, NO_TIME, batch.times)), unusable & puts(batch)
        )

    def _refuse_all(self, lines: Int64s, cause: str) -> None:
        for line in lines.tolist():
            self._refuse(line, cause)

    def _refuse(self, line: int, cause: str) -> None:
        """Stop at a bad record or, with `skip_bad`, count it."""
        if not self._settings.skip_bad:
            meant = (each for each in self._extractor.unmatched_paths() if each.nearest)
            guesses = ", ".join(f"{each.nearest} for {each.path}" for each in meant)
            advice = f"did you mean {guesses}?" if guesses else "--skip-bad leaves such records out"
            raise FileError(f"{self.name}, {self._found.unit} {line}: {cause} ({advice})")
        self._left_out[re.sub(r" \((byte|element) \d+\)", "", cause)] += 1

    def _records(self) -> Iterator[Batch]:
        lines_read = self._settings.skip_lines or 0
        kept = filtered = zoneless = 0
        categorised = has_items = False
        for extracted in self._extract():
            categorised |= extracted.categorised
            # That every row was deleted is an answer.
            has_items |= len(extracted.baskets.items) > 0 or extracted.tombstones > 0
            for row, _, detail in extracted.rejected:
                self._refuse(lines_read + row + 1, detail)
            batch: Batch = replace(extracted, origins=extracted.origins + (lines_read + 1))
            if batch.times is not None:
                cause = f"the record has no time at {self._settings.time}"
                batch = self.without_times(batch, batch.times == NO_TIME, cause)
            lines_read += extracted.record_count
            kept, filtered, zoneless = (
                kept + int(puts(batch).sum()),
                filtered + extracted.filtered,
                zoneless + extracted.zoneless,
            )
            self._progress(lines_read, self._source.fraction_read)
            yield batch
        for unmatched in self._extractor.unmatched_paths():
            if unmatched.nearest:
                raise FileError(f"{self.name}: {unmatched}")
            self._tell(f"{self.name}: {unmatched}.")
        if self._settings.lookup and not categorised:
            self._tell("No item is in the lookup, whose first column must be the items.")
        if zoneless:
            self._tell("Times with no zone were taken as UTC.")
        if filtered:
            self._left_out["ruled out by --where"] = filtered
        if self._left_out and not kept:
            raise FileError(f"{self.name}: every record was left out: {self._left_out.most_common(1)[0][0]}")
        if not has_items:
            raise FileError(
                f"{self.name} has nothing to mine: {'its baskets are empty' if kept else 'no records'}"
            )

    def _extract(self) -> Iterator[Extracted]:
        try:
            yield from self._found
        except FileError as error:
            error.args = (f"{self.name}: {error}",)
            raise


def collect_garbage_rarely() -> None:
    """For a process that reads a file. A batch's many short-lived lists would keep the collector busy."""
    gc.set_threshold(200_000)
