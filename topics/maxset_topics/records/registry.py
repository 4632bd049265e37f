"""Schemas from a Confluent-compatible Schema Registry, compiled into readers."""

import re
import uuid
from collections.abc import Callable
from http import HTTPStatus
from operator import methodcaller
from typing import TYPE_CHECKING, Any

from maxset_topics.records.errors import RegistryUnavailable, ShapeError, Unusable

if TYPE_CHECKING:
    from confluent_kafka.schema_registry import Schema

Reader = Callable[[bytes], Any]

# The caller retries, and must stay free to answer its consumer group meanwhile.
_DEFAULTS = {"timeout": 5.0, "max.retries": 0}
_NUMERIC = re.compile(r"timeout|cache\..*|(max\.)?retries.*")
_SCHEMA_NOT_FOUND = 40403
# In any other spelling, a password could not be told from the rest and kept out of messages.
_URL = re.compile(r" *https?://([^/?#\[\]]*@)?[^@]+")


class Registry:
    """Fetches each schema once. `properties` are those of Confluent's `SchemaRegistryClient`."""

    def __init__(self, url: str, properties: dict[str, str] | None = None) -> None:
        try:
            from confluent_kafka.schema_registry import SchemaRegistryClient

            from maxset_topics.records import avro, protobuf
        except ImportError:
            raise ShapeError("Schema Registry needs an extra: pip install 'maxset[registry]'") from None
        self._compilers = {"AVRO": avro.compile_reader, "PROTOBUF": protobuf.compile_reader}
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
        self._readers: dict[bytes, Reader | None] = {}
        self._failures: dict[bytes, Unusable] = {}

    def reader(self, schema_id: bytes) -> Reader | None:
        """The reader for an id as it is on the wire, or None if the schema describes JSON."""
        if schema_id not in self._readers:
            if known := self._failures.get(schema_id):
                raise Unusable(known.reason, known.detail)
            try:
                self._readers[schema_id] = self._compile(schema_id)
            except Unusable as failure:
                self._failures[schema_id] = failure
                raise
        return self._readers[schema_id]

    def forget_failures(self) -> None:
        """Ask again about ids that were unknown, since they may have been registered by now."""
        self._failures.clear()

    def ping(self) -> None:
        """Raise `RegistryUnavailable` unless the registry answers."""
        self._ask(None, methodcaller("get_schema_types"))

    def _compile(self, schema_id: bytes) -> Reader | None:
        number = int.from_bytes(schema_id[1:])
        name = str(uuid.UUID(int=number) if schema_id[0] else number)

        fetch = ("get_schema_by_guid", name) if schema_id[0] else ("get_schema", number)
        form = None
        schema = self._ask(form, methodcaller(*fetch), name)
        kind = schema.schema_type or "AVRO"
        if kind == "JSON":
            return None
        if kind == "PROTOBUF":
            form = "serialized"
            schema = self._ask(form, methodcaller(*fetch, fmt=form), name)
        references: dict[str, str] = {}
        self._gather_references(schema, form, references, set())
        try:
            return self._compilers[kind](schema.schema_str, references)
        except Exception as error:  # each schema parser has errors of its own
            raise Unusable("bad_schema", f"schema {name} cannot be used ({type(error).__name__})") from None

    def _gather_references(
        self, schema: Schema, form: str | None, texts: dict[str, str], seen: set[str]
    ) -> None:
        """Fill `texts` with the schemas that `schema` imports, each after its own imports."""
        for reference in schema.references or ():
            name = str(reference.name)
            if name not in seen:
                seen.add(name)
                fetch = methodcaller("get_version", reference.subject, reference.version, True, form)
                imported = self._ask(form, fetch, f"{reference.subject} version {reference.version}").schema
                self._gather_references(imported, form, texts, seen)
                texts[name] = imported.schema_str

    def _ask(self, form: str | None, request: Callable[..., Any], wanted: str | None = None) -> Any:
        """Only a working registry's word that it lacks the `wanted` schema condemns a record."""
        for last_try in (False, True):
            try:
                return request(self._clients[form])
            except Exception as error:  # from the network, TLS, OAuth, a proxy's error page or the registry
                status = getattr(error, "http_status_code", None)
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
