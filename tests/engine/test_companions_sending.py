"""What a sink is sent, against a dictionary that stands for the sink."""

import json
import random

import pytest

from maxset import QueryError, Sent, Window, update_for
from maxset.budget import Budget
from maxset.query import RANKINGS
from tests.engine.companion_cases import NAMES, random_baskets, window_of


def rows_of(result, chosen=None):
    return dict(zip(result.names(chosen), map(json.loads, result.json_rows(chosen)), strict=True))


def is_near(was, now, margin):
    figures = was.keys() - {"item", "companions"}
    return all(abs(now[figure] - was[figure]) <= margin * was[figure] for figure in figures)


def stands(was, now, ranked, margin, near_ties):
    if was is None or len(was["companions"]) != len(now["companions"]) or not is_near(was, now, margin):
        return False
    for held, due in zip(was["companions"], now["companions"], strict=True):
        rivals = ranked["companions"] if near_ties and margin else [due]
        today = next((rival for rival in rivals if rival["item"] == held["item"]), None)
        if (
            not today
            or not is_near(held, today, margin)
            or not is_near({"score": due["score"]}, today, margin)
        ):
            return False
    return True


@pytest.mark.parametrize("near_ties", [False, True])
@pytest.mark.parametrize("rank_by", RANKINGS)
def test_a_sink_gets_just_what_it_must(rank_by, near_ties):
    rng, window, sink, sent, outcomes = random.Random(5), Window(size=150), {}, None, set()
    for turn in range(60):
        names = [*NAMES, *(f"{turn // 10}-{number}" for number in range(4))]
        window.extend(random_baskets(rng, rng.choice([0, 1, 3, 30]), names))
        margin = rng.choice([0, 0.1, 0.3, 0.3])
        result = window.companions(3, rank_by=rank_by, runners_up=2)
        truth, ranked = rows_of(result), rows_of(window.companions(5, rank_by=rank_by))
        update = update_for(result, sent, margin, near_ties=near_ties)
        due = [
            name for name in truth if not stands(sink.get(name), truth[name], ranked[name], margin, near_ties)
        ]
        assert (result.names(update.chosen), update.left) == (due, sorted(sink.keys() - truth.keys()))
        sink = {name: row for name, row in sink.items() if name in truth} | rows_of(result, update.chosen)
        assert update.is_exact == (sink == truth) and (update.is_exact or margin)
        sent = update.sent
        outcomes.add((update.is_exact, bool(update.left)))
    assert len(outcomes) == 4


def test_small_moves_add_up_against_what_was_sent():
    window, sent, rounds = window_of([["a", "b"]] * 100), None, []
    for _ in range(8):
        update = update_for(window.companions(1, rank_by="count"), sent, 0.1)
        rounds.append(len(update.chosen))
        sent = update.sent
        window.extend([["a", "b"]] * 4)
    assert rounds == [2, 0, 0, 2, 0, 0, 2, 0]


def test_a_swap_waits_only_while_the_loser_is_known_to_be_close():
    def chosen(x, y, runners_up):
        window = window_of([["a", "x"], ["a", "y"]], weights=[x, y])
        result = window.companions(1, rank_by="count", items=["a"], runners_up=runners_up)
        return update_for(result, sent, 0.1, near_ties=True)

    sent = None
    sent = chosen(100, 99, 1).sent
    assert [len(chosen(*case).chosen) for case in [(99, 100, 1), (99, 100, 0), (92, 107, 1)]] == [0, 1, 1]


def test_after_a_restart_every_key_is_sent_or_removed():
    result = window_of([["a", "b"], ["c"]]).companions(1)
    update = update_for(result, Sent.of_names(["gone", "c", "é"]), 0.5)
    assert (result.names(update.chosen), update.left, update.is_exact) == (
        ["a", "b", "c"],
        ["gone", "é"],
        True,
    )
    assert update_for(Window().companions(1), update.sent).left == ["a", "b", "c"]


def test_a_cut_result_and_a_bad_margin_are_refused():
    window = window_of([["a", "b"]])
    with pytest.raises(QueryError, match="cut short by timeout"):
        update_for(window.companions(1, budget=Budget(1, seconds=0)), None)
    for margin in (-0.1, float("nan"), "5%", True):
        with pytest.raises(QueryError, match="margin must be a number"):
            update_for(window.companions(1), None, margin)
