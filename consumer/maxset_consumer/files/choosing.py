"""The one rule for tables: read one that fits exactly one layout, and otherwise show each and stop."""

from collections.abc import Callable
from contextlib import suppress

from maxset.errors import MaxsetError
from maxset_consumer.files.headers import Row
from maxset_consumer.files.layout import Layout, layout_of
from maxset_consumer.files.readings.fitting import readings
from maxset_consumer.files.readings.sample import Reading
from maxset_consumer.files.settings import FileSettings
from maxset_consumer.files.source import FileError
from maxset_consumer.files.tables import select_table
from maxset_consumer.tables import join_items
from maxset_topics.records import Extractor

_BASKETS_SHOWN, _ITEMS_SHOWN, _CHARACTERS_SHOWN = 3, 8, 40


def choose_layout(sample: list[Row], settings: FileSettings, tell: Callable[[str], None]) -> Layout:
    found = list({str(each.changes): each for each in readings(sample, settings)}.values())
    if len(found) == 1:
        given = settings.model_dump(include=set(found[0].changes))
        news = {name: value for name, value in found[0].changes.items() if given[name] != value}
        if found[0].words:
            tell(f"Reading {found[0]._replace(changes=news)}.")
        return layout_of(sample, settings.model_copy(update=found[0].changes))
    error = FileError("the table can be read in several ways. Add the flags of the right one:")
    for reading in found:
        with suppress(MaxsetError):
            baskets = _first_baskets(reading, sample, settings)
            if not baskets:
                continue
            error.add_note(f"  {reading}")
            error.add_note(f"      {'  '.join(map(_spelt, baskets))}")
    raise error


def _first_baskets(reading: Reading, sample: list[Row], settings: FileSettings) -> list[list[str]]:
    """As those very flags give them."""
    rows = sample[reading.changes.get("skip_lines", 0) :]
    layout = layout_of(rows, settings.model_copy(update=reading.changes))
    batch = select_table(layout, [*map(list, rows[layout.first_row :])], Extractor(layout.shape))
    baskets = batch.baskets
    if batch.ids is not None:
        baskets = baskets.combine(batch.ids.items, batch.ids.name_count)
    return baskets.take(slice(_BASKETS_SHOWN)).to_lists() if len(baskets.items) else []


def _spelt(basket: list[str]) -> str:
    items = [item[:_CHARACTERS_SHOWN] for item in basket[:_ITEMS_SHOWN]]
    return f"[{join_items(items)}{', ...' * (len(basket) > _ITEMS_SHOWN)}]"
