"""How flags, variables, the TOML file and its tables combine."""

import difflib
import re
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from pydantic_settings import EnvSettingsSource

from maxset_consumer.settings.analysis import DEPLOYED_KEYS
from maxset_consumer.settings.base import Settings, SettingsError, key_of, validated
from maxset_consumer.settings.inputs import READING_KEYS, is_pattern, matches, split_topics
from maxset_consumer.settings.shape import ShapeSettings

type Table = dict[str, Any]

# One spelling of the threshold overrides the other when it comes from a stronger source.
_RIVALS = {"min_support", "min_count"}
_FILTERS = ("where", "exclude")  # an input's and an analysis's both hold
_ANALYSIS_KEYS = DEPLOYED_KEYS - {"analysis"}


def load[SettingsT: Settings](kind: type[SettingsT], flags: Table, config: Path | None = None) -> SettingsT:
    """For a command that has no use for the settings of analyses."""
    return validated(kind, _defaults(kind, flags, config)[0])


def load_each[SettingsT: Settings](
    kind: type[SettingsT], flags: Table, config: Path | None = None
) -> list[SettingsT]:
    """The settings of each analysis that is chosen, or else of all. Flags override one that is chosen."""
    defaults, tables = _defaults(kind, flags, config)
    chosen = _chosen(defaults.get("analysis"), tables)
    loaded = []
    for name in chosen or tables or [""]:
        own = _layered(_shared(kind, tables.get(name, {})), _keyed(flags) if chosen else {})
        try:
            values = _layered(defaults, own) | {"analysis": [name] if name else []}
            if "input" in kind.model_fields:
                values |= _with_inputs(values, defaults, own, tables.values())
            loaded.append(validated(kind, values))
        except SettingsError as error:
            raise SettingsError(f"analysis {name}: {error}" if name else str(error)) from None
    return loaded


def _defaults(kind: type[Settings], flags: Table, config: Path | None) -> tuple[Table, dict[str, Table]]:
    """Flags over variables over the file, and apart from those the file's table for each analysis."""
    file = _read_toml(config) if config else {}
    tables = file.pop("analysis") if isinstance(file.get("analysis"), dict) else {}
    unset = dict.fromkeys(kind.flags_only)  # or the class itself would read their variables
    return _layered(
        unset, _shared(kind, file), _shared(kind, EnvSettingsSource(kind)()), _keyed(flags)
    ), tables


def _keyed(flags: Table) -> Table:
    return {key_of(name): value for name, value in flags.items()}


def _shared(kind: type[Settings], table: Table) -> Table:
    return {key: value for key, value in table.items() if key not in kind.flags_only}


def _layered(*layers: Table) -> Table:
    values: Table = {}
    for layer in layers:
        if layer.keys() & _RIVALS:
            values |= dict.fromkeys(_RIVALS)
        values |= layer
    return values


def _chosen(given: Any, tables: Collection[str]) -> list[str]:
    names = [*dict.fromkeys(map(str, split_topics(given) or ()))]
    for name in names or tables:
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name):
            raise SettingsError(f"analysis {name!r}: a name has up to 64 letters, digits, dots, _ and -")
        if tables and name not in tables:
            raise SettingsError(f"--analysis {name}: the file has only {', '.join(tables)}")
    return names


def _with_inputs(values: Table, defaults: Table, own: Table, analyses: Collection[Table]) -> Table:
    """The topics of one analysis, and what is particular to each of them."""
    common, particular = defaults.get("input", {}), own.get("input", {})
    if not (common or particular):
        return {}
    topics = split_topics(values.get("topic")) or [*common | particular]
    everyones = [
        *topics,
        *(topic for each in (defaults, *analyses) for topic in split_topics(each.get("topic", ()))),
    ]
    for name in common | particular:
        if not _is_among(name, everyones):
            raise SettingsError(f"[input.{name}] is none of the topics that are read")
    tables = {
        name: _input_table(name, common.get(name, {}), own, particular.get(name, {}))
        for name in common | particular
        if _is_among(name, topics)
    }
    # Whether there are groups, or lines, is a fact about the whole analysis.
    everywhere = {
        key: tables[topics[0]][key]
        for key in ("group_by", "basket_by")
        if not values.get(key) and all(key in tables.get(topic, ()) for topic in topics)
    }
    return {"topic": topics, "input": tables} | everywhere


def _is_among(name: str, topics: Collection[str]) -> bool:
    return matches(topics, name) or any(
        matches([name], topic) or (is_pattern(topic) and is_pattern(name)) for topic in topics
    )


def _input_table(topic: str, common: Table, analysis: Table, particular: Table) -> Table:
    table = common | particular
    for key in (common.keys() & analysis.keys()) - particular.keys():
        filters = [validated(ShapeSettings, {key: side[key]}) for side in (common, analysis)]
        if key in _FILTERS and not _filter_one_path(*filters):
            table[key] = [each for side in filters for each in getattr(side, key)]
        elif common[key] != analysis[key]:
            raise SettingsError(
                f"[input.{topic}] sets {key} too; say which holds in [analysis.NAME.input.{topic}]"
            )
    return table


def _filter_one_path(one: ShapeSettings, other: ShapeSettings) -> bool:
    """Conditions on one path pool their values, which would widen both filters."""
    paths = [{condition.path.text for condition in side.shape().conditions} for side in (one, other)]
    return bool(paths[0] & paths[1])


def _known_names(kind: type[Settings] = Settings) -> set[str]:
    return set(map(key_of, kind.model_fields)).union(*map(_known_names, kind.__subclasses__()))


def _read_toml(path: Path) -> Table:
    """Read a file that all commands may share, so a key is wrong only if no command knows it."""
    try:
        return _table(tomllib.loads(path.read_text(encoding="utf-8-sig")), _known_names(), "")
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None
    except (OSError, ValueError) as error:
        raise SettingsError(f"cannot read {path}: {error}") from None


def _table(given: Table, allowed: Collection[str], heading: str) -> Table:
    values, place = (
        {_key(key): value for key, value in given.items()},
        f" in [{heading[:-1]}]" * bool(heading),
    )
    for key in values.keys() - allowed:
        if key in _known_names():
            raise SettingsError(f"{key} cannot be set{place}")
        guess = "".join(f"; did you mean {name}?" for name in difflib.get_close_matches(key, allowed, 1))
        raise SettingsError(f"unknown setting {key!r}{place}{guess}")
    for key, inner_keys in (("analysis", _ANALYSIS_KEYS), ("input", READING_KEYS)):
        if isinstance(tables := values.get(key), dict):
            values[key] = {
                name: _table(table, inner_keys, f"{heading}{key}.{name}.")
                for name, table in _named_tables(tables, inner_keys, key)
            }
        elif key == "input" and key in values:
            raise SettingsError("input is a table for each topic, as [input.TOPIC]")
    return values


def _named_tables(tables: Table, keys: Collection[str], kind: str) -> Iterator[tuple[str, Table]]:
    """TOML reads the dots of an unquoted name as tables within tables."""
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise SettingsError(f"{kind}.{name} must be a table, as [{kind}.NAME]")
        longer = {
            f"{name}.{key}": inner
            for key, inner in table.items()
            if isinstance(inner, dict) and _key(key) not in keys
        }
        if len(longer) < len(table) or not table:
            yield name, {key: value for key, value in table.items() if f"{name}.{key}" not in longer}
        yield from _named_tables(longer, keys, kind)


def _key(spelling: str) -> str:
    return spelling.lower().replace("-", "_")
