"""Schemas from a Confluent-compatible Schema Registry, compiled into readers."""

import json
import re
import subprocess
import uuid
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from io import BytesIO
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Literal

from maxset_topics.records.errors import RegistryUnavailable, ShapeError, Unusable

if TYPE_CHECKING:
    from confluent_kafka.schema_registry import Schema

Reader = Callable[[bytes], Any]
type Part = Literal["key", "value"]

# The caller retries, and must stay free to answer its consumer group meanwhile.
_DEFAULTS = {"timeout": 5.0, "max.retries": 0}
_NUMERIC = re.compile(r"timeout|cache\..*|(max\.)?retries.*")
_SCHEMA_NOT_FOUND = 40403
_NOT_OFFERED = (400, 403, 405, 422, 501)  # from a working registry, for a request that not all of them serve
_CONTEXT = re.compile(r":\.[^:]*:")  # how a subject starts, unless it is in the default context
# In any other spelling, a password could not be told from the rest and kept out of messages.
_URL = re.compile(r" *https?://([^/?#\[\]]*@)?[^@]+")


class Registry:
    """Fetches each schema once. `properties` are those of Confluent's `SchemaRegistryClient`.

    Each schema context has ids of its own. The registry tells them apart by the subjects of `topic`.
    """

    def __init__(self, url: str, properties: dict[str, str] | None = None, topic: str | None = None) -> None:
        try:
            from confluent_kafka.schema_registry import SchemaRegistryClient

            from maxset_topics.records import avro, protobuf
        except ImportError:
            raise ShapeError("Schema Registry needs an extra: pip install 'maxset[registry]'") from None
        self._compilers: dict[str, Callable[[str, dict[str, str]], Reader]] = {
            "AVRO": avro.AvroReader,
            "PROTOBUF": protobuf.compile_reader,
        }
        if not all(map(_URL.fullmatch, url.split(","))):
            raise ShapeError(
                "--registry-url: expected http://HOST or https://HOST; "
                "give a password with punctuation in it as --registry-auth"
            )
        self.address = re.sub(r"//[^/]*@", "//", url)  # without any password
        try:
            given = {
                name: float(value) if _NUMERIC.fullmatch(name) else value
                for name, value in (properties or {}).items()
            }
            config = {**_DEFAULTS, **given, "url": url}
            # The client caches a schema whatever form was asked for, so each form has a client.
            self._clients = {None: SchemaRegistryClient(config), "serialized": SchemaRegistryClient(config)}
        except (ValueError, TypeError, OSError) as error:
            raise ShapeError(f"the Schema Registry settings are wrong: {error}") from None
        self._topic = topic
        self._readers: dict[tuple[bytes, Part], Reader | None] = {}
        self._failures: dict[tuple[bytes, Part], Unusable] = {}

    def reader(self, schema_id: bytes, part: Part = "value") -> Reader | None:
        """The reader for an id as it is on the wire, or None if the schema describes JSON."""
        wanted = schema_id, part
        if wanted not in self._readers:
            if known := self._failures.get(wanted):
                raise Unusable(known.reason, known.detail)
            try:
                self._readers[wanted] = self._load(schema_id, self._topic and f"{self._topic}-{part}")
            except Unusable as failure:
                self._failures[wanted] = failure
                raise
        return self._readers[wanted]

    def forget_failures(self) -> None:
        """Ask again about ids that were unknown, since they may have been registered by now."""
        self._failures = {key: fault for key, fault in self._failures.items() if fault.reason == "bad_schema"}

    def writer(
        self, topic: str, avro_schema: dict[str, Any], to_record: Callable[[bytes], Any]
    ) -> Callable[[bytes], bytes]:
        """Register the schema of a topic's values. Returns what turns one into framed Avro."""
        import fastavro
        from confluent_kafka.schema_registry import Schema

        text = json.dumps(avro_schema)
        number = self._ask(None, methodcaller("register_schema", f"{topic}-value", Schema(text, "AVRO")))
        frame, parsed = b"\0" + number.to_bytes(4), fastavro.parse_schema(json.loads(text))

        def write(value: bytes) -> bytes:
            (body := BytesIO()).write(frame)
            fastavro.schemaless_writer(body, parsed, to_record(value))
            return body.getvalue()

        return write

    def ping(self) -> None:
        """Raise `RegistryUnavailable` unless the registry answers."""
        self._ask(None, methodcaller("get_schema_types"))

    def _load(self, schema_id: bytes, subject: str | None) -> Reader | None:
        number = int.from_bytes(schema_id[1:])
        name = str(uuid.UUID(int=number) if schema_id[0] else number)
        fetch = ("get_schema_by_guid", name) if schema_id[0] else ("get_schema", number, subject)
        try:
            schema = self._ask(None, methodcaller(*fetch), name)
        except Unusable:
            if subject is None or schema_id[0]:
                raise
            return self._load(schema_id, None)  # some registries look only under the subject that is named
        if schema.schema_type == "JSON":
            return None
        context = self._context_of(number, subject) if schema.references and not schema_id[0] else ""
        try:
            return self._compile(schema, name, None, context)
        except Unusable:
            if schema.schema_type == "PROTOBUF":
                # Confluent's parser takes source that protoc does not, and can serve what it made of it.
                with suppress(Unusable):
                    schema = self._ask(
                        "serialized", methodcaller(*fetch, fmt="serialized"), name, optional=True
                    )
                    return self._compile(schema, name, "serialized", context)
            raise

    def _context_of(self, number: int, subject: str | None) -> str:
        with suppress(Unusable):
            fetch = methodcaller("get_schema_versions", number, subject)
            for version in self._ask(None, fetch, str(number), optional=True):
                return _context(version.subject)
        return ""

    def _compile(self, schema: Schema, name: str, form: str | None, context: str) -> Reader:
        references: dict[str, str] = {}
        self._gather_references(schema, form, context, references, set())
        try:
            return self._compilers[schema.schema_type or "AVRO"](str(schema.schema_str), references)
        except (OSError, subprocess.TimeoutExpired) as error:  # this machine's fault, and not the schema's
            raise RegistryUnavailable(f"cannot compile schema {name} ({error})") from None
        except Exception as error:  # each schema parser has errors of its own
            raise Unusable("bad_schema", f"schema {name} cannot be used ({type(error).__name__})") from None

    def _gather_references(
        self, schema: Schema, form: str | None, context: str, texts: dict[str, str], seen: set[str]
    ) -> None:
        """Fill `texts` with the schemas that `schema` imports, each after its own imports."""
        for reference in schema.references or ():
            name, subject = str(reference.name), str(reference.subject)
            if name not in seen:
                seen.add(name)
                subject = subject if _context(subject) else context + subject
                fetch = methodcaller("get_version", subject, reference.version, True, form)
                imported = self._ask(form, fetch, f"{subject} version {reference.version}").schema
                self._gather_references(imported, form, _context(subject), texts, seen)
                texts[name] = imported.schema_str

    def _ask(
        self,
        form: str | None,
        request: Callable[..., Any],
        wanted: str | None = None,
        *,
        optional: bool = False,
    ) -> Any:
        """Only a working registry's word that it lacks the `wanted` schema condemns a record."""
        for last_try in (False, True):
            try:
                return request(self._clients[form])
            except Exception as error:  # from the network, TLS, OAuth, a proxy's error page or the registry
                status = getattr(error, "http_status_code", None)
                if optional and status in _NOT_OFFERED:
                    break
                if wanted is None or status != HTTPStatus.NOT_FOUND:
                    cause = f"HTTP {status}" if status else type(error).__name__
                    raise RegistryUnavailable(
                        f"Schema Registry at {self.address} is unavailable ({cause})"
                    ) from None
                if last_try or getattr(error, "error_code", None) == _SCHEMA_NOT_FOUND:
                    break
            # A bare 404 comes from a proxy in an outage, but also from a registry for an id it cannot parse.
            self.ping()
        raise Unusable("unknown_schema", f"the registry has no schema {wanted}")


def _context(subject: str) -> str:
    return match[0] if (match := _CONTEXT.match(subject)) else ""
