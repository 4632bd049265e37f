"""A visitor's choices. All are in the page's address, so that a link gives the same view."""

from collections.abc import Callable, Iterable
from typing import Annotated

from msgspec import Meta, Struct

from maxset_topics.messages import Items

type _Search = Annotated[str, Meta(max_length=200)]


class Selection(Struct, frozen=True):
    analysis: str | None = None  # counts only without a window, whose key names its own
    window: str = ""
    window_search: _Search = ""
    search: _Search = ""
    item: str = ""  # whose own view it is
    itemset: Items = ()  # the one on the chart
    change: int = 0  # the time of its change that was clicked
    sort: tuple[str, ...] = ()  # such as `rules:lift`, or `rules:-lift` for the greatest first


def matching[Row](rows: list[Row], search: str, texts_of: Callable[[Row], Iterable[str]]) -> list[Row]:
    """The rows in which each word of `search` occurs, in any case. Commas part words, as spaces do."""
    for word in set(search.casefold().replace(",", " ").split()):
        rows = [row for row in rows if word in "\n".join(texts_of(row)).casefold()]
    return rows
