"""The only three things that the page asks. Each costs the worker about one pass over a window."""

from typing import Any

from maxset_consumer.settings.questions import seeks_companions
from maxset_consumer.ui.enquirer import Enquiry
from maxset_topics.messages import Items, Request, Snapshot

_COMPANIONS = 100
_ITEMS = 5000
# A request inherits what it leaves open, and the analysis's own question may be costly or narrow.
_SINGLE_ITEMS: dict[str, Any] = {
    "kind": "frequent",
    "min_size": 1,
    "max_size": 1,
    "containing": (),
    "rank_by": "count",
    "rules": False,
    "validity": False,
    "trending": False,
}


def for_companions(window: Snapshot, item: str) -> Enquiry:
    """An analysis that has companions keeps its own ranking, so that the page agrees with its topic."""
    rank_by = None if seeks_companions(window.question) else "count"
    return Enquiry(_request(window, companions=_COMPANIONS, containing=(item,), rank_by=rank_by), 10)


def for_items(window: Snapshot) -> Enquiry:
    return Enquiry(_request(window, **_SINGLE_ITEMS, top=_ITEMS, count=()), 60)


def for_count(window: Snapshot, items: Items) -> Enquiry:
    return Enquiry(_request(window, **_SINGLE_ITEMS, top=1, count=(items,)), 10, kept=60)


def _request(window: Snapshot, **question: Any) -> Request:
    whose: dict[str, Any] = {"scope": window.scope, "partition": window.partition, "group": window.group}
    return Request(request_id="", analysis=window.analysis or None, **whose | question)
