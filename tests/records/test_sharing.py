import json

from maxset_topics.records import Extractor, Shape

VALUES = [
    json.dumps({"items": ["a", "b"], "shop": "s1"}).encode(),
    b"broken",
    None,
    b'["c"]',
    b'{"items": ["d"], "shop": "\xff"}',
]
KEYS = [b'{"id": 1}', None, b"2", b'{"id": 3}', None]


def outcome(extracted):
    groups = extracted.groups and extracted.groups.to_lists()
    return extracted.baskets.to_lists(), extracted.origins.tolist(), groups, extracted.rejected


def test_the_topic_is_a_path():
    shape = Shape(items="items", fields=("@topic",), group_by="@topic", where=("@topic=orders",))
    assert outcome(Extractor(shape, topic="orders").extract(VALUES[:1])) == (
        [["@topic=orders", "a", "b"]],
        [0],
        [["orders"]],
        [],
    )
    assert Extractor(shape, topic="returns").extract(VALUES[:1]).filtered == 1


def test_a_file_has_no_topic():
    [rejection] = Extractor(Shape(fields=("@topic",))).extract(VALUES[:1]).rejected
    assert rejection.reason == "no_items"


def test_shapes_that_share_a_batch_decode_it_once_and_give_what_they_would_alone():
    shapes = [
        Shape(group_by="shop"),
        Shape(),
        Shape("items", exclude=("a",)),
        Shape(fields=("shop", "@key.id")),
        Shape(),
    ]
    shared = {}
    for shape in shapes:
        together = Extractor(shape).extract(VALUES, KEYS, None, shared)
        assert outcome(together) == outcome(Extractor(shape).extract(VALUES, KEYS))
    assert len(shared) == 1
