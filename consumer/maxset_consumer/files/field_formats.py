"""The formats of other mining tools. SPMF's baskets are read, and the rest are refused by name."""

import re
from collections.abc import Iterable, Iterator

from maxset_consumer.files.lines import select_rows
from maxset_consumer.files.source import FileError
from maxset_topics.records import Extracted, Shape, Unusable

_SPMF_NOTES = ("@", "#", "%")
_SPMF_START = re.compile(r"^@(CONVERTED_FROM_TEXT|ITEM=)", re.MULTILINE)
_SPMF_NAME = re.compile(r"@ITEM=(\d+)=(.*)")
_UNNAMED = Unusable("bad_items", "the line has a number for which no @ITEM line gives a name")
_ORANGE_TYPE = r"(discrete|continuous|string|time|basket|[dcst])"
_REFUSED = {
    r"(?i)\A(\s*%.*\n)*\s*@relation\s": "Weka's ARFF, which maxset does not read: save it as CSV",
    r"(?m)^\d[\d -]* -1 -2 *$": "SPMF's sequences, and not baskets",
    r"(?m)^\d+( \d+)*:[\d.]+:-?\d+(\.\d+)?( -?[\d.]+)+ *$": (
        "SPMF's format with utilities: keep the items alone, with cut -d: -f1"
    ),
    rf"\A.*\n{_ORANGE_TYPE}(\t{_ORANGE_TYPE})+\n(\t|class|meta|ignore)+\n": (
        "Orange's table, with types in its second and third lines: delete those"
    ),
}
_ORANGE_QUANTITY = re.compile(r"=\s*[\d.]+\s*(,|$)", re.MULTILINE)


def refuse_others(start: str, suffixes: list[str]) -> None:
    for pattern, what in _REFUSED.items():
        if re.search(pattern, start):
            raise FileError(f"it is {what}")
    if {".basket", ".bsk"}.intersection(suffixes) and _ORANGE_QUANTITY.search(start):
        raise FileError("it is Orange's baskets with quantities: remove each =NUMBER")


def is_spmf(start: str) -> bool:
    return bool(_SPMF_START.search(start))


def read_spmf(blocks: Iterable[str], shape: Shape) -> Iterator[Extracted]:
    names: dict[str, str] = {}
    for block in blocks:
        rows, unreadable = [], {}
        for number, line in enumerate(map(str.strip, block.split("\n")[:-1])):
            if named := _SPMF_NAME.fullmatch(line):
                names[named[1]] = named[2]
            codes = [] if line.startswith(_SPMF_NOTES) else line.split()
            if names and not all(map(names.__contains__, codes)):
                unreadable[number] = _UNNAMED
            rows.append([names.get(code, code) for code in codes])
        yield select_rows(shape, rows, unreadable)
