"""How settings are spelled."""

import csv
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from maxset.errors import MaxsetError
from maxset_topics.durations import UNIT_SECONDS

MOST_SECONDS = 100 * 365 * 86400


class SettingsError(MaxsetError, ValueError):
    """A setting is missing, misspelled or at odds with another."""


class Settings(BaseSettings):
    """The base of each command's settings."""

    model_config = SettingsConfigDict(
        env_prefix="MAXSET_",
        env_prefix_target="all",
        env_ignore_empty=True,
        enable_decoding=False,
        frozen=True,
        defer_build=True,
    )
    flags_only: ClassVar[Collection[str]] = ()
    file_only: ClassVar[Collection[str]] = ("input", "cancels")


class GivenSettings(Settings):
    """A base for settings that are wholly given, so that no variable of this machine may add to them."""

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, _: type[BaseSettings], init_settings: PydanticBaseSettingsSource, **__: Any
    ) -> tuple[PydanticBaseSettingsSource]:
        return (init_settings,)


def parse_seconds(value: object) -> object:
    """Read `500ms`, `10s`, `15m`, `2h` or `7d`. A bare number is seconds."""
    if not isinstance(value, str):
        return value
    match = re.fullmatch(rf"(\d+(?:\.\d+)?) ?({'|'.join(UNIT_SECONDS)})?", value.strip())
    if not match:
        raise ValueError("expected a duration such as 500ms, 10s, 15m, 2h or 7d")
    return float(match[1]) * UNIT_SECONDS[match[2] or "s"]


def _lines(value: object) -> object:
    return [line for line in value.splitlines() if line.strip()] if isinstance(value, str) else value


def _names(value: object) -> object:
    if not isinstance(value, str):
        return value
    return [name for row in csv.reader(value.splitlines(), skipinitialspace=True) for name in row if name]


def _flattened(table: dict[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    """A TOML table's properties. TOML reads the dots of an unquoted name as tables within tables."""
    for key, item in table.items():
        if isinstance(item, dict):
            yield from _flattened(item, f"{prefix}{key}.")
        else:
            yield prefix + key, str(item).lower() if isinstance(item, bool) else str(item)


def _properties(value: object) -> object:
    if isinstance(value, dict):
        return dict(_flattened(value))
    lines = _lines(value)
    if not isinstance(lines, list):
        return lines
    pairs = [str(line).partition("=") for line in lines if not str(line).lstrip().startswith("#")]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError("expected NAME=VALUE")
    return {key.strip(): item.strip() for key, _, item in pairs}


def _file_text(value: object) -> object:
    try:
        return Path(str(value)).read_text(encoding="utf-8-sig").rstrip("\r\n") if value else None
    except OSError as error:
        raise ValueError(f"cannot read {value}: {error.strerror}") from None


type Seconds = Annotated[float, BeforeValidator(parse_seconds), Field(gt=0, le=MOST_SECONDS)]
# A repeated flag, or a variable of several lines, gives one entry a line. TOML lists are taken as they are.
type Lines = Annotated[tuple[str, ...], BeforeValidator(_lines)]
type Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
type NameLists = Annotated[tuple[Names, ...], BeforeValidator(_lines)]
type Properties = Annotated[dict[str, SecretStr], BeforeValidator(_properties)]
# These two are set to a path and hold what the file says.
type SecretFile = Annotated[SecretStr | None, BeforeValidator(_file_text)]
type PropertiesFile = Annotated[Properties | None, BeforeValidator(_file_text)]


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def reveal_all(properties: dict[str, SecretStr] | None) -> dict[str, str]:
    return {name: value.get_secret_value() for name, value in (properties or {}).items()}


def key_of(field: str) -> str:
    """A setting's name. A field that would be a Python keyword has an underscore after it."""
    return field.removesuffix("_")


def flag(name: str) -> str:
    return "--" + key_of(name).replace("_", "-")


def validated[SettingsT: Settings](kind: type[SettingsT], values: Mapping[str, Any]) -> SettingsT:
    """Takes those of the values that the class knows. Empty text, as TOML has no null, means unset."""
    fields = {key_of(name): field for name, field in kind.model_fields.items() if key_of(name) in values}
    unset = {key: field.default for key, field in fields.items() if values[key] == "" and not field.default}
    try:
        return kind(**{key: values[key] for key in fields} | unset)
    except ValidationError as error:
        # Only the name and the rule are shown: the value may be a secret.
        problem = error.errors()[0]
        cause = "required" if problem["type"] == "missing" else problem["msg"].removeprefix("Value error, ")
        raise SettingsError(f"{flag(str(problem['loc'][0]))}: {cause}" if problem["loc"] else cause) from None
