"""Kernels compile on first use and are then read from a cache on disk. This does either ahead of need."""

import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from maxset.answers import serialising
from maxset.answers.companions import sending
from maxset.baskets import Baskets
from maxset.budget import Budget
from maxset.columns import Found
from maxset.columns.packed import PackedRows
from maxset.encoding import avro_text, tape, transcoding
from maxset.native.jit import INTERPRETED, cache_file
from maxset.query import KINDS, Query
from maxset.search import SearchTask, search, walk
from maxset.search.ordering import result_order
from maxset.search.pool import allowed_cores
from maxset.window import Window

_MOST_PROCESSES = 4  # each takes a few hundred MB


def _search() -> None:
    """Needs no other kernel, so that this longest part starts at once."""
    none, one = np.empty(0, np.int32), np.ones(1, np.int64)
    rows = PackedRows(np.arange(2), np.zeros(8, np.uint8), 1, one, one)
    search(rows, SearchTask(Query(min_count=1), 1, none, Budget(1)), lambda: none)


def _baskets() -> None:
    """All else that a plain answer needs."""
    text, _ = tape.scan(tape.padded(b'{"a":[]}'))
    tape.elements(text, tape.members(text, np.zeros(1, np.int32), b'"a"'))
    Baskets.encode([["a"] * 20_000])  # enough items to be worth remembering
    view = _grouped().view("a")
    baskets, rows = Baskets.from_columns(view.to_baskets().columns()), view.rows
    result_order(Found(rows.starts, rows.items, rows.weights), len(rows.item_counts))
    serialising.json_arrays({"items": baskets, "support": np.ones(len(baskets))}, 1 << 20)


def _changes() -> None:
    """The other ways for baskets to come and go."""
    (window := _grouped()).drop(["a"])
    window.extend([["a"]] * 5000, now=0, groups=["a"] * 5000)
    Window(size=2).extend([["a"]] * 3, ids=np.array([1, 2, 2]), same_items=[False, False, True])
    holed = Window(size=3)
    holed.extend([["a"]] * 3)
    holed.remove_where([False, True, False])
    holed.extend([["a"]] * 2)


def _binary_records() -> None:
    body = Baskets.labels(["a"]).dictionary.spans
    transcoding.as_json(transcoding.Schema.of({"a": {}}, ["a"]), body)
    avro_text.as_json(avro_text.Program(np.array([[avro_text.SKIP, 1, 0]]), body.data), body)


def _explanations() -> None:
    _grouped().explain(condition=[0, 1]).json_chunks(1 << 20)


def _companions() -> None:
    companions = (window := _grouped()).companions(1, items=["a", 1])
    sending.update_for(companions, sending.update_for(companions, None).sent, 0.1, near_ties=True)
    for rank_by in ("value", "count"):
        _valued().companions(1, rank_by=rank_by)
    for _ in range(2):  # afresh, then from kept counts
        window.extend([["a", "b"]], now=1, groups=["b"])
        window.companions(1, rank_by="count")


def _answers() -> None:
    window = _grouped()
    for kind in KINDS:
        window.view("a").run(Query(kind, min_count=2))
    result = window.mine(min_count=2)
    result.json_chunks(1 << 20, validity=True)
    result.rules().json_chunks(1 << 20)
    _valued().mine(min_count=1, rank_by="value").json_chunks(1 << 20)
    window.count(["a"])


def _slides() -> None:
    window = _grouped()
    just_above = len(window) + 1
    for item in "aab":  # a search, then a tree of counts, then an update that adds to it
        window.extend([[item]], now=1, groups=["b"])
        window.mine(min_count=just_above)


def _grouped() -> Window:
    """More than 64 items, to reach the sparse search as well as the dense one."""
    window, baskets = Window(duration=10), [[item, item + 1, item + 2, "a", "b"] for item in range(70)] * 3
    window.extend(baskets, now=0, groups=["a"] * len(baskets))
    return window


def _valued() -> Window:
    window = Window()
    window.add(["a", "a"], values=[1, 2])
    return window


type _Part = Callable[[], None]

_BASICS = [_search, _baskets]
_EXTRAS = [_explanations, _companions, _slides, _answers, _binary_records, _changes]


def warm_up(*, basics_only: bool = False) -> None:
    """Run every kernel that records and a `Window` need once, so that no later call has to compile.

    Those that are not on disk yet are compiled on all cores. The basics are what listing itemsets needs.
    """
    for parts in _rounds(basics_only):
        lacking = [part for part in parts if not _note_of(part).exists()]
        if (processes := min(len(lacking), allowed_cores(), _MOST_PROCESSES)) > 1:
            with ThreadPoolExecutor(processes) as pool:
                list(pool.map(_compile_apart, lacking))
        for part in parts:
            part()
            with suppress(OSError):  # a cache may be shared, and another user's
                _note_of(part).touch()


def is_compiled(*, basics_only: bool = False) -> bool:
    """Whether the cache on disk is warm, so that `warm_up` will take a moment and not half a minute."""
    return all(_note_of(part).exists() for parts in _rounds(basics_only) for part in parts)


def _rounds(basics_only: bool) -> list[list[_Part]]:
    return [] if INTERPRETED else [_BASICS] if basics_only else [_BASICS, _EXTRAS]


def _note_of(part: _Part) -> Path:
    """An empty file beside the kernels, which says that this part has run."""
    return cache_file(walk.advance, part.__name__)


def _compile_apart(part: _Part) -> None:
    """Numba compiles one function at a time in a process. Should this one fail, the caller does its work."""
    code = f"from {__name__} import {part.__name__} as run; run()"
    subprocess.run(
        [sys.executable, "-P", "-c", code], stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
