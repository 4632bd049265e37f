"""Baskets out of records. Kafka values and the rows of a file take the same path."""

lazy from maxset_topics.records.advice import advise
lazy from maxset_topics.records.column import Column
lazy from maxset_topics.records.decoding import MAX_RECORD_BYTES, Headers
lazy from maxset_topics.records.documents import MAX_DEPTH
lazy from maxset_topics.records.errors import REASONS, RegistryUnavailable, Rejection, ShapeError, Unusable
lazy from maxset_topics.records.extractor import Extractor
lazy from maxset_topics.records.formats import Format
lazy from maxset_topics.records.record_columns import Extracted, RecordColumns
lazy from maxset_topics.records.registry import Registry
lazy from maxset_topics.records.selection import select
lazy from maxset_topics.records.shape import Shape
lazy from maxset_topics.records.times import NO_TIME, TimeReader
lazy from maxset_topics.records.unmatched import UnmatchedPath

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
    "advise",
    "select",
]
