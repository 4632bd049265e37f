"""The conditions of `--where`."""

import operator
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from maxset_topics.records.errors import ShapeError
from maxset_topics.records.paths import Path
from maxset_topics.records.values import NUMBER, Number, number_of, numbers_of, texts_of

_COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
# The path ends at the first sign outside brackets and quotes.
_EQUALITY = re.compile(r'((?:[^=!\["]|\[[^\]]*\]|"[^"]*")+)(!?=)=?(.*)')
_COMPARISON = re.compile(rf'((?:[^=!<>\["]|\[[^\]]*\]|"[^"]*")+)([<>]=?)\s*({NUMBER})\s*')
_VALUE = re.compile(r'(?:^|,) *(?:"((?:[^"]|"")*)")?([^,]*)')


class Condition(NamedTuple):
    """Keeps the records that have a matching value at `path` or, if `negated`, none."""

    path: Path
    values: frozenset[str] = frozenset()
    negated: bool = False
    prefixes: tuple[str, ...] = ()
    comparison: tuple[str, Number] | None = None

    def matches(self, values: list[Any]) -> list[bool]:
        if self.comparison is not None:
            compare, bound = _COMPARE[self.comparison[0]], self.comparison[1]
            return [number is not None and compare(number, bound) for number in numbers_of(values)]
        texts = texts_of(values)
        if not self.prefixes:
            return list(map(self.values.__contains__, texts))
        return [
            text is not None and (text in self.values or text.startswith(self.prefixes)) for text in texts
        ]


def parse_conditions(texts: Iterable[str], setting: str = "where") -> tuple[Condition, ...]:
    """All must hold. Several lists of values for one path are pooled."""
    comparisons = []
    pooled: dict[tuple[str, bool], tuple[set[str], list[str]]] = {}
    for text in texts:
        if (match := _COMPARISON.fullmatch(text)) and (bound := number_of(match[3])) is not None:
            comparisons.append(Condition(Path(match[1].strip()), comparison=(match[2], bound)))
            continue
        match = _EQUALITY.fullmatch(text)
        if match is None or not match[3].strip() or match[1].endswith(("<", ">")):
            forms = "PATH=A,B, PATH!=A,B, PATH=PREFIX* or PATH>=NUMBER"
            raise ShapeError(f"{setting} takes {forms}, not {text!r}")
        values, prefixes = pooled.setdefault((match[1].strip(), match[2] == "!="), (set(), []))
        for quoted, bare in _VALUE.findall(match[3].strip()):
            value = quoted.replace('""', '"') + bare
            if bare.endswith("*"):
                prefixes.append(value[:-1])
            else:
                values.add(value)
    listed = [
        Condition(Path(path), frozenset(values), negated, tuple(prefixes))
        for (path, negated), (values, prefixes) in pooled.items()
    ]
    return (*listed, *comparisons)
