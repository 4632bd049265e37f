"""The memory and time that one answer may take, from its search to its JSON.

Every itemset brings an allowance that an ordinary one never uses up, so `max_itemsets` alone bounds
an ordinary answer. Longer ones, and all working memory, draw on the spare bytes.
"""

import math
import time

from maxset.columns import Int64s
from maxset.errors import MaxsetError
from maxset.query import MAX_NUMBER, Cancel, Cancelled

_LEAST_SPARE_BYTES = 96 << 20
_SPARE_BYTES_A_SET = 32  # for each of `max_itemsets`, so that asking for more also makes room for longer ones
_ALLOWANCE_BYTES = 2048
_BYTES_AN_ITEM = 48  # 4, but it is copied to be ordered, and must leave room for the text
_BYTES_A_JSON_BYTE = 4  # it is copied into a message, and must leave room for the items
_SHARE_OF_A_STEP = 0.8  # of the time left, so that the steps after it get some


class OutOfTime(MaxsetError):
    """A step that cannot give part of its answer ran out of time."""


class Budget:
    def __init__(self, max_itemsets: int, cancel: Cancel | None = None, seconds: float | None = None) -> None:
        self.spare_bytes = min(_LEAST_SPARE_BYTES + _SPARE_BYTES_A_SET * max_itemsets, MAX_NUMBER)
        self.cancel = cancel or Cancel()
        self._max_itemsets = max_itemsets
        self._deadline = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def step(self, timeout: float | None = None) -> Budget:
        """The budget of one step of the answer, which starts now."""
        seconds = min(float(timeout or math.inf), _SHARE_OF_A_STEP * self.seconds_left)
        return Budget(self._max_itemsets, self.cancel, seconds)

    def check(self) -> None:
        self.check_cancel()
        if self.seconds_left <= 0:
            raise OutOfTime("the time for this answer ran out")

    def check_cancel(self) -> None:
        if self.cancel.is_set():
            raise Cancelled("the search was cancelled")

    def most_items(self, sets: int) -> int:
        """How many items this many itemsets may have between them."""
        return (self.spare_bytes + _ALLOWANCE_BYTES * sets) // _BYTES_AN_ITEM

    def most_json[Rows: (int, Int64s)](self, rows: Rows) -> Rows:
        """How many bytes of JSON this many itemsets may take, with as many rules."""
        return (self.spare_bytes + _ALLOWANCE_BYTES * rows) // _BYTES_A_JSON_BYTE
