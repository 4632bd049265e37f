"""JSON Schemas and an AsyncAPI document, generated from the message types.

`python -m maxset_topics.schemas FOLDER` writes them.
"""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from maxset_topics.messages import (
    Change,
    Failure,
    Incident,
    KeyedCompanions,
    Rejected,
    Request,
    Snapshot,
    Status,
)

# For each topic: what the worker does with it, and its messages.
_CHANNELS: dict[str, tuple[str, tuple[type[msgspec.Struct], ...]]] = {
    "requests": ("receive", (Request,)),
    "results": ("send", (Snapshot, Failure)),
    "status": ("send", (Status,)),
    "changes": ("send", (Change, Incident)),
    "companions": ("send", (KeyedCompanions,)),
    "rejected": ("send", (Rejected,)),
}
_MESSAGES = [message for _, messages in _CHANNELS.values() for message in messages]
# The messages that release 0.1.0 wrote lack these, and stay valid.
_NEWER_FIELDS = {(Snapshot, name) for name in ("rules_found", "loading", "lag", "left_out")}


def documents() -> dict[str, str]:
    """The text of each file, by name."""
    contents = {f"{message.__name__.lower()}.schema.json": _json_schema(message) for message in _MESSAGES}
    contents["asyncapi.json"] = _asyncapi()
    return {name: json.dumps(content, indent=2) + "\n" for name, content in contents.items()}


def _schemas(messages: list[type[msgspec.Struct]], prefix: str) -> dict[str, Any]:
    _, schemas = msgspec.json.schema_components(messages, ref_template=prefix + "{name}")
    for schema in schemas.values():
        for option in schema.get("properties", {}).get("value", {}).get("anyOf", ()):
            if option.get("format") == "decimal":  # msgspec would write text, and we write every digit bare
                option["type"] = "number"
    for message in messages:
        if message is not Request:  # the worker writes every field, whatever a reader would assume without it
            schema = schemas[message.__name__]
            unset = {each.name for each in msgspec.structs.fields(message) if each.default is msgspec.UNSET}
            schema["required"] = [
                name
                for name in schema["properties"]
                if (message, name) not in _NEWER_FIELDS and name not in unset
            ]
    return schemas


def _json_schema(message: type[msgspec.Struct]) -> dict[str, Any]:
    schemas = _schemas([message], "#/$defs/")
    root = schemas.pop(message.__name__)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": schemas}


def _asyncapi() -> dict[str, Any]:
    operations: dict[str, Any] = {
        role: {"action": action, "channel": {"$ref": f"#/channels/{role}"}}
        for role, (action, _) in _CHANNELS.items()
    }
    operations["requests"]["reply"] = {"channel": {"$ref": "#/channels/results"}}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "maxset worker", "version": version("maxset")},
        "defaultContentType": "application/json",
        "channels": {
            role: {
                "address": f"{{name}}.{role}",
                "parameters": {"name": {"description": "The worker's --name.", "default": "maxset"}},
                "messages": {message.__name__: _asyncapi_message(message) for message in messages},
            }
            for role, (_, messages) in _CHANNELS.items()
        },
        "operations": operations,
        "components": {"schemas": _schemas(_MESSAGES, "#/components/schemas/")},
    }


def _asyncapi_message(message: type[msgspec.Struct]) -> dict[str, Any]:
    described = {"summary": message.__doc__, "payload": {"$ref": f"#/components/schemas/{message.__name__}"}}
    if "request_id" in message.__struct_fields__:
        described["correlationId"] = {"location": "$message.payload#/request_id"}
    return described


if __name__ == "__main__":
    for name, text in documents().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
