"""Settings that say where the basket is in a record, and how Kafka's records are encoded."""

from dataclasses import replace

from pydantic import Field, SecretStr

from maxset_consumer.settings.base import Lines, Names, Properties, SecretFile, Settings, reveal, reveal_all
from maxset_topics.records import Format
lazy from maxset_topics.records import Extractor, Registry, Shape


class ShapeSettings(Settings):
    """Records"""

    items: str | None = Field(None, description="Path of the items, such as line_items[*].sku.")
    fields: Names = Field((), description="Paths whose field=value pairs are the items, as a,b.")
    where: Lines = Field((), description="Keep only records with PATH=VALUE or PATH=A,B. Repeatable.")
    exclude: Names = Field((), description="Items to leave out, as a,b.")
    time: str | None = Field(None, description="Path of the event time, instead of the Kafka timestamp.")
    time_format: str | None = Field(
        None, description="Its strptime format, or what a number is: epoch, days or spreadsheet."
    )
    group_by: str | None = Field(None, description="Keep a window for each value of this path, or of @key.")
    basket_by: Lines = Field(
        (), description="Join the records that share this path into a basket. Repeat it for a compound id."
    )

    def shape(self) -> Shape:
        return Shape(
            items=self.items,
            fields=self.fields,
            where=self.where,
            exclude=self.exclude,
            time=self.time,
            time_format=self.time_format,
            group_by=self.group_by,
            basket_by=self.basket_by or None,
        )


class EncodingSettings(ShapeSettings):
    """Encoding"""

    format: Format = Field("auto", description="The values' encoding.")
    registry_url: SecretStr | None = Field(None, description="Schema Registry, for Avro and Protobuf.")
    registry_auth: SecretStr | None = Field(None, description="USER:PASSWORD for the registry.")
    registry_auth_file: SecretFile = Field(None, description="A file that holds USER:PASSWORD.")
    registry: Properties = Field({}, description="Any registry client property, as NAME=VALUE. Repeatable.")

    def extractor(self, topic: str | None = None) -> Extractor:
        if topic is None and isinstance(own := getattr(self, "topic", None), str):
            topic = own
        url, auth = reveal(self.registry_url), reveal(self.registry_auth or self.registry_auth_file)
        properties = ({"basic.auth.user.info": auth} if auth else {}) | reveal_all(self.registry)
        registry = Registry(url, properties, topic) if url else None
        return Extractor(replace(self.shape(), format=self.format), registry, topic)
