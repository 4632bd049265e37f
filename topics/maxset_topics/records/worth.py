"""What each item of a record is worth, for `--value`."""

import numpy as np

from maxset.columns import amounts, ragged
from maxset_topics.records.column import Column
from maxset_topics.records.connect import read_struct
from maxset_topics.records.errors import Unusable
from maxset_topics.records.paths import Path
from maxset_topics.records.record_columns import RecordColumns

_REASON = "bad_value"


def worth_nothing(items: Column) -> Column:
    return items._replace(codes=np.zeros_like(items.codes), values=[0])


def read_worth(batch: RecordColumns, path: Path, items: Column) -> Column:
    """`items`, with an amount in the place of each. One that has no value is worth 0."""
    column = batch.values_at(path)
    given = [None if value == "" else read_struct(value) for value in column.values]
    found: list[int] = []
    faults: dict[str, list[int]] = {}
    for code, value in enumerate(given):
        try:
            found.append(amounts.amount_of(value))
        except ValueError as error:
            found.append(0)
            faults.setdefault(str(error), []).append(code)
    for why, codes in faults.items():
        faulty = ragged.sums(column.starts, np.isin(column.codes, codes)) > 0
        batch.reject_all(faulty, Unusable(_REASON, f"at {path.text}, {why}"))

    wanted, lengths = ragged.lengths_of(items.starts), ragged.lengths_of(column.starts)
    fits = lengths == wanted
    uneven = ~fits & column.holds([value is not None for value in given])
    batch.reject_all(uneven, Unusable(_REASON, f"{path.text} does not have one value for each item"))
    places = np.full(len(items.codes), len(found), np.int32)
    places[fits.repeat(wanted)] = column.codes[fits.repeat(lengths)]
    return items._replace(codes=places, values=[*found, 0])
