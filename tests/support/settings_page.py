"""Writes docs/settings.md from the settings classes. `make docs` runs it."""

from collections import defaultdict
from pathlib import Path

from maxset_consumer.cli.options import describe, flag_fields, section
from maxset_consumer.settings.base import flag
from tests.support.command import flags_by_command, settings_class

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
INTRODUCTION = """\
# Settings

<!-- Generated from the settings classes by `make docs`. -->

A setting has three spellings. A flag overrides a variable, which overrides the file.

| Where | Example |
|---|---|
| Flag | `--min-support 0.3%` |
| Variable | `MAXSET_MIN_SUPPORT=0.3%` |
| TOML file, named by `--config` or `MAXSET_CONFIG` | `min_support = "0.3%"` |

All commands can share one file: a key is an error only if no command knows it. A duration is `500ms`, `10s`,
`15m`, `2h` or `7d`, and a bare number is seconds. A repeatable flag is a variable with one entry a line, or a
TOML list. A switch such as `--rules` is turned off by `--no-rules`. The file may also have
[tables for inputs and analyses](analyses.md).
"""


def render():
    sections = defaultdict(lambda: defaultdict(list))
    for command in sorted(flags_by_command(), key=lambda command: command != "run"):
        kind = settings_class(command)
        for name, field in flag_fields(kind).items():
            sections[section(kind, name)][name, describe(field)].append(command)
    return "\n".join([INTRODUCTION, *(table(heading, rows) for heading, rows in sections.items())])


def listed(commands):
    return ", ".join(f"`{command}`" for command in commands)


def table(heading, rows):
    """A flag has a second row where its meaning or default differs between commands."""
    names = [name for name, _ in rows]
    users = list(dict.fromkeys(command for commands in rows.values() for command in commands))
    lines = [f"## {heading}", "", f"For {listed(users)}.", "", "| Flag | Meaning |", "|---|---|"]
    for (name, meaning), commands in sorted(rows.items(), key=lambda row: names.index(row[0][0])):
        only = "" if len(commands) == len(users) else f"For {listed(commands)}: "
        text = meaning.replace("|", r"\|").replace("*", r"\*")
        lines.append(f"| `{flag(name)}` | {only}{text} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
