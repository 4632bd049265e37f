"""`--value` in the worker's pipeline, against a brute force in Decimal."""

from decimal import Decimal
from random import Random

import pytest

from maxset_consumer.settings import SettingsError
from tests.pipeline.simulation import MINUTE, Simulation
from tests.support.values import brute, random_lines

ORDERS = {"items": "lines[].sku", "value": "lines[].total"}
LINES = {"items": "sku", "value": "total", "basket_by": "order"}


def as_record(sku, total):
    return {"sku": sku, "total": float(total)}


def worth(snapshot):
    return {each.items: (each.count, each.value) for each in snapshot.itemsets}


@pytest.mark.parametrize("flags", [{}, {"group_by": "shop"}, {"upsert_by": "order"}])
def test_values_hold_across_partitions_and_restarts(flags):
    rng, world, live = Random(1), Simulation(2, window="landmark", weight="n", **ORDERS, **flags), {}
    for turn in range(3):
        world.start()
        for number in range(40):
            order = number if "upsert_by" in flags else (turn, number)
            live[order] = lines, weight = random_lines(rng), rng.randint(1, 3)
            record = {
                "order": number,
                "shop": "x",
                "n": weight,
                "lines": [as_record(*each) for each in lines],
            }
            world.send(record, number % 2)
        world.run(MINUTE if "upsert_by" in flags else 3000)
        assert worth(world.latest(world.settings.scopes[0])) == brute(live.values())


@pytest.mark.parametrize("flags", [{}, {"upsert_by": "line"}])
def test_lines_add_up_though_a_restart_comes_between_them(flags):
    rng, world, live = Random(2), Simulation(2, window="landmark", **LINES, **flags), {}
    for turn in range(3):
        world.start()
        for number in range(50):
            line = rng.randrange(60) if flags else (turn, number)
            live[line] = order, sku, total = rng.randrange(12), rng.choice("abcd"), Decimal(number) / 10
            world.send(
                {"line": line, "order": order, **as_record(sku, total)}, line % 2 if flags else number % 2
            )
        world.run()
    world.run(3 * MINUTE, 10_000)
    baskets = [[(sku, total) for own, sku, total in live.values() if own == order] for order in range(12)]
    assert worth(world.latest()) == brute((lines, 1) for lines in baskets)


def test_the_timer_and_requests_rank_by_value_in_a_sliding_window():
    rng, world = Random(3), Simulation(window=30, rank_by="value", top=5, min_count=3, **ORDERS)
    world.start()
    baskets = [random_lines(rng) for _ in range(80)]
    for lines in baskets:
        world.send({"lines": [as_record(*each) for each in lines]})
    world.run()
    world.request("counted", rank_by="count")
    world.run()
    expected = brute(((lines, 1) for lines in baskets[-30:]), 3).values()
    assert [each.value for each in world.latest().itemsets] == sorted((v for _, v in expected), reverse=True)[
        :5
    ]
    counts = [each.count for each in world.replies("counted")[0].itemsets]
    assert counts == sorted((count for count, _ in expected), reverse=True)[:5]


@pytest.mark.parametrize(("rank_by", "left"), [("count", {("tea",): (10**9, None)}), ("value", {})])
def test_a_window_that_is_worth_too_much_says_so_until_it_has_moved_on(rank_by, left):
    world = Simulation(window=1, weight="n", rank_by=rank_by, **ORDERS)
    world.start()
    world.send({"n": 10**9, "lines": [as_record("tea", 10**9)]})
    world.run()
    assert (world.latest().limit, worth(world.latest())) == ("value", left)
    world.send({"lines": [as_record("tea", 0.1)]})
    world.run()
    assert (world.latest().limit, worth(world.latest())) == (None, {("tea",): (1, Decimal("0.1"))})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"rank_by": "value"}, "needs --value"),
        (ORDERS | {"half_life": "1m"}, "--half-life"),
        (ORDERS | {"rank_by": "value", "min_count": None, "top": 3}, "min_support or min_count"),
    ],
)
def test_settings_that_have_no_exact_answer_are_refused(flags, message):
    with pytest.raises(SettingsError, match=message):
        Simulation(**flags)


def test_companions_and_carts_are_ranked_by_value_after_a_restart():
    world = Simulation(2, companions=1, rank_by="value", kind=None, min_count=None, **ORDERS)
    for partition, (other, total) in enumerate([("jam", 0.1), ("pot", 30.2), ("jam", 0.1)]):
        world.start()
        world.send({"lines": [as_record("tea", 0.1), as_record(other, total)]}, partition % 2)
        world.run(5000)
    world.request("cart", cart=["tea"], companions=2)
    world.run()
    best = {key: [(c.item, str(c.value)) for c in each.companions] for key, each in world.companions.items()}
    assert best == {"tea": [("pot", "30.3")], "pot": [("tea", "30.3")], "jam": [("tea", "0.4")]}
    suggested = [(each.item, str(each.value)) for each in world.replies("cart")[0].suggestions]
    assert suggested == [("pot", "30.3"), ("jam", "0.4")]
