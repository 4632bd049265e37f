"""Short ways to put records through an extractor, and to look at what comes out."""

import json

from maxset_topics.batch import Effect
from maxset_topics.records import Extractor, Shape


def encoded(record):
    return record if record is None or isinstance(record, bytes) else json.dumps(record).encode()


def extract(records, keys=None, headers=None, registry=None, **shape):
    keys = keys and list(map(encoded, keys))
    return Extractor(Shape(**shape), registry).extract(list(map(encoded, records)), keys, headers)


def baskets(extracted):
    return [sorted(basket) for basket in extracted.baskets.to_lists()]


def reasons(extracted):
    return {rejection.row: rejection.reason for rejection in extracted.rejected}


def labels(column):
    return [label for [label] in column.to_lists()]


def changes(extracted):
    """Each entry as its effect's name, its row's id and its items."""
    effects = [Effect(effect).name for effect in extracted.effects]
    return list(zip(effects, labels(extracted.row_ids), baskets(extracted), strict=True))


def table_of(extracted):
    """The items of each row that is left."""
    table = {}
    for effect, row_id, items in changes(extracted):
        if effect == "TRUNCATE":
            table.clear()
        elif effect == "REMOVE":
            table.pop(row_id, None)
        else:
            table[row_id] = items
    return table


def assert_alone_as_together(records, keys=None, **shape):
    """A record's fate must not depend on the others in its batch, nor on another shape's reading them."""

    def fates(extracted, first=0):
        columns = [extracted.origins + first, extracted.times, extracted.effects]
        columns = [column.tolist() for column in columns if column is not None]
        columns += [each.to_lists() for each in (extracted.groups, extracted.row_ids) if each is not None]
        rejected = [(row + first, *why) for row, *why in extracted.rejected]
        return list(zip(baskets(extracted), *columns, strict=True)), rejected

    values, keys = list(map(encoded, records)), list(map(encoded, keys or [None] * len(records)))
    extractor, shared = Extractor(Shape(**shape)), {}
    alone = [fates(extractor.extract([value], [keys[row]]), row) for row, value in enumerate(values)]
    expected = tuple([fate for each in alone for fate in each[side]] for side in (0, 1))
    for _ in range(2):
        assert fates(extractor.extract(values, keys, None, shared)) == expected
    assert expected[0]


def damaged(rng, value, chance=0.03):
    """The same JSON value, with some parts dropped or replaced by others of any type."""
    if rng.random() < chance:
        return rng.choice(
            [None, True, 0, -1, 1.5, 10**400, "", "x", "{", '{"a":1}', [], [[1]], {}, {"a": {}}]
        )
    if type(value) is dict:
        return {key: damaged(rng, each, chance) for key, each in value.items() if rng.random() > chance}
    return [damaged(rng, each, chance) for each in value] if type(value) is list else value
