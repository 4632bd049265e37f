"""What can go wrong with a shape, a registry or one record."""

from typing import NamedTuple

from maxset.errors import MaxsetError

REASONS = (
    "too_large",
    "too_deep",
    "not_json",
    "needs_registry",
    "unknown_schema",
    "bad_schema",
    "bad_encoding",
    "no_items",
    "bad_items",
    "bad_time",
    "bad_weight",
    "bad_value",
    "bad_group",
    "bad_basket_id",
    "bad_row_id",
    "unavailable_value",
)


class ShapeError(MaxsetError, ValueError):
    """The settings that describe the records are malformed, or contradict each other."""


class RegistryUnavailable(MaxsetError):
    """Schema Registry gave no usable answer. No record was judged: try the same batch again."""


class Rejection(NamedTuple):
    """A record, or one element of it, that gave no basket."""

    row: int
    reason: str  # one of REASONS
    detail: str  # never quotes the record; it ends with "(element 3)" for the third element


class Unusable(Exception):
    """Why one record gives no basket. `select` turns it into a `Rejection`."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail
