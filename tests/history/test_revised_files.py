"""`maxset mine` on files whose records revise each other."""

import json
import math
from pathlib import Path
from random import Random

import numpy as np
import pytest

from maxset.baskets import Baskets
from maxset_consumer.history import revised_lines
from maxset_consumer.pipeline.line_rows import LineRows
from maxset_topics.batch import Batch
from tests.history.kit import EVERYTHING, MIDNIGHT, MODES, answer_of, mode_name, recount, snapshots_in
from tests.history.tables import (
    ROWS,
    TOASTED,
    Change,
    changes_of,
    check,
    check_steps,
    dated_in_a_file,
    held,
    write_events,
)
from tests.pipeline.simulation import DAY, HOUR
from tests.support.workers import flags


def mine(maxset, changes, **settings):
    return maxset("mine", write_events(changes), *flags(EVERYTHING | ROWS | {"json": True} | settings))


def answers(outcome):
    return list(map(answer_of, snapshots_in(outcome)))


def recounts(*steps):
    return list(map(recount, steps))


@pytest.mark.parametrize("mode", MODES, ids=mode_name)
def test_the_end_of_a_random_history_equals_a_dictionary(maxset, any_batching, mode):
    changes, timed = changes_of(Random(f"{mode} {any_batching}")), "h" in str(mode["window"])
    end_ms = max(each.at for each in changes if each.is_live) + 1 if timed else math.inf
    found = snapshots_in(mine(maxset, changes, time="at" if timed else None, **mode))
    check(found, held([(0, each) for each in changes], end_ms, timed=timed, **mode), mode)
    if timed:
        until_ms = changes[90].written
        found = snapshots_in(mine(maxset, changes, time="at", until=until_ms, **mode))
        check(found, held(dated_in_a_file(changes), until_ms + 1, **mode), mode)


@pytest.mark.parametrize("mode", MODES, ids=mode_name)
def test_each_step_of_a_random_history_equals_a_dictionary(maxset, any_batching, mode):
    changes = changes_of(Random(f"steps {mode} {any_batching}"))
    found = snapshots_in(mine(maxset, changes, time="at", every="1h", **mode))
    check_steps(found, list(dated_in_a_file(changes)), mode)


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode["window"] in ("3h", 7)], ids=mode_name)
def test_a_stretch_gives_the_same_steps_as_the_whole(maxset, mode):
    def steps(**stretch):
        found = snapshots_in(mine(maxset, changes_of(Random(1)), time="at", every="1h", **mode, **stretch))
        return [(each.time_ms, each.group, answer_of(each)) for each in found]

    first_ms, end_ms = MIDNIGHT + 4 * HOUR, MIDNIGHT + 7 * HOUR
    wanted = [step for step in steps() if first_ms < step[0] <= end_ms]
    assert steps(**{"from": first_ms, "until": end_ms}) == wanted != []


@pytest.mark.parametrize("engine", ["maxset", "clostream"])
def test_orders_are_edited_cancelled_paid_and_deleted(maxset, engine):
    changes = [
        Change("c", 1, ["pen", "ink"]),
        Change("c", 2, ["pen"]),
        Change("c", 3, ["map"], state="new"),
        Change("c", 4, ["glue"]),
        Change("u", 1, ["pad", "ink"]),
        Change("u", 2, ["pen"], state="cancelled"),
        Change("u", 3, ["map"]),
        Change("d", 4),
    ]
    assert answers(mine(maxset, changes, engine=engine)) == recounts([["pad", "ink"], ["map"]])


def test_an_item_stays_while_any_line_has_it_and_a_basket_goes_with_its_last_line(maxset):
    lines = [(1, "ink", 1), (2, "ink", 1), (3, "pen", 1), (4, "map", 2)]
    changes = [Change("c", row, item, order=order) for row, item, order in lines]
    changes += [Change("d", 1), Change("u", 3, "pad", order=1), Change("d", 4)]
    assert answers(mine(maxset, changes, basket_by="order")) == recounts([["ink", "pad"]])


def test_a_count_window_of_lines_holds_the_baskets_that_changed_last(maxset, any_batching):
    changes = [Change("c", row, str(row), order=row) for row in range(30)] + [Change("c", 30, "z", order=0)]
    found = mine(maxset, changes, basket_by="order", window=3)
    assert answers(found) == recounts([["28"], ["29"], ["0", "z"]])


def test_a_version_that_is_dated_back_wins_from_its_own_step_on(maxset):
    changes = [
        Change("c", 1, ["wrong"], MIDNIGHT + DAY),
        Change("u", 1, [TOASTED], MIDNIGHT + DAY),
        Change("u", 1, ["right"], MIDNIGHT),
        Change("c", 2, ["next"], MIDNIGHT + DAY),
    ]
    found = mine(maxset, changes, time="at", every="1d", window="1d")
    assert answers(found) == recounts([["right"]], [["next"]])


def test_a_delete_takes_effect_at_its_own_time_or_else_where_it_is_in_the_file(maxset):
    changes = [Change("c", row, [item], MIDNIGHT + row * DAY) for row, item in enumerate("ab")]
    changes += [Change("d", 0), Change("u", 1, ["b"], MIDNIGHT + 2 * DAY, state="cancelled")]
    assert answers(mine(maxset, changes, time="at", every="1d")) == recounts([["a"]], [["b"]], [])


def test_a_landmark_holds_the_baskets_dated_from_its_start_with_all_their_lines(maxset):
    lines = [("a", 1, 0), ("b", 2, 0), ("c", 2, DAY)]
    changes = [
        Change("c", row, item, MIDNIGHT + at, order=order) for row, (item, order, at) in enumerate(lines)
    ]
    found = mine(maxset, changes, time="at", every="1d", basket_by="order", **{"from": MIDNIGHT + DAY})
    assert answers(found) == recounts([["b", "c"]])


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (Change("u", 1, [{}]), "item"),
        (Change("u", 1, ["a"], at=None), "no time"),
        (Change("u", 1, ["a"], at=MIDNIGHT + 36_500 * DAY), "in the future"),
        (Change("u", 3, [TOASTED]), "no earlier version"),
    ],
)
def test_a_bad_version_stops_the_command_or_takes_its_row_out(maxset, bad, cause):
    changes = [Change("c", 1, ["a"]), Change("c", 2, ["b"]), bad]
    failure = mine(maxset, changes, time="at", window="1d").failure
    assert "line 3" in failure and cause in failure
    outcome = mine(maxset, changes, time="at", window="1d", skip_bad=True)
    assert answers(outcome) == recounts([["b"]] + [["a"]] * (bad.id != 1))
    assert "Left out 1: " in outcome.err


def test_a_file_whose_rows_are_all_deleted_has_no_basket(maxset):
    assert answers(mine(maxset, [Change("d", 1)], time="at", window="1d")) == recounts([])
    assert answers(mine(maxset, [Change("c", 1, ["a"]), Change("t")])) == recounts([])
    assert "every record was left out" in mine(maxset, [Change("c", 1, ["a"], state="new")]).failure


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (
            "order,items,state\n1,a;b,ok\n2,c,ok\n3,e,ok\n1,a;d,ok\n2,c,void\n",
            "--upsert-by order --item-separator ;",
        ),
        (
            "line,order,item,state\n1,1,a,ok\n2,1,b,ok\n3,2,c,ok\n4,3,e,ok\n2,1,d,ok\n3,2,c,void\n",
            "--upsert-by line",
        ),
        (
            "order,item,state\n1,a,ok\n1,b,ok\n3,e,ok\n1,d,ok\n1,b,void\n",
            "--upsert-by order --upsert-by item --basket-by order",
        ),
    ],
)
def test_the_rows_of_a_table_are_revised(maxset, text, settings):
    Path("orders.csv").write_text(text)
    outcome = maxset(
        "mine", "orders.csv", "--json", "--where=state=ok", *settings.split(), *flags(EVERYTHING)
    )
    assert answers(outcome) == recounts([["a", "d"], ["e"]])


def test_an_id_that_repeats_by_revision_is_not_taken_to_join_lines(maxset):
    Path("orders.csv").write_text("order,items\n1,a b\n1,a c\n")
    assert "--item-separator" in maxset("mine", "orders.csv", "--upsert-by=order").failure


def test_settings_that_a_file_of_revisions_cannot_meet_are_refused(maxset):
    outcome = mine(maxset, [], basket_by="order", time="at", basket_bucket="1h")
    assert "--basket-bucket cannot be used with revisions" in outcome.failure
    Path("a.toml").write_text('cancels = true\nbasket_by = "id"')
    assert "cancels" in mine(maxset, [], config="a.toml").failure


def test_each_analysis_of_a_settings_file_is_mined(maxset):
    Path("a.toml").write_text(
        'unwrap = "debezium"\nupsert_by = "id"\nkind = "frequent"\nmin_count = 1\n'
        '[analysis.rows]\nwindow = 2\n[analysis.orders]\nbasket_by = "order"\n'
    )
    file = write_events([Change("c", row, [item]) for row, item in [(1, "a"), (2, "b"), (3, "c"), (1, "d")]])
    found = snapshots_in(maxset("mine", file, "--config=a.toml", "--json"))
    assert {each.analysis: answer_of(each) for each in found} == {
        "rows": recount([["c"], ["d"]]),
        "orders": recount([["b", "c", "d"]]),
    }
    chosen = maxset("mine", file, "--config=a.toml", "--json", "--analysis=rows", "--window=1")
    assert json.loads(chosen.out)["baskets"] == 1


def test_lines_are_held_only_until_their_baskets_last_change(monkeypatch):
    sizes, apply = [], LineRows.apply
    monkeypatch.setattr(LineRows, "apply", lambda rows, batch: sizes.append(len(rows)) or apply(rows, batch))
    monkeypatch.setattr(revised_lines, "_SPARE_LINES", 100)

    def lines(rows, orders):
        ids, row_ids, effects = Baskets.labels(orders), Baskets.labels(rows), np.zeros(len(rows), np.uint8)
        return Batch(row_ids, rows, ids=ids, row_ids=row_ids, effects=effects)

    batches = [lines(rows, rows // 2) for rows in np.arange(5000).reshape(-1, 50)]
    *_, last = revised_lines.revised_baskets([*batches, lines(np.array([5000]), [0])])
    assert sorted(*last.baskets.to_lists()) == ["0", "1", "5000"]
    assert max(sizes) < 200
