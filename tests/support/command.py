"""The `maxset` command as tests and docs see it: its flags, and running it to its end."""

import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import typer

from maxset_consumer import cli
from maxset_consumer.cli import options
from tests.support.forking import Forked

MAXSET = [sys.executable, "-m", "maxset_consumer"]
# Set for each test by conftest.py. Benchmarks leave it off, since they measure what a user would start.
may_fork = False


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


def start(arguments, stdout_path, stderr_path, env=None):
    """The command's process. With `env` it is a fresh one, since some variables are read only at start-up."""
    if may_fork and not env:
        return Forked(arguments, environment(), stdout_path, stderr_path)
    with stdout_path.open("ab") as stdout, stderr_path.open("ab") as stderr:
        return subprocess.Popen(
            [*MAXSET, *arguments],
            env=environment(env),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )


def maxset(*arguments, env=None):
    with tempfile.TemporaryDirectory(prefix="maxset-command-") as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        process = start([*map(str, arguments)], stdout, stderr, env)
        try:
            code = process.wait(240)
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, code, stdout.read_text(), stderr.read_text())


def printed_layout(*arguments):
    """The two tables of `maxset topics`, as lists of rows without the headings."""
    printed = maxset("topics", *arguments)
    assert printed.returncode == 0, printed.stderr
    return [[row.split() for row in table.splitlines()[1:]] for table in printed.stdout.split("\n\n")]
