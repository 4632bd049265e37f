"""A batch of records, decoded once for all the shapes that read it."""

from collections.abc import Sequence

import numpy as np

from maxset_topics.records import decoding
from maxset_topics.records.column import Column
from maxset_topics.records.decoding import Decoder, Headers, header
from maxset_topics.records.documents import Documents
from maxset_topics.records.errors import Unusable
from maxset_topics.records.finder import Finder
from maxset_topics.records.joined import NULL, Joined
from maxset_topics.records.keys import Keys
from maxset_topics.records.paths import Path
from maxset_topics.records.values import bytes_text


class Opened:
    """A record that is a tombstone or unreadable has no document."""

    def __init__(
        self,
        decoder: Decoder,
        values: Joined,
        keys: Sequence[bytes | None] | None,
        headers: Sequence[Headers] | None,
    ) -> None:
        if decoder.registry is not None:
            decoder.registry.forget_failures()
        self._decoder = decoder
        self.size = len(values)
        self.headers = headers or [None] * len(values)
        self.keys = Keys(decoder, keys or [None] * len(values), self.headers)
        self.tombstones = (values.sizes == NULL).nonzero()[0]
        self.unreadable: dict[int, Unusable] = {}  # by row
        self.documents = self._open_all_at_once(values) or self._open_one_by_one(values)
        self.finder = Finder(self.documents)

    def column(self, path: Path) -> Column:
        if path.source == "header":
            return Column.of([bytes_text(header(each, path.inner)) for each in self.headers])
        return self.keys.column(path) if path.source == "key" else self.finder.column(path)

    def _open_all_at_once(self, values: Joined) -> Documents | None:
        """The usual batch, whose records are all sound and written alike, needs no decision for each."""
        if len(self.tombstones) == self.size:
            return None
        if self._decoder.registry and any(
            header(each, decoding.VALUE_SCHEMA_HEADER) for each in filter(None, self.headers)
        ):
            return None
        try:
            if not len(self.tombstones):
                return self._decoder.open_alike(values)
            rows = np.flatnonzero(values.sizes != NULL)
            return self._decoder.open_alike(values.take(rows)).placed(rows, self.size)
        except Unusable:
            return None

    def _open_one_by_one(self, values: Joined) -> Documents:
        texts, open_value = {}, self._decoder.open
        for row, (value, headers) in enumerate(zip(values, self.headers, strict=True)):
            if value is None:
                continue
            try:
                texts[row] = open_value(
                    value, header(headers, decoding.VALUE_SCHEMA_HEADER) if headers else None
                )
            except Unusable as fault:
                self.unreadable[row] = Unusable(fault.reason, fault.detail)
        rows = np.array(list(texts), np.int64)
        return Documents.parse(Joined.of(list(texts.values()))).placed(rows, self.size)
