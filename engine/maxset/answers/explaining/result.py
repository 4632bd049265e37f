"""The answer to `explain`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from maxset.answers.explaining.evidence import KnownCause
from maxset.answers.serialising import Columns, NumberLists, json_arrays
from maxset.answers.tabular import Tabular
from maxset.baskets import Baskets
from maxset.columns import Count, ragged


class Explanation(NamedTuple):
    """The baseline's counts are None if there is no baseline."""

    items: tuple[str, ...]
    primary: bool
    score: float
    matching: Count
    baskets: Count
    baseline_matching: Count | None
    baseline_baskets: Count | None
    expected: float
    share: float  # of the excess
    examples: tuple[int, ...]  # positions of its latest matching baskets, or their places in the view


@dataclass(frozen=True, repr=False)
class Explanations(Tabular):
    """The primary explanations, then the others, each by score. The counts here are of all the baskets."""

    ranked: tuple[Explanation, ...]
    matching: Count
    baskets: Count
    baseline_matching: Count | None
    baseline_baskets: Count | None
    expected: float | None
    restating: tuple[str, ...] = ()  # the commonest items that were left out for restating the condition
    causes: tuple[KnownCause, ...] = ()  # of each primary explanation, or of a general rise
    limit: str | None = None

    def __len__(self) -> int:
        return len(self.ranked)

    def __iter__(self) -> Iterator[Explanation]:
        return iter(self.ranked)

    def __repr__(self) -> str:
        cut = "" if self.complete else f", cut short by {self.limit}"
        return f"<Explanations: {len(self):,}, of which {len(self.primary)} primary{cut}>"

    @property
    def complete(self) -> bool:
        return self.limit is None

    @property
    def primary(self) -> list[Explanation]:
        return [each for each in self if each.primary]

    @property
    def general(self) -> bool:
        """Whether far more baskets match than in the baseline, though no itemset stands out."""
        return any(not cause.items for cause in self.causes)

    def columns(self) -> Columns:
        examples = [each.examples for each in self]
        starts = ragged.starts_of(np.array(list(map(len, examples)), np.int64))
        numbers = {
            name: np.array([np.nan if each[place] is None else each[place] for each in self])
            for place, name in enumerate(Explanation._fields[1:-1], 1)
        }
        numbers["primary"] = numbers["primary"].astype(np.bool_)  # even if there are none
        positions = np.array([position for some in examples for position in some], np.int64)
        items = Baskets.encode([each.items for each in self])
        return {"items": items, **numbers, "examples": NumberLists(starts, positions)}

    def json_chunks(self, max_bytes: int) -> list[bytes]:
        """As JSON arrays, each within `max_bytes` unless a single explanation is larger."""
        return list(map(bytes, json_arrays(self.columns(), max_bytes)))

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame(list(self), columns=list(Explanation._fields))
