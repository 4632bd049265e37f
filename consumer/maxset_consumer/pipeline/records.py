"""One partition's records as columns."""

from dataclasses import dataclass, field
from typing import Any, Self

from maxset.columns import Int64s
from maxset_consumer.plan import Columns
from maxset_topics.records import Extracted, Extractor, Headers
from maxset_topics.records.joined import Joined


@dataclass(frozen=True)
class Records:
    """Headers and Kafka timestamps are dear, so those columns are empty unless the plan needs them."""

    offsets: Int64s
    values: Joined
    keys: list[bytes | None]
    headers: list[Headers]
    stamps: Int64s
    _decoded: dict[Any, Any] = field(default_factory=dict)  # once, for all the stores that read them

    def __len__(self) -> int:
        return len(self.offsets)

    def has(self, columns: Columns) -> bool:
        return not (columns.headers and not self.headers) and not (columns.stamps and not len(self.stamps))

    def take(self, rows: Int64s) -> Self:
        return type(self)(
            self.offsets[rows],
            self.values.take(rows),
            list(map(self.keys.__getitem__, rows.tolist())),
            self.headers and list(map(self.headers.__getitem__, rows.tolist())),
            self.stamps[rows] if len(self.stamps) else self.stamps,
        )

    def extract(self, extractor: Extractor) -> Extracted:
        return extractor.extract(self.values, self.keys, self.headers, self._decoded)
