"""Gives a command one flag for each field of its settings class.

A command is a function whose first parameter is annotated with a `Settings` subclass. Any further
parameters are ordinary Typer arguments. Its docstring is its help.
"""

import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAliasType, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from maxset_consumer.settings.base import Settings, flag, load

_CONFIG_OPTION = typer.Option("--config", envvar="MAXSET_CONFIG", help="A TOML file of settings.")


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The function that Typer calls in place of `command`."""
    first, *own = inspect.signature(command, eval_str=True).parameters.values()
    kind: type[Settings] = first.annotation

    def invoke(config: Path | None, **given: Any) -> None:
        arguments = {parameter.name: given.pop(parameter.name) for parameter in own}
        flags = {
            name: "\n".join(value) if isinstance(value, list) else value
            for name, value in given.items()
            if value is not None and value != []
        }
        command(load(kind, flags, config), **arguments)

    options = [_parameter(name, _option(kind, name, field)) for name, field in kind.model_fields.items()]
    config = _parameter("config", Annotated[Path | None, _CONFIG_OPTION])
    vars(invoke)["__signature__"] = inspect.Signature([*own, config, *options])
    invoke.__doc__ = command.__doc__
    return invoke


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


def _parameter(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _option(kind: type[Settings], name: str, field: FieldInfo) -> Any:
    """Typer only collects text; the settings class reads it, as it does for variables and the file."""
    types = list(_types_within(field.annotation))
    spelling = flag(name)
    collected: Any = str | None
    if bool in types:
        spelling, collected = f"{spelling}/--no-{spelling[2:]}", bool | None
    elif any(get_origin(inner) in (tuple, dict) for inner in types):
        collected = list[str] | None
    option = typer.Option(
        spelling, help=describe(field), metavar="", show_default=False, rich_help_panel=section(kind, name)
    )
    return Annotated[collected, option]
