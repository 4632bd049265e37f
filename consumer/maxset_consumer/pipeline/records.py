"""One partition's records as columns."""

from dataclasses import dataclass
from typing import Self

from maxset.columns import Int64s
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

    def __len__(self) -> int:
        return len(self.offsets)

    def take(self, rows: Int64s) -> Self:
        return type(self)(
            self.offsets[rows],
            self.values.take(rows),
            list(map(self.keys.__getitem__, rows.tolist())),
            self.headers and list(map(self.headers.__getitem__, rows.tolist())),
            self.stamps[rows] if len(self.stamps) else self.stamps,
        )

    def extract(self, extractor: Extractor) -> Extracted:
        return extractor.extract(self.values, self.keys, self.headers)
