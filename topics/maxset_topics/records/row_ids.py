"""Which row of a table each record is a version of."""

import numpy as np

from maxset.columns import Int64s
from maxset.encoding.tape import ABSENT
from maxset_topics.records.column import Column
from maxset_topics.records.paths import Path
from maxset_topics.records.rows import ManyRows, Rows
from maxset_topics.records.shape import Shape


def read_row_ids(shape: Shape, rows: Rows, removals: Int64s) -> tuple[dict[str, Column], dict[str, Column]]:
    """By path, the parts of each row's id, and of the id that it had before, where the record tells that.

    A removal has no value to read, so its id comes from the row as it was, or else from its key.
    """
    paths = [path for path in map(Path, shape.row_id_paths) if path.source != "topic"]
    in_value = [path for path in paths if path.source == "value"]
    ids, old_ids = {}, {}
    keys = rows.opened.keys.take(rows.records_of(removals))
    places = np.full(rows.size, ABSENT)
    places[removals] = np.arange(len(removals))
    for path in paths:
        ids[path.text] = rows.id_column(path)
        old = rows.old_id_column(path) if path in in_value else None
        if old is not None and not path.starts_at_record:
            old_ids[path.text] = old
        # The key of a record that held many rows is the id of none.
        if path in in_value and len(removals) and not isinstance(rows, ManyRows):
            told = _given(keys.named(path)).spread(places)
            if old is not None:  # it is spelt as the versions are, and a key may have another converter
                told = _given(old).only(places != ABSENT).otherwise(told)
            if len(in_value) == 1 and not told.kinds[removals].all():
                told = told.otherwise(keys.bare_ids().spread(places))
            ids[path.text] = told.otherwise(ids[path.text])
    return ids, old_ids


def _given(column: Column) -> Column:
    return column.only(column.holds([value is not None for value in column.values]))
