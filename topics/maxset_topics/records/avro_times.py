"""Spells many Avro timestamps at once, as the readers of `avro.py` do one by one."""

import orjson

from maxset.columns import Int64s
from maxset_topics.records.connect import UNITS_PER_MILLISECOND
from maxset_topics.records.times import SIZE_TELLS_UNIT_MS

_UTC = orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z
# Units in a millisecond, and orjson's options for the zone.
_AS_TEXT = {
    "maxset-timestamp-millis": (1, _UTC),
    "maxset-timestamp-micros": (1000, _UTC),
    "maxset-local-timestamp-millis": (1, 0),
    "maxset-local-timestamp-micros": (1000, 0),
}
TIMESTAMPS = {*_AS_TEXT, *UNITS_PER_MILLISECOND}


def timestamps_as_json(logical_type: str, numbers: Int64s) -> bytes | None:
    """A JSON array, or None if some time is so early or late that it needs the readers' care."""
    units, zone = _AS_TEXT.get(logical_type) or (UNITS_PER_MILLISECOND[logical_type], 0)
    if any(int(extreme) // units not in SIZE_TELLS_UNIT_MS for extreme in (numbers.min(), numbers.max())):
        return None
    shown = (numbers * (1000 // units)).view("datetime64[us]") if logical_type in _AS_TEXT else numbers
    return orjson.dumps(shown, option=orjson.OPT_SERIALIZE_NUMPY | zone)
