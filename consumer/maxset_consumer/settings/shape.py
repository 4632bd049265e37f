"""Settings that say where the basket is in a record, and how Kafka's records are encoded."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SecretStr

from maxset_consumer.settings.base import Lines, Names, Properties, SecretFile, Settings, reveal, reveal_all
from maxset_topics.records import Format
lazy from maxset_topics.records import Extractor, Registry, Shape
lazy from maxset_topics.records.lookup import read_lookup

EXPLAIN = "Rank the combinations behind the records that meet this, written as for where. Repeatable."


def _categories(value: object) -> object:
    if isinstance(value, str | Path):
        return read_lookup(*map(Path, str(value).splitlines()))
    if isinstance(value, dict):
        return {item: [given] if isinstance(given, str) else given for item, given in value.items()}
    return value


# It is set to a path and holds what the file says, so that it means the same on any machine.
type Lookup = Annotated[dict[str, tuple[str, ...]], BeforeValidator(_categories)]


class ShapeSettings(Settings):
    """Records"""

    items: str | None = Field(None, description="Path of the items, such as line_items[*].sku.")
    fields: Names = Field(
        (), description="Paths whose field=value pairs are the items, as a,b.*,name=c.d,ms=100..500."
    )
    each: str | None = Field(None, description="Path of a list, each of whose elements is a record.")
    unwrap: Literal["debezium", "otlp"] | None = Field(None, description="The envelope that records come in.")
    where: Lines = Field(
        (), description="Keep only records with PATH=A,B, PATH!=A, PATH=PREFIX* or PATH>=500. Repeatable."
    )
    lookup: Lookup = Field({}, description="A CSV file of items and the categories that replace them.")
    exclude: Names = Field((), description="Items to leave out, as a,b.")
    time: str | None = Field(None, description="Path of the event time, instead of the Kafka timestamp.")
    time_format: str | None = Field(
        None, description="Its strptime format, or what a number is: epoch, days or spreadsheet."
    )
    group_by: str | None = Field(None, description="Keep a window for each value of this path, or of @key.")
    basket_by: Lines = Field(
        (), description="Join the records that share this path into a basket. Repeat it for a compound id."
    )
    upsert_by: Lines = Field(
        (), description="A later record with this id replaces the earlier. Repeat it for a compound id."
    )
    weight: str | None = Field(None, description="Path of how many baskets a record stands for.")
    value: str | None = Field(
        None, description="Path of what each item is worth, such as line_items[*].total."
    )
    explain: Lines = Field((), description=EXPLAIN)
    cancels: bool = False  # the records stand for whole baskets of lines, and hide them unless they pass

    def shape(self) -> Shape:
        if self.cancels:  # only the id is read, and it stands in for the other columns
            ids = self.basket_by
            group_by = self.group_by and ids[0]
            return Shape(None, ids[:1], self.where, group_by=group_by, unwrap=self.unwrap, upsert_by=ids)
        return Shape(
            items=self.items,
            fields=self.fields,
            where=self.where,
            exclude=self.exclude,
            time=self.time,
            time_format=self.time_format,
            group_by=self.group_by,
            basket_by=self.basket_by or None,
            each=self.each,
            unwrap=self.unwrap,
            lookup=self.lookup,
            upsert_by=self.upsert_by or None,
            weight=self.weight,
            mark=self.explain,
            value=self.value,
        )

    @property
    def has_row_ids(self) -> bool:
        return bool(self.upsert_by or self.unwrap == "debezium" or self.cancels)


class EncodingSettings(ShapeSettings):
    """Encoding"""

    format: Format = Field("auto", description="The values' encoding.")
    registry_url: SecretStr | None = Field(None, description="Schema Registry, for Avro and Protobuf.")
    registry_auth: SecretStr | None = Field(None, description="USER:PASSWORD for the registry.")
    registry_auth_file: SecretFile = Field(None, description="A file that holds USER:PASSWORD.")
    registry: Properties = Field({}, description="Any registry client property, as NAME=VALUE. Repeatable.")

    def open_registry(self, topic: str | None = None) -> Registry | None:
        url, auth = reveal(self.registry_url), reveal(self.registry_auth or self.registry_auth_file)
        properties = ({"basic.auth.user.info": auth} if auth else {}) | reveal_all(self.registry)
        return Registry(url, properties, topic) if url else None

    def extractor(self, topic: str | None = None) -> Extractor:
        return Extractor(replace(self.shape(), format=self.format), self.open_registry(topic), topic)
