"""Kept counts outlast their queries, and a process may have many windows, so all of them share one budget."""

import weakref
from typing import Protocol

from maxset.budget import Budget


class Kept(Protocol):
    @property
    def kept_bytes(self) -> int: ...


all_kept = weakref.WeakSet[Kept]()


def room_to_keep(budget: Budget) -> int:
    return budget.spare_bytes - sum(kept.kept_bytes for kept in all_kept)
