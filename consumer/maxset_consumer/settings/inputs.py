"""Settings that say which topics are read, and how each of them is."""

import fnmatch
import re
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from maxset_consumer.settings.base import GivenSettings, Seconds, SettingsError, validated
from maxset_consumer.settings.shape import EncodingSettings, ShapeSettings

READING_KEYS = frozenset({*ShapeSettings.model_fields, "format"})  # those that each input may have its own of
REGISTRY_KEYS = EncodingSettings.model_fields.keys() - READING_KEYS


def is_pattern(topic: str) -> bool:
    return topic.startswith("^") or "*" in topic


def only_topic(topics: Collection[str]) -> str | None:
    """None if there are several, or may come to be."""
    first, *others = topics
    return None if others or is_pattern(first) else first


def matches(patterns: Iterable[str], topic: str) -> bool:
    """A pattern has `*` for any text, or starts with `^` and is a regular expression for the whole name."""
    return any(
        re.fullmatch(each, topic) if each.startswith("^") else fnmatch.fnmatchcase(topic, each)
        for each in patterns
    )


def split_topics(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    lines = filter(None, map(str.strip, value.splitlines()))
    return [each.strip() for line in lines for each in ([line] if line.startswith("^") else line.split(","))]


def _checked(topics: tuple[str, ...]) -> tuple[str, ...]:
    for topic in topics:
        try:
            if not re.fullmatch(r"\^.+|[A-Za-z0-9._*-]{1,249}", topic):
                raise ValueError(f"{topic!r} is neither a topic's name nor a pattern such as orders-*")
            matches([topic], "")
        except re.error as error:
            raise ValueError(f"{topic!r} is no regular expression: {error}") from None
    if not topics:
        raise ValueError("required")
    return tuple(sorted(set(topics)))


type Topics = Annotated[tuple[str, ...], BeforeValidator(split_topics), AfterValidator(_checked)]


class _Reading(EncodingSettings, GivenSettings):
    pass


def _plain(tables: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """In one spelling, and with what files hold in place of their paths."""
    plain = {}
    for topic, table in sorted(tables.items()):
        try:
            plain[topic] = validated(_Reading, table).model_dump(mode="json", exclude_unset=True)
        except SettingsError as error:
            raise ValueError(f"{topic}: {error}") from None
    return plain


class InputSettings(EncodingSettings):
    """Input"""

    topic: Topics = Field(description="The topic to read, or a pattern such as orders-*. Repeatable.")
    input: Annotated[dict[str, dict[str, Any]], AfterValidator(_plain)] = Field({})
    max_clock_skew: Seconds = Field(300, description="Reject records dated further ahead than this.")
    basket_gap: Seconds = Field(30, description="With basket-by: a basket closes after this quiet gap.")
    basket_bucket: Seconds | None = Field(None, description="With basket-by: close by time bucket instead.")
    basket_grace: Seconds = Field(30, description="With basket-by: how far out of order a line may come.")

    def reading(self, topic: str) -> EncodingSettings:
        """How this topic's records are read. A table under its own name goes before one under a pattern."""
        tables = (table for pattern, table in self.input.items() if matches([pattern], topic))
        own = self.input.get(topic) or next(tables, {})
        reading = validated(_Reading, self.model_dump(mode="json", include=set(READING_KEYS)) | own)
        changes = {key: getattr(self, key) for key in REGISTRY_KEYS}
        if reading.unwrap == "debezium" and not reading.upsert_by and not only_topic(self.topic):
            changes["upsert_by"] = ("@key", "@topic")  # each table has keys of its own
        return reading.model_copy(update=changes)

    @cached_property
    def revises(self) -> bool:
        """Whether records replace and remove earlier ones."""
        return any(reading.has_row_ids for reading in self.readings)

    @property
    def readings(self) -> list[EncodingSettings]:
        """Each way in which some topic is read."""
        return [self.reading(topic) for topic in dict.fromkeys([*self.topic, *self.input])]

    @model_validator(mode="after")
    def _records_can_be_read(self) -> Self:
        if self.basket_bucket and not self.basket_by:
            raise ValueError("--basket-bucket needs --basket-by")
        if all(reading.cancels for reading in self.readings):
            raise ValueError("cancels belongs in the table of one input, beside another that has the lines")
        if self.basket_bucket and self.revises:
            raise ValueError("--basket-bucket cannot be used with revisions, where a basket never closes")
        for reading in self.readings:
            if reading.cancels and not reading.basket_by:
                raise ValueError("cancels needs basket_by, the path of the basket's id")
            if reading.has_row_ids != self.revises:
                raise ValueError('if one input has revisions, each needs upsert_by or unwrap = "debezium"')
            reading.shape()
            for key in ("group_by", "basket_by"):
                if bool(getattr(reading, key)) != bool(getattr(self, key)):
                    raise ValueError(f"set {key} for every input or for none")
        if len({bool(reading.value) for reading in self.readings if not reading.cancels}) > 1:
            raise ValueError("set value for every input or for none")
        return self
