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
from maxset_consumer.files.layout import TITLE_DOUBT
from maxset_consumer.files.lines import read_json_lines, read_spaced
from maxset_consumer.files.lookalikes import Lookalikes
from maxset_consumer.files.settings import FileFormat, FileSettings
from maxset_consumer.files.source import FileError, Source
from maxset_consumer.files.tables import read_table
from maxset_consumer.history.lines import join_lines
from maxset_consumer.history.placeholders import LACKS_ITEMS, with_items
from maxset_consumer.pipeline.revisions import as_removals, puts
from maxset_consumer.plan import JoinLines, milliseconds
from maxset_topics.batch import Batch
from maxset_topics.records import NO_TIME, Extracted, Extractor

_FORMATS: dict[str, FileFormat] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    ".csv": "csv",
    ".dat": "dat",
}
_COMMENTS = re.compile(r"(\n*(#+ |#+(?=\n)|// |@CONVERTED_FROM_TEXT|@ITEM=).*\n)+")  # the last two are SPMF's
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_ONE_DOCUMENT = re.compile(r"\s*(\[ *[\[{\n]|\{ *\n)")
_TITLE_OVER_NUMBERS = re.compile(r"\n*+(?=.*[^\d\s]).*+\n(\s*+\d[\d \t]*+\n){5}[\d\s]*+")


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
        self._suffixes = [suffix.lower() for suffix in path.suffixes[-2:]]
        self._settings = settings
        self._tell = tell
        self._progress = progress
        self._unit = "line"
        self._extractor = Extractor(settings.shape())  # for JSON; a table's columns are checked by its header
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
            raise FileError(f"{self.name}, {self._unit} {line}: {cause} ({advice})")
        self._left_out[re.sub(r" \((byte|element) \d+\)", "", cause)] += 1

    def _records(self) -> Iterator[Batch]:
        lines_read = self._settings.skip_lines or 0
        kept = filtered = zoneless = 0
        lookalikes = Lookalikes(self._tell)
        categorised = False
        for extracted in self._extract():
            categorised |= extracted.categorised
            lookalikes.check(extracted.baskets)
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

    def _extract(self) -> Iterator[Extracted]:
        blocks = _skip_lines(self._source.blocks(), self._settings.skip_lines or 0)
        blocks = map(_without_fences, blocks)
        first = next(blocks, None)
        if first is None:
            return iter(())
        if self._settings.skip_lines is None and (comments := _COMMENTS.match(first)):
            lines = comments[0].count("\n")
            first = "\n" * lines + first[comments.end() :]
            self._tell(f"Skipped the comments down to line {lines}.")
        blocks = chain([first], blocks)
        file_format = self._format(first)
        if file_format == "jsonl":
            if not (self._settings.each or self._settings.items or "").startswith(
                "["
            ) and _ONE_DOCUMENT.match(first):
                raise FileError(f"{self.name} is not one JSON record a line: convert it with jq -c '.[]'")
            return read_json_lines(blocks, self._extractor)
        if file_format == "dat":
            if self._settings.skip_lines is None and _TITLE_OVER_NUMBERS.fullmatch(first):
                raise FileError(f"{self.name}: {TITLE_DOUBT}")
            return read_spaced(blocks, self._settings.shape())
        self._unit = "row"  # a quoted cell may span lines
        return read_table(
            self.name, blocks, self._settings, file_format == "tsv", self._tell, self._extractor
        )

    def _format(self, start: str) -> FileFormat:
        if self._settings.file_format:
            return self._settings.file_format
        if self._settings.separator:
            return "csv"
        named = next((_FORMATS[suffix] for suffix in reversed(self._suffixes) if suffix in _FORMATS), None)
        if named not in (None, "dat"):
            return named
        # People give the name .dat to anything, so it settles only what tabs and a few commas mean.
        lines = [line.strip() for line in start.split("\n", 200)[:-1] if line.strip()]
        if 2 * sum(line[0] in "[{" for line in lines) > len(lines):
            return "jsonl"
        parted = sum(bool(re.search("[,;]" if named else "[,;\t|]", line)) for line in lines)
        if named and 2 * parted > len(lines):
            raise FileError(
                f"{self.name} may be parted by spaces or by commas: give --file-format dat or csv"
            )
        return "csv" if parted and not named else "dat"


def collect_garbage_rarely() -> None:
    """For a process that reads a file. A batch's many short-lived lists would keep the collector busy."""
    gc.set_threshold(200_000)


def _without_fences(block: str) -> str:
    """Blank the Markdown fences around pasted text."""
    return _FENCE.sub("", block) if "```" in block else block


def _skip_lines(blocks: Iterator[str], count: int) -> Iterator[str]:
    for block in blocks:
        *skipped, rest = block.split("\n", count)
        count -= len(skipped)
        if rest:
            yield rest
