"""Gives a command one flag for each field of its settings class.

A command is a function whose first parameter is annotated with a `Settings` subclass, or with a list of one
to get the settings of each analysis. Any further parameters are ordinary Typer arguments. Its docstring is
its help.
"""

import inspect
import os
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAliasType, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from maxset_consumer.settings.base import Settings, SettingsError, flag
from maxset_consumer.settings.loading import load, load_each

_CONFIG_OPTION = typer.Option(
    "--config", metavar="", help="A TOML file of settings. Unless set, MAXSET_CONFIG."
)


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The function that Typer calls in place of `command`."""
    first, *own = inspect.signature(command, eval_str=True).parameters.values()
    kind, read = settings_class(command), load_each if get_args(first.annotation) else load

    def invoke(**given: Any) -> None:
        config = given.pop("config")
        arguments = {parameter.name: given.pop(parameter.name) for parameter in own}
        flags = {name: _combined(name, kind.model_fields[name], uses) for name, uses in given.items() if uses}
        file = _only("--config", config) if config else os.environ.get("MAXSET_CONFIG")
        command(read(kind, flags, Path(file) if file else None), **arguments)

    options = [_parameter(name, _option(kind, name, field)) for name, field in flag_fields(kind).items()]
    config = _parameter("config", Annotated[list[Path] | None, _CONFIG_OPTION])
    vars(invoke)["__signature__"] = inspect.Signature([*own, config, *options])
    invoke.__doc__ = command.__doc__
    return invoke


def settings_class(command: Callable[..., None]) -> type[Settings]:
    annotation = next(iter(inspect.signature(command, eval_str=True).parameters.values())).annotation
    kind: type[Settings] = (get_args(annotation) or [annotation])[0]
    return kind


def flag_fields(kind: type[Settings]) -> dict[str, FieldInfo]:
    return {name: field for name, field in kind.model_fields.items() if name not in kind.file_only}


def section(kind: type[Settings], name: str) -> str:
    """The heading that a setting stands under: the docstring of the class that introduces it."""
    owner = next(base for base in reversed(kind.__mro__) if name in inspect.get_annotations(base))
    return (owner.__doc__ or "Options").splitlines()[0]


def describe(field: FieldInfo) -> str:
    """A setting's description, with its choices and its default."""
    literals = [inner for inner in _types_within(field.annotation) if get_origin(inner) is Literal]
    text = field.description or ""
    if literals:
        text += f" One of {', '.join(get_args(literals[0]))}."
    if field.is_required():
        return f"{text} Required."
    unset = str(field.default) in ("", "None", "False", "()", "{}")
    return text if unset else f"{text} Default: {field.default}."


def _types_within(annotation: Any) -> Iterator[Any]:
    yield annotation
    for inner in [annotation.__value__] if isinstance(annotation, TypeAliasType) else get_args(annotation):
        yield from _types_within(inner)


def _combined(name: str, field: FieldInfo, uses: list[Any]) -> Any:
    """The uses of a flag as one value: they add up in a list or a table, and must agree otherwise."""
    origins: set[object] = set(map(get_origin, _types_within(field.annotation)))
    if dict in origins and not name.endswith("_file"):
        for key, alike in groupby(sorted(uses, key=_property_name), _property_name):
            _only(f"{flag(name)} {key}", list(alike))
    elif tuple not in origins:
        return _only(flag(name), uses)
    return "\n".join(uses)


def _property_name(pair: str) -> str:
    return pair.partition("=")[0].strip()


def _only[Value](spelling: str, uses: list[Value]) -> Value:
    if len(set(uses)) > 1:
        raise SettingsError(f"{spelling} was given more than once, but takes one value")
    return uses[0]


def _parameter(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _option(kind: type[Settings], name: str, field: FieldInfo) -> Any:
    """Typer only collects text; the settings class reads it, as it does for variables and the file."""
    spelling = flag(name)
    collected: Any = list[str] | None
    if bool in _types_within(field.annotation):
        spelling, collected = f"{spelling}/--no-{spelling[2:]}", list[bool] | None
    option = typer.Option(
        spelling, help=describe(field), metavar="", show_default=False, rich_help_panel=section(kind, name)
    )
    return Annotated[collected, option]
