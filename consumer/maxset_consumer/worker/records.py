"""One partition's records as columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import NamedTuple, Self, cast

import numpy as np
from confluent_kafka import Message

from maxset.columns import Int64s
from maxset_topics.records import Extracted, Extractor, Headers
from maxset_topics.records.joined import Joined, measured


class Run(NamedTuple):
    """Some messages in a row, copied out. Headers and timestamps are dear, so they come only if wanted."""

    offsets: Int64s
    values: bytes  # with commas between them
    sizes: Int64s
    keys: list[bytes | None]
    headers: list[Headers]
    stamps: Int64s

    @classmethod
    def of(cls, messages: Sequence[Message], *, headers: bool, stamps: bool) -> Self:
        texts, sizes = measured(list(map(Message.value, messages)))
        return cls(
            np.fromiter(map(Message.offset, messages), np.int64, len(messages)),
            b",".join(texts),
            sizes,
            list(map(Message.key, messages)),
            cast("list[Headers]", list(map(Message.headers, messages if headers else ()))),
            np.fromiter(map(itemgetter(1), map(Message.timestamp, messages if stamps else ())), np.int64),
        )


@dataclass(frozen=True)
class Records:
    offsets: Int64s
    values: Joined
    keys: list[bytes | None]
    headers: list[Headers]
    stamps: Int64s

    @classmethod
    def of(cls, runs: Sequence[Run]) -> Self:
        offsets, values, sizes, keys, headers, stamps = zip(*runs, strict=True)
        return cls(
            np.concatenate(offsets),
            Joined(values, np.concatenate(sizes)),
            list(chain.from_iterable(keys)),
            list(chain.from_iterable(headers)),
            np.concatenate(stamps),
        )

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
