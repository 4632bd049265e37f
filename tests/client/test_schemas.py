import json
import re
from pathlib import Path

import msgspec
import pytest
from jsonschema import Draft202012Validator

from maxset_topics.messages import Request
from maxset_topics.schemas import documents

SCHEMAS = Path(__file__).parents[2] / "schemas"


def test_published_files_match_the_message_types():
    published = {path.name: path.read_text() for path in SCHEMAS.iterdir()}
    assert published == documents(), "run: python -m maxset_topics.schemas schemas"


@pytest.mark.parametrize("name", documents())
def test_document_is_well_formed(name):
    document = json.loads(documents()[name])
    for schema in document["components"]["schemas"].values() if name == "asyncapi.json" else [document]:
        Draft202012Validator.check_schema(schema)

    references = []
    json.loads(documents()[name], object_hook=lambda node: references.append(node.get("$ref")))
    for reference in filter(None, references):
        target = document
        for step in reference.removeprefix("#/").split("/"):
            assert step in target, reference
            target = target[step]


@pytest.mark.parametrize(
    ("request_", "valid"),
    [
        ({"request_id": "a"}, True),
        ({"request_id": "a", "kind": "closed", "count": [["x", "y"]], "top": None}, True),
        ({}, False),
        ({"request_id": ""}, False),
        ({"request_id": "a", "kind": "largest"}, False),
        ({"request_id": "a", "min_suport": 0.1}, False),
        ({"request_id": "a", "version": 2}, False),
    ],
)
def test_request_schema_agrees_with_the_decoder(request_, valid):
    assert Draft202012Validator(json.loads(documents()["request.schema.json"])).is_valid(request_) == valid
    try:
        msgspec.convert(request_, Request)
    except msgspec.ValidationError:
        assert not valid
    else:
        assert valid


def test_the_manuals_examples_fit_the_schemas():
    manual = (SCHEMAS.parent / "docs" / "messages.md").read_text()
    examples = re.findall(r"```json\n(.*?)```", manual, re.DOTALL)
    names = ("snapshot", "request", "failure", "status", "change", "incident", "keyedcompanions", "rejected")
    for name, example in zip(names, examples, strict=True):
        Draft202012Validator(json.loads(documents()[f"{name}.schema.json"])).validate(json.loads(example))
