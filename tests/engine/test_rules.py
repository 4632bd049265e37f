import csv
import json
import random
from fractions import Fraction
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest

from maxset import Window, budget
from maxset.answers import rules, splits
from maxset.query import KINDS, Cancel, Cancelled, Query, QueryError
from tests.support import data
from tests.support.brute import subset_counts

CHIPS = [["salsa", "chips"]] * 3 + [["chips"], ["milk"]]


def window_of(baskets):
    window = Window()
    window.extend(baskets)
    return window


def random_baskets(rng):
    density = rng.uniform(0.2, 0.8)
    return [[item for item in "abcdef" if rng.random() < density] for _ in range(rng.randint(1, 30))]


def brute_rules(baskets, min_count, min_confidence, min_lift=0, consequent=(), sizes=(1, 9), containing=()):
    counts, total, found = subset_counts(baskets), len(baskets), {}
    for itemset, count in counts.items():
        if count < min_count or not sizes[0] <= len(itemset) <= sizes[1] or not itemset >= set(containing):
            continue
        for right in (
            side for size in range(1, len(itemset)) for side in combinations(sorted(itemset), size)
        ):
            left = itemset - set(right)
            confidence, share = Fraction(count, counts[left]), Fraction(counts[frozenset(right)], total)
            if confidence < Fraction(str(min_confidence)) or confidence / share < Fraction(str(min_lift)):
                continue
            if not consequent or set(right) == set(consequent):
                leverage = Fraction(count, total) - Fraction(counts[left], total) * share
                conviction = float((1 - share) / (1 - confidence)) if confidence < 1 else None
                measures = count / total, float(confidence), float(confidence / share), float(leverage)
                found[tuple(sorted(left)), right] = (count, *measures, conviction)
    return found


def as_dict(found):
    listed = {rule[:2]: rule[2:] for rule in found}
    assert len(listed) == len(found)
    return listed


@pytest.mark.parametrize("kind", KINDS)
def test_rules_equal_brute_force_whatever_kind_was_mined(kind, monkeypatch):
    monkeypatch.setattr(splits, "_BATCH", 7)
    for seed in range(120):
        rng = random.Random(seed)
        baskets, min_count = random_baskets(rng), rng.randint(1, 5)
        sizes = rng.choice([(1, 9), (1, 9), (3, 9), (1, 3)])
        containing, consequent = (rng.sample("abcdefg", rng.choice([0, 0, 0, 1, 2])) for _ in range(2))
        limits = {"min_confidence": rng.choice([0, 0.3, 0.6, 0.8, 1]), "min_lift": rng.choice([0, 1, 1.2])}
        query = {"min_count": min_count, "min_size": sizes[0], "max_size": sizes[1], "containing": containing}
        result = window_of(baskets).mine(kind, **query)
        found = result.rules(consequent=consequent, **limits)
        assert found.complete
        expected = brute_rules(baskets, min_count, *limits.values(), consequent, sizes, containing)
        assert as_dict(found) == expected, seed
        order = [(rule.lift, rule.confidence, rule.count) for rule in found]
        assert order == sorted(order, reverse=True)
        best = result.rules(consequent=consequent, top=3, **limits)
        assert best.complete and list(best) == list(found)[:3]
        capped = result.rules(consequent=consequent, cap=3, **limits)
        assert (list(capped), capped.found, capped.complete) == (
            list(best),
            len(expected),
            len(expected) <= 3,
        )


def test_a_top_result_gives_the_rules_at_the_count_it_ended_on():
    baskets = random_baskets(random.Random(5))
    result = window_of(baskets).mine(top=15)
    expected = brute_rules(baskets, list(result)[-1].count, 0.5)
    assert expected and as_dict(result.rules()) == expected


def test_a_rule_on_the_threshold_is_kept_and_unbounded_conviction_is_null():
    found = window_of(CHIPS).mine(min_count=2).rules(min_confidence=0.75)
    shared = {"count": 3, "support": 0.6, "lift": 1.25, "leverage": 0.12}
    expected = [
        {"antecedent": ["salsa"], "consequent": ["chips"], "confidence": 1, "conviction": None} | shared,
        {"antecedent": ["chips"], "consequent": ["salsa"], "confidence": 0.75, "conviction": 1.6} | shared,
    ]
    assert [json.loads(chunk) for chunk in found.json_chunks(1000)] == [expected]
    assert [json.loads(chunk) for chunk in found.json_chunks(200)] == [expected[:1], expected[1:]]


def test_every_percentage_is_compared_exactly():
    for count in range(1, 100):
        result = window_of([["a", "b"]] * count + [["a"]] * (100 - count)).mine(min_count=1)
        assert len(result.rules(min_confidence=count / 100, consequent=["b"])) == 1
        assert len(result.rules(min_confidence=count / 100 + 1e-9, consequent=["b"])) == 0


def test_an_empty_window_has_no_rules():
    found = Window().mine(min_count=1).rules()
    assert (list(found), found.json_chunks(100), len(found.to_pandas())) == ([], [b"[]"], 0)


def test_rules_from_a_cut_result_are_true_and_say_so():
    baskets = random_baskets(random.Random(5))
    found = window_of(baskets).mine("frequent", min_count=1, max_itemsets=12).rules(min_confidence=0)
    assert (found.complete, found.limit) == (False, "max_itemsets")
    assert found and as_dict(found).items() < brute_rules(baskets, 1, 0).items()


@pytest.mark.parametrize(("bound", "top"), [("MAX_RULES", None), ("MAX_CANDIDATES", 5)])
def test_too_many_rules_stop_at_a_limit(bound, top, monkeypatch):
    monkeypatch.setattr(rules, bound, 100)
    found = window_of([list("abcdefghijkl")] * 2).mine(min_count=2).rules(top=top)
    assert (len(found), found.limit) == (top or 100, "max_rules")


def test_a_top_prunes_what_cannot_reach_it(monkeypatch):
    monkeypatch.setattr(rules, "MAX_CANDIDATES", 100)
    monkeypatch.setattr(splits, "_BATCH", 8)
    found = window_of([list("abcdefghijkl")] * 9 + [list("xyz")]).mine(min_count=1).rules(top=2)
    assert found.complete and [rule.lift for rule in found] == [10, 10]


def test_a_cap_gives_up_counting_before_it_gives_up_the_best_rules(monkeypatch):
    monkeypatch.setattr(rules, "MAX_CANDIDATES", 100)
    monkeypatch.setattr(splits, "_BATCH", 8)
    found = window_of([list("abcdefghijkl")] * 9 + [list("xyz")]).mine(min_count=1).rules(cap=2)
    assert (found.limit, [rule.lift for rule in found]) == ("max_rules", [10, 10]) and found.found < 100


def test_a_wholesale_basket_gives_true_rules_from_a_cut_search():
    found = window_of([range(200)] * 2).mine(min_count=2, timeout=0.2, max_itemsets=1000).rules(top=5)
    assert not found.complete
    assert [rule.confidence for rule in found] == [1] * 5


def test_rules_obey_the_timeout_of_their_query(monkeypatch):
    baskets = [list("abcd")] * 2
    result = window_of(baskets).mine("frequent", min_count=1, timeout=500)
    now, split = [0], splits.Splitter.confident

    def slowly(*arguments):
        for batch in split(*arguments):
            now[0] += 501
            yield batch

    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(splits.Splitter, "confident", slowly)
    found = result.rules()
    assert found.limit == "timeout"
    assert found and as_dict(found).items() < brute_rules(baskets, 1, 0.5).items()


def test_rules_obey_the_cancel_of_their_result():
    cancel = Cancel()
    result = window_of(CHIPS).view().run(Query("frequent", min_count=1), cancel)
    cancel.set()
    with pytest.raises(Cancelled):
        result.rules()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_confidence": 80}, "min_confidence must be from 0 to 1"),
        ({"min_confidence": float("nan")}, "min_confidence"),
        ({"min_lift": "2"}, "min_lift"),
        ({"top": 0}, "top"),
        ({"consequent": "chips"}, "consequent must be a list"),
        ({"metric": "lift"}, "rules have no 'metric'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(QueryError, match=message):
        window_of(CHIPS).mine(min_count=1).rules(**options)


def test_rules_equal_mlxtend_on_groceries():
    from mlxtend.frequent_patterns import association_rules

    with (data.folder() / "named" / "groceries.csv").open(newline="") as lines:
        window = window_of(csv.reader(lines))
    itemsets = window.mine("frequent", min_count=20).to_pandas()
    theirs = association_rules(itemsets, len(window), metric="confidence", min_threshold=0.2501)
    ours = window.mine("maximal", min_count=20).rules(min_confidence=0.2501).to_pandas()
    both = ours.merge(theirs, on=["antecedents", "consequents"])
    assert len(both) == len(ours) == len(theirs) > 1000
    for column in ours.columns.drop(["antecedents", "consequents", "count"]):
        np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], atol=1e-12)


@pytest.mark.parametrize("top", [1, 5, 300])
def test_the_best_of_countless_tied_rules_are_the_first_of_all(top):
    window = Window()
    window.extend(
        [[f"rare{number}" for number in range(11)], ["rare0", "tea"], ["tea", "jam"], ["egg", "oil"]]
    )
    result = window.mine("frequent", min_count=1)
    best, everything = result.rules(top=top), result.rules()
    assert list(best) == list(everything)[:top]
    assert best.found < everything.found / 4
