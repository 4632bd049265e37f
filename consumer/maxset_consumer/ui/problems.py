"""Errors, as the page tells them."""

from confluent_kafka import KafkaError, KafkaException
from msgspec import Struct

_OUTAGES = (KafkaError._TRANSPORT, KafkaError._TIMED_OUT, KafkaError._ALL_BROKERS_DOWN, KafkaError._RESOLVE)


def cause_of(error: Exception) -> str:
    return str(error.args[0].str() if isinstance(error, KafkaException) else error)


class Problem(Struct, frozen=True):
    """Why the results cannot be read."""

    cause: str
    is_outage: bool

    @classmethod
    def of(cls, error: Exception) -> Problem:
        return cls(cause_of(error), isinstance(error, KafkaException) and error.args[0].code() in _OUTAGES)
