"""The manual's examples run, its links lead somewhere, and its commands exist."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from tests.support import settings_page
from tests.support.command import flags_by_command

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
SHELLS = {"", "sh", "bash", "shell", "console"}


def each_page(pages=PAGES):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(text, languages):
    return [code for language, code in FENCE.findall(text) if language in languages]


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!\w+:)([^) ]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            yield link


def commands(text, program):
    """The arguments of each use of a program, in shell blocks and in code within a sentence."""
    lines = "\n".join(blocks(text, SHELLS)).replace("\\\n", " ").splitlines()
    lines += [" ".join(code.split()) for code in re.findall(r"`([^`]+)`", FENCE.sub("", text))]
    start = re.compile(rf"(?:^|[|;&$] )\s*(?:\w+=\S+ )*(?:\S*bin/)?{program} (?=[a-z])")
    for line in lines:
        for match in start.finditer(line):
            words = shlex.split(line[match.end() :], comments=True)
            yield words[: next((at for at, word in enumerate(words) if word in ("|", "&&", ";")), None)]


def unknown_in_commands(text, flags):
    for command, *arguments in commands(text, "maxset"):
        if command not in flags:
            yield command
            continue
        used = [word.partition("=")[0] for word in arguments if word.startswith("--")]
        yield from (f"{command} {flag}" for flag in used if flag not in flags[command])
    targets = re.findall(r"^([a-z]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    yield from (f"make {target}" for target, *_ in commands(text, "make") if target not in targets)


@pytest.fixture(scope="module")
def flags():
    return flags_by_command()


@each_page([page for page in PAGES if blocks(page.read_text(), {"pycon"})])
def test_python_examples_print_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = "\n".join(blocks(page.read_text(), {"pycon"}))
    examples = doctest.DocTestParser().get_doctest(session, {}, page.name, str(page), 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(examples)
    assert outcome.attempted and not outcome.failed


@each_page()
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


@each_page()
def test_commands_and_their_flags_exist(page, flags):
    assert list(unknown_in_commands(page.read_text(), flags)) == []


def test_the_checks_catch_planted_mistakes(tmp_path, flags):
    page = tmp_path / "page.md"
    page.write_text(
        "# A title\n[good](#a-title) [bad](#other) [worse](gone.md) `maxset dig` `make tea`\n"
        "```sh\ncat x | maxset topics --topic t \\\n  --colour red | jq --raw-output\n```\n"
    )
    assert list(broken_links(page)) == ["#other", "gone.md"]
    assert list(unknown_in_commands(page.read_text(), flags)) == ["topics --colour", "dig", "make tea"]


def test_the_settings_page_is_current():
    assert settings_page.PAGE.read_text() == settings_page.render(), "run `make docs`"
