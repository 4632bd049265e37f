"""Guesses the settings for records from the names of their keys and the variety of their values."""

import re
from collections.abc import Iterator
from contextlib import suppress

from maxset_topics.records.census import KeyCensus
from maxset_topics.records.errors import Unusable
from maxset_topics.records.paths import is_plain
from maxset_topics.records.times import SIZE_TELLS_UNIT_MS, TimeReader

_ITEM_NAMES = re.compile(r"(sku|item|product|article|stock|upc|ean|gtin)s?(id|code|name|no)?s?")
_BASKET_NAMES = re.compile(r"(basket|order|cart|invoice|receipt|transaction|session|bill)(id|no|number)?")
_TIME_NAMES = re.compile(r".*(time|timestamp|date|ts|tsms|edat)")
_ID_NAMES = re.compile(r"(^|[._-])(id|uuid|guid)$|[a-z]I[dD]$")
_MOST_FIELDS = 12
_MOST_FIELD_VALUES = 50


def list_of_events(keys: list[KeyCensus]) -> str | None:
    """A list whose elements are records of their own, and not the lines of one basket."""
    if _items(keys, listed=True, by_name=True):
        return None
    inside: dict[str, int] = {}
    for key in keys:
        holder, mark, rest = key.path.partition("[*]")
        if rest and is_plain(key.path) and not key.is_constant:
            inside[holder + mark] = inside.get(holder + mark, 0) + 1
    best = max(inside, key=inside.__getitem__, default=None)
    outside = sum(not key.is_listed and _fields_of(key) is not None for key in keys)
    return best if best and inside[best] >= max(outside, 2) else None


def propose(keys: list[KeyCensus]) -> Iterator[tuple[str, str]]:
    """Each setting's name and value."""
    keys = [key for key in keys if is_plain(key.path)]
    time = next((key for key in keys if _is_time(key)), None)
    fields = [field for key in keys if not _is_time(key) and (field := _fields_of(key))]
    basket = next((key for key in keys if not key.is_listed and _BASKET_NAMES.fullmatch(_name(key))), None)
    if items := _items(keys, listed=True, by_name=True):
        yield "items", items.path.removesuffix("[*]") or "[*]"
    elif basket and (items := _items(keys, listed=False, by_name=True)):
        yield "items", items.path
        yield "basket-by", basket.path
    elif len(fields) < 3 and (items := _items(keys, listed=True, by_name=False)):
        yield "items", items.path.removesuffix("[*]") or "[*]"
    elif fields:
        yield "fields", ",".join(fields[:_MOST_FIELDS])
    if time:
        yield "time", time.path


def ranged(key: KeyCensus) -> str | None:
    """The field with round edges near its median and its ninth decile, if it is a measurement."""
    if not key.is_numeric or not key.numbers or _ID_NAMES.search(key.path):
        return None
    numbers = sorted(key.numbers)
    if max(-numbers[0], numbers[-1]) > 1e9:
        return None
    edges = sorted({float(f"{numbers[len(numbers) * tenths // 10]:.1g}") for tenths in (5, 9)})
    return f"{key.path}={'..'.join(f'{edge:.10g}' for edge in edges)}{'..' * (len(edges) == 1)}"


def _items(keys: list[KeyCensus], *, listed: bool, by_name: bool) -> KeyCensus | None:
    def fits(key: KeyCensus) -> bool:
        if not by_name:
            return key.path.endswith("[*]")
        holder, _, last = key.path.replace("[*]", "").rpartition(".")
        in_items = last in ("id", "code", "name") and bool(_ITEM_NAMES.search(holder.casefold()))
        return in_items or bool(_ITEM_NAMES.fullmatch(_name(key)))

    return next((key for key in keys if key.is_listed == listed and fits(key)), None)


def _fields_of(key: KeyCensus) -> str | None:
    if key.is_constant or "[*]." in key.path or key.path.startswith(("[", "__")):
        return None
    if key.is_nearly_unique or len(key.values) > _MOST_FIELD_VALUES:
        return ranged(key)
    return key.path.removesuffix("[*]")


def _is_time(key: KeyCensus) -> bool:
    if not key.is_listed and (not key.is_numeric or _TIME_NAMES.fullmatch(_name(key))):
        with suppress(Unusable):
            return all(TimeReader(key.path, None).read(text) in SIZE_TELLS_UNIT_MS for text in key.values)
    return False


def _name(key: KeyCensus) -> str:
    return re.sub(r"[\W_]", "", key.path.removesuffix("[*]").rpartition(".")[2]).casefold()
