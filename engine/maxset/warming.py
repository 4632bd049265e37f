"""Kernels compile on first use and are then read from a cache on disk. This does either ahead of need."""

import numpy as np

from maxset.answers.companions.sending import update_for
from maxset.baskets import Baskets
from maxset.encoding import tape, transcoding
from maxset.incremental.border import tallying
from maxset.native.jit import is_cached
from maxset.query import KINDS, Query
from maxset.window import Window


def warm_up() -> None:
    """Run every kernel that records and a `Window` need once, so that no later call has to compile."""
    text, _ = tape.scan(tape.padded(b'{"a":[]}'))
    tape.elements(text, tape.members(text, np.zeros(1, np.int32), b'"a"'))
    transcoding.as_json(transcoding.Schema.of({"a": {}}, ["a"]), Baskets.labels(["a"]).dictionary.spans)
    # More than 64 items, to reach the sparse search as well as the dense one.
    baskets = Baskets.encode([[item, item + 1, item + 2, "a", "b"] for item in range(70)] * 3)
    Baskets.encode([["a"] * 20_000])  # enough items to be worth remembering
    baskets = Baskets.from_columns(baskets.columns())
    window = Window(duration=10)
    window.extend(baskets, now=0, groups=["a"] * len(baskets))
    for kind in KINDS:
        result = window.view("a").run(Query(kind, min_count=2))
    result = window.mine(min_count=2)
    result.json_chunks(1 << 20, validity=True)
    result.rules().json_chunks(1 << 20)
    window.count(["a"])
    companions = window.companions(1, items=["a", 1])
    update_for(companions, update_for(companions, None).sent, 0.1, near_ties=True)
    window.explain(condition=[0, 1]).json_chunks(1 << 20)
    window.drop(["a"])
    window.extend(baskets, now=0, groups=["a"] * len(baskets))
    valued = Window()
    valued.add(["a", "a"], values=[1, 2])
    valued.mine(min_count=1, rank_by="value").json_chunks(1 << 20)
    for rank_by in ("value", "count"):
        valued.companions(1, rank_by=rank_by)
    revised = Window(size=2)
    revised.extend([["a"]] * 3, ids=np.array([1, 2, 2]), same_items=[False, False, True])
    holed = Window(size=3)
    holed.extend([["a"]] * 3)
    holed.remove_where([False, True, False])
    holed.extend([["a"]] * 2)
    for _ in range(2):  # afresh, then from kept counts
        window.extend([["a", "b"]], now=1, groups=["b"])
        window.companions(1, rank_by="count")
    for _ in range(3):  # a search, then a tree of counts, then an update of it
        window.extend([["a", "b"]], now=1, groups=["b"])
        window.mine(min_count=100)


def is_compiled() -> bool:
    """Whether the cache on disk is warm, so that `warm_up` will take a moment and not a minute."""
    return is_cached(tallying.count_baskets)  # the last kernel that `warm_up` compiles
