"""Notices items that may be one item typed in two ways. They may also be two codes, so none is changed."""

import unicodedata
from collections.abc import Callable

from maxset.baskets import Baskets

_MOST_NAMES = 20_000
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


class Lookalikes:
    """Tells of the first such pair among a file's first items."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._seen: set[str] = set()
        self._by_plain_form: dict[str, str] = {}
        self._done = False

    def check(self, baskets: Baskets) -> None:
        if self._done or self._seen.issuperset(baskets.names):
            return
        for name in (name for name in baskets.names if name not in self._seen):
            self._seen.add(name)
            other = self._by_plain_form.setdefault(_plain_form(name), name)
            if other != name:
                self._tell(
                    f"{other!r} and {name!r} are counted as two items, though they differ only in case, "
                    "spacing, punctuation or how a letter is encoded."
                )
            if other != name or len(self._seen) >= _MOST_NAMES:
                self._done = True
                return


def _plain_form(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold().translate(_STRAIGHT_QUOTES)
    return " ".join(folded.split()).removesuffix(".")
