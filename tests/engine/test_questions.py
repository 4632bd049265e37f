"""What the settings and a request make of rules, and what importing costs."""

import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

import maxset
from maxset import Window
from maxset_consumer.pipeline.answering import answer
from maxset_consumer.settings import QuestionSettings, WorkerSettings, load
from maxset_consumer.settings.questions import with_defaults
from maxset_topics.messages import Question, Snapshot

DEPLOYMENT = {"bootstrap": "127.0.0.1:9092", "topic": "sales"}  # only settings: nothing connects
ALL_RULES = 3**8 - 2 * 2**8 + 1  # of one basket of eight items
RARE_ERRORS = [["eu", "503"]] * 2 + [["eu"]] * 8 + [["us"]] * 90


def snapshot_of(baskets, settings, request):
    window = Window()
    window.extend(baskets)
    question = settings.full_question()
    if request is not None:
        question = with_defaults(Question(**request), question)
    [encoded] = answer(window.view(), question, Snapshot(scope="topic")).parts(2**40)
    return msgspec.json.decode(encoded, type=Snapshot)


@pytest.mark.parametrize(
    ("kind", "flags", "asked", "listed", "is_cut"),
    [
        (WorkerSettings, {}, None, 1000, True),
        (WorkerSettings, {}, {"min_lift": 0.5}, 1000, True),
        (WorkerSettings, {"max_itemsets": 2000}, {"max_rules": 5000}, 2000, True),
        (WorkerSettings, {}, {"max_rules": 1000}, 1000, False),
        (WorkerSettings, {"max_rules": 7}, None, 7, False),
        (WorkerSettings, {"max_rules": 7}, {}, 7, False),
        (QuestionSettings, {}, None, ALL_RULES, False),
    ],
)
def test_only_a_cut_that_nobody_asked_for_is_incomplete(kind, flags, asked, listed, is_cut):
    found = snapshot_of([range(8)], load(kind, {**DEPLOYMENT, "rules": True, **flags}), asked)
    assert (len(found.rules), found.complete) == (listed, not is_cut)
    assert (found.limit, found.rules_found) == (("max_rules", ALL_RULES) if is_cut else (None, None))


@pytest.mark.parametrize("kind", [WorkerSettings, QuestionSettings])
@pytest.mark.parametrize(
    ("conditions", "confidences"),
    [
        ({"rules": True}, [1]),
        ({"rules": True, "max_rules": 5}, [1]),
        ({"min_lift": 5}, [1, 0.2]),
        ({"consequent": ("503",)}, [0.2]),
        ({"consequent": ("503",), "min_lift": 5}, [0.2]),
        ({"min_lift": 5, "min_confidence": 0.5}, [1]),
    ],
    ids=str,
)
def test_the_default_confidence_applies_only_on_its_own(kind, conditions, confidences):
    for flags, request in ((conditions, None), ({}, conditions)):
        found = snapshot_of(RARE_ERRORS, load(kind, DEPLOYMENT | flags), request)
        assert [rule.confidence for rule in found.rules] == confidences


def test_a_change_to_any_kernel_gives_every_kernel_a_new_cache(tmp_path):
    shutil.copytree(
        Path(maxset.__file__).parent, tmp_path / "maxset", ignore=shutil.ignore_patterns("__pycache__")
    )
    program = "from maxset.store import arrivals; print(arrivals._due._cache._impl.filename_base)"

    def cache_name():
        return subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)

    before = cache_name()
    assert cache_name() == before
    with (tmp_path / "maxset" / "search" / "dense.py").open("a") as other:
        other.write("# changed\n")
    assert cache_name() != before


def test_numba_is_loaded_only_when_it_is_needed():
    script = """
import sys, maxset, maxset.changes
import maxset
from maxset import Baskets, MaxsetError, Query
Query(min_count=1)
assert "numba" not in sys.modules
maxset.Window
assert "numba" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
