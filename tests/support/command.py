"""The `maxset` command as tests and docs see it: its flags, and running it to its end."""

import importlib
import os
import subprocess
import sys

import typer

from maxset_consumer import cli
from maxset_consumer.cli import options

MAXSET = [sys.executable, "-m", "maxset_consumer"]


def settings_class(command):
    function = getattr(importlib.import_module(f"{cli.__name__}.{command}"), command)
    return options.settings_class(function)


def flags_by_command():
    commands = typer.main.get_command(cli.build()).commands
    return {
        name: {"--help", *(flag for each in command.params for flag in each.opts + each.secondary_opts)}
        for name, command in commands.items()
    }


def environment(variables=None):
    """Our own environment without its maxset settings, and with these variables."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("MAXSET_")}
    return inherited | (variables or {})


def maxset(*arguments, env=None):
    return subprocess.run(
        [*MAXSET, *map(str, arguments)],
        env=environment(env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=240,
    )


def printed_layout(*arguments):
    """The two tables of `maxset topics`, as lists of rows without the headings."""
    printed = maxset("topics", *arguments)
    assert printed.returncode == 0, printed.stderr
    return [[row.split() for row in table.splitlines()[1:]] for table in printed.stdout.split("\n\n")]
