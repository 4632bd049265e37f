"""Baskets out of records. Kafka values and the rows of a file take the same path."""

from maxset_topics.records.column import Column
from maxset_topics.records.decoding import MAX_DEPTH, MAX_RECORD_BYTES, Headers
from maxset_topics.records.errors import REASONS, RegistryUnavailable, Rejection, ShapeError, Unusable
from maxset_topics.records.extractor import Extractor
from maxset_topics.records.record_columns import RecordColumns
from maxset_topics.records.registry import Registry
from maxset_topics.records.selection import Extracted, select
from maxset_topics.records.shape import Format, Shape
from maxset_topics.records.times import NO_TIME, TimeReader
from maxset_topics.records.unmatched import UnmatchedPath

__all__ = [
    "MAX_DEPTH",
    "MAX_RECORD_BYTES",
    "NO_TIME",
    "REASONS",
    "Column",
    "Extracted",
    "Extractor",
    "Format",
    "Headers",
    "RecordColumns",
    "Registry",
    "RegistryUnavailable",
    "Rejection",
    "Shape",
    "ShapeError",
    "TimeReader",
    "UnmatchedPath",
    "Unusable",
    "select",
]
