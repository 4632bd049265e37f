"""The published JSON Schemas, by the name of their message."""

import json
from pathlib import Path

from jsonschema import Draft202012Validator

VALIDATORS = {
    path.name.partition(".")[0]: Draft202012Validator(json.loads(path.read_text()))
    for path in (Path(__file__).parents[2] / "schemas").glob("*.schema.json")
}
