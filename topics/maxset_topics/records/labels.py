"""Values as the labels of groups, baskets and rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from maxset.baskets import Baskets
from maxset.columns import Int32s, Int64s
from maxset_topics.records.column import Column
from maxset_topics.records.errors import Unusable
from maxset_topics.records.formats import MAX_LABEL_LENGTH
from maxset_topics.records.record_columns import RecordColumns
from maxset_topics.records.values import texts_of


class Labels(NamedTuple):
    """The distinct labels, and the place of each record's among them. An unusable one is blank."""

    codes: Int32s
    texts: list[str]

    def take(self, rows: Int64s) -> Baskets:
        return Baskets.labels(self.texts).take(self.codes.take(rows))


def read_labels(batch: RecordColumns, columns: Mapping[str, Column], reason: str) -> Labels:
    """Several columns give a JSON list. A value that is blank or too long rejects its records."""
    parts = [_checked(batch, path, reason, *column.whole()) for path, column in columns.items()]
    if len(parts) == 1:
        return parts[0]
    mixes, places = np.unique([part.codes for part in parts], axis=1, return_inverse=True)
    texts = [map(part.texts.__getitem__, mix) for part, mix in zip(parts, mixes.tolist(), strict=True)]
    lists = [mix if all(mix) else None for mix in zip(*texts, strict=True)]
    return _checked(batch, " and ".join(columns), reason, places.astype(np.int32), lists)


def _checked(batch: RecordColumns, path: str, reason: str, codes: Int32s, values: list[Any]) -> Labels:
    def check(text: str | None) -> str:
        if not text or text.isspace():
            raise Unusable(reason, f"the record has no value at {path}")
        if len(text) > MAX_LABEL_LENGTH:
            raise Unusable(reason, f"the value at {path} is longer than {MAX_LABEL_LENGTH:,} characters")
        return text

    texts = texts_of(values)
    if not all(texts) or any(map(str.isspace, texts)) or max(map(len, texts), default=0) > MAX_LABEL_LENGTH:
        texts = batch.convert(codes, texts, check, "")
    return Labels(codes, texts)
