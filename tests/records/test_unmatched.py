import json

import pytest

from maxset_topics.records import Extractor, Shape

RECORD = {
    "http": {"status": 503},
    "region": "eu",
    "zone": None,
    "tags": [],
    "lines": [{"sku": "TEA"}],
    "ts": 1,
}


def unmatched(*batches, **shape):
    extractor = Extractor(Shape(**{"items": "lines[*].sku", **shape}))
    for batch in batches:
        values = [json.dumps(each).encode() if isinstance(each, dict) else each for each in batch]
        extractor.extract(values, [b'{"store": 7}'] * len(batch), [[("ce_type", b"sale")]] * len(batch))
    return extractor.unmatched_paths()


@pytest.mark.parametrize(
    ("shape", "path", "nearest"),
    [
        ({"fields": ("region", "http.stauts")}, "http.stauts", "http.status"),
        ({"fields": ("status",)}, "status", "http.status"),
        ({"where": ("Regoin!=us",)}, "Regoin", "region"),
        ({"where": ("@header.ce-type=sale",)}, "@header.ce-type", "@header.ce_type"),
        ({"items": "lines[*].skus"}, "lines[*].skus", "lines[*].sku"),
        ({"items": "lines.sku"}, "lines.sku", "lines[*].sku"),
        ({"items": "lines[?sku].skuu"}, "lines[?sku].skuu", "lines[*].sku"),
        ({"group_by": "@key.stor"}, "@key.stor", "@key.store"),
        ({"basket_by": ("region", "zones")}, "zones", "zone"),
        ({"time": "TS"}, "TS", "ts"),
        ({"fields": ("http.method",)}, "http.method", None),
        ({"fields": ("region", "region2")}, "region2", None),
    ],
)
def test_a_path_that_no_record_has_is_named_with_the_nearest_key(shape, path, nearest):
    assert unmatched([RECORD, {**RECORD, "lines": []}], **shape) == [(path, nearest)]


def test_null_empty_and_rare_keys_are_no_mistake():
    assert unmatched([RECORD] * 600, [{"rare": 1}], [RECORD], fields=("zone", "tags", "rare")) == []


def test_nothing_is_said_until_a_record_has_been_read():
    assert unmatched([None, b"junk"], [], fields=("regoin",)) == []
    assert unmatched([None, b"junk"], [RECORD], fields=("regoin",)) == [("regoin", "region")]


def test_a_value_is_never_offered():
    assert unmatched([{**RECORD, "note": "colours"}], fields=("colour",)) == [("colour", None)]
