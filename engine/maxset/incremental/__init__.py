"""Indexes: counts that follow what enters and leaves a window, so that an answer costs only what changed."""

from typing import Protocol

from maxset.search import Finder
from maxset.store.basket_store import Follower
from maxset.store.contents import Contents


class Index(Follower, Protocol):
    @property
    def nbytes(self) -> int: ...

    def may_lag(self, subsets: int) -> bool:
        """Whether it could hear late of baskets with so many subsets in all, and nobody would know."""
        return False

    def finder(self, contents: Contents, otherwise: Finder) -> Finder:
        """What answers the queries of a view of these contents, on any thread, while the window moves on."""
