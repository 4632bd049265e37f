"""The items that a search finds, and what goes with one of them."""

from itertools import starmap
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from maxset_consumer.settings.questions import mines_itemsets
from maxset_consumer.ui import enquiries
from maxset_consumer.ui.enquirer import Enquirer
from maxset_consumer.ui.memory import Remembered
from maxset_consumer.ui.selection import Selection, matching
from maxset_topics.messages import Count, Snapshot

_MAX_FOUND = 24


class Partner(Struct, frozen=True):
    """An item that the snapshot lists beside another. The two are together at least so often."""

    item: str
    at_least: Count


class ItemView(NamedTuple):
    name: str
    reply: Snapshot | None  # the worker's, with the item's companions
    failure: str | None
    partners: list[Partner]  # for want of a reply


def found_items(window: Remembered, enquirer: Enquirer, selection: Selection) -> list[str]:
    """The best match first, then the commonest. An analysis without itemsets shows them unasked."""
    snapshot, search = window.snapshot, selection.search.strip()
    if selection.item or (not search and mines_itemsets(snapshot.question)):
        return []
    replies = enquirer.answers(enquiries.for_items(snapshot), window.summary.contents).replies
    listed = (each for source in (*replies, snapshot) for each in (*source.itemsets, *source.counts))
    names = matching([*dict.fromkeys(item for each in listed for item in each.items)], search, lambda n: [n])
    return sorted(names, key=lambda name: (name != search, name.casefold() != search.casefold()))[:_MAX_FOUND]


def item_view(window: Remembered, enquirer: Enquirer, name: str) -> ItemView:
    replies, failure = enquirer.answers(
        enquiries.for_companions(window.snapshot, name), window.summary.contents
    )
    if replies:
        return ItemView(name, replies[-1], failure, [])
    return ItemView(name, None, failure, _partners(window.snapshot, name) if failure else [])


def _partners(snapshot: Snapshot, name: str) -> list[Partner]:
    listed = [(each.items, each.count) for each in (*snapshot.itemsets, *snapshot.counts)]
    listed += [(rule.antecedent + rule.consequent, rule.count) for rule in snapshot.rules]
    most: dict[str, Count] = {}
    for items, count in listed:
        if name in items:
            most |= {item: max(count, most.get(item, 0)) for item in items if item != name}
    return sorted(starmap(Partner, most.items()), key=attrgetter("at_least"), reverse=True)
