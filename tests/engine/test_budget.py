"""One budget of memory and time covers a whole answer, and an answer that it cuts says so."""

import json
import subprocess
import sys
from itertools import combinations, islice
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

from maxset import ClosedTable, Query, Window, budget
from maxset.changes import compare
from maxset_consumer.pipeline.answering import answer
from maxset_consumer.settings.questions import with_defaults
from maxset_topics.messages import Question, Snapshot
from tests.engine.oversized import CASES, WORKER, each_less_one, names
from tests.support.brute import brute, ordered

pytestmark = pytest.mark.heavy

# A worker idles at 300 MB and may have two answers under way, and it must stay under 1 GB.
MOST_BYTES = 330_000_000


def window_of(baskets, kind=Window):
    window = kind()
    window.extend(baskets)
    return window


def snapshot_of(window, question, **options):
    [encoded] = answer(window.view(), question, Snapshot(scope="topic"), **options).parts(2**40)
    return msgspec.json.decode(encoded, type=Snapshot)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(budget, "time", clock)
    return clock


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("case", CASES)
def test_an_oversized_answer_stays_within_the_memory_of_a_worker(case):
    command = [sys.executable, "-m", "tests.engine.oversized", case]
    outcome = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    assert outcome["limits"] == [outcome["expected"]]
    assert outcome["bytes"] < MOST_BYTES


@pytest.mark.parametrize(("items", "max_itemsets"), [(16, 100_000), (19, 600_000)])
def test_an_ordinary_answer_is_whole_at_any_size_that_was_asked_for(items, max_itemsets):
    question = Question(kind="frequent", min_count=1, max_itemsets=max_itemsets, validity=True)
    found = answer(window_of([names(items, 36)]).view(), question, Snapshot(scope="topic"))
    assert (found.header.complete, len(found.result)) == (True, 2**items - 1)


@pytest.mark.parametrize("kind", [Window, ClosedTable])
def test_long_names_keep_the_start_of_the_whole_answer(kind):
    baskets = each_less_one(names(11, 4000))
    result = window_of(baskets, kind).mine("closed", min_count=1, max_itemsets=10_000)
    whole = ordered(brute(baskets, "closed", 1))
    assert result.limit == "memory" and 0 < len(result) < len(whole)
    assert [itemset[:2] for itemset in result] == whole[: len(result)]


def test_the_first_of_millions_of_ties_are_found():
    items = names(30)
    for basket in (items, items[::-1]):
        result = window_of([basket]).mine("frequent", top=10, max_size=15)
        assert result.complete
        assert [itemset.items for itemset in result] == list(islice(combinations(items, 15), 10))


def test_with_no_time_left_an_answer_is_empty_and_says_so():
    question = with_defaults(Question(rules=True, validity=True, count=(("a",),)), WORKER)
    window = window_of([["a", "b"]])
    late = snapshot_of(window, question, seconds_left=-1)
    assert (late.complete, late.limit, late.itemsets, late.rules, late.counts) == (
        False,
        "timeout",
        [],
        [],
        [],
    )
    timely = snapshot_of(window, question, seconds_left=600)
    assert (timely.complete, len(timely.itemsets), len(timely.rules), len(timely.counts)) == (True, 1, 2, 1)


@pytest.mark.parametrize("extra", [{"validity": True}, {"count": (("a",),)}, {"rules": True}], ids=str)
def test_the_timeout_covers_what_follows_the_search(extra, clock):
    window = Window(size=2)
    window.extend([["a", "b"]])
    view = window.view()

    def slow_run(*arguments, run=view.run):
        result = run(*arguments)
        clock.now += 11
        return result

    view.run = slow_run
    found = snapshot_of(SimpleNamespace(view=lambda: view), Question(min_count=1, timeout=10, **extra))
    assert (found.limit, found.rules, found.counts) == ("timeout", [], [])
    assert [(itemset.count, itemset.valid_for) for itemset in found.itemsets] == [(1, None)]


def test_a_look_that_runs_out_of_time_is_made_up_for_by_the_next(clock):
    window, query = Window(size=1), Query(min_count=1)
    window.add(["a"])
    _, baseline = compare(window.view().run(query), None, 0)
    window.add(["b"])
    result = window.view().run(query, seconds=10)
    clock.now += 11
    changes, baseline = compare(result, baseline, 0)
    assert (changes, baseline.limit) == ([], "timeout")
    changes, baseline = compare(window.view().run(query), baseline, 0)
    assert [change[:2] for change in changes] == [(("b",), "appeared"), (("a",), "disappeared")]
    assert baseline.limit is None


def test_the_change_feed_watches_only_as_many_long_sets_as_fit():
    result = window_of(each_less_one(names(1000))).mine(min_count=1, max_itemsets=1000)
    _, baseline = compare(result, None, 0.25)
    assert result.complete and 0 < len(baseline.watched) < 1000
    assert (baseline.limit, baseline.exhaustive) == ("memory", False)
