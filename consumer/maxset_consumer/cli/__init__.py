"""The `maxset` command. Each subcommand is the function of its name in the module of its name."""

import importlib
import io
import os
import sys
from collections.abc import Iterable
from importlib.metadata import version
from typing import Annotated

import typer
lazy from confluent_kafka import KafkaException

from maxset.errors import MaxsetError
lazy from maxset_consumer.cli.options import with_flags
lazy from maxset_consumer.tables import printable

COMMANDS = ("demo", "run", "snapshot", "watch", "ui", "mine", "replay", "produce", "check", "topics", "reset")


def _show_version(asked: bool) -> None:
    if asked:
        print(version("maxset"))
        raise typer.Exit


def _overview(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Exact frequent itemsets over a sliding window of a Kafka topic.

    Every flag is also a MAXSET_* variable and a key of the --config file.
    """


def build(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    # Typer's own tracebacks can show local variables, which hold secrets and payloads.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_overview)
    for name in commands:
        module = importlib.import_module(f"{__name__}.{name}")
        app.command(name)(with_flags(getattr(module, name)))
    return app


def main() -> None:
    first = "".join(sys.argv[1:2])
    # Importing every command takes a second, so only those that may run are. A file may hold keys of any.
    has_file = "MAXSET_CONFIG" in os.environ or any(word.startswith("--config") for word in sys.argv)
    commands = [first] if first in COMMANDS and not has_file else [] if first == "--version" else COMMANDS
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an item may hold what the locale cannot spell
    try:
        build(commands)(prog_name="maxset")
    except KafkaException as error:
        _fail(f"Kafka: {error.args[0].str()}")
    except MaxsetError as error:
        _fail(str(error), *getattr(error, "__notes__", ()))


def _fail(cause: str, *notes: str) -> None:
    # A cause may quote a user's text, which must not drive the terminal.
    sys.exit("\n".join(map(printable, (f"maxset: {cause}", *notes))))
