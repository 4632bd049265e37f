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
    "bad_group",
    "bad_basket_id",
)


class ShapeError(MaxsetError, ValueError):
    """The settings that describe the records are malformed, or contradict each other."""


class RegistryUnavailable(MaxsetError):
    """Schema Registry gave no usable answer. No record was judged: try the same batch again."""


class Rejection(NamedTuple):
    """A record that gave no basket."""

    row: int
    reason: str  # one of REASONS
    detail: str  # never quotes the record


class Unusable(Exception):
    """Why one record gives no basket. `select` turns it into a `Rejection`."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail
