"""The page in headless Chromium, on results that are made to measure."""

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from maxset_topics.messages import Explained, Explanation, Incident, IncidentNote, Question, Rule
from tests.client.kit import Publisher, change_of, now_ms, snapshot_of, status_of
from tests.page.kit import running_ui
from tests.support.kafka import create_topic

MARKUP = (
    '&amp; "quoted" ${x} #?&=+ \u202eé',
    "</bdi><script>document.title=2</script>",
    '<img src=x onerror="document.title=1">',
)


def test_command_waits_for_its_topics_then_shows_results_live(bootstrap, name, page):
    with running_ui(bootstrap=bootstrap, name=name) as ui:
        page.goto(ui.address)
        expect(page.locator("#status")).to_have_text("Waiting")
        publisher = Publisher(bootstrap, name)
        publisher.snapshots(snapshot_of({"ab": 40, "c": 10}))
        publisher.changes(change_of("c", "fell"))
        expect(page.locator("#itemsets .count-cell")).to_have_text(["40", "10"])
        expect(page.locator("#changes .badge")).to_have_text(["fell"])
        publisher.snapshots(snapshot_of({"ab": 50}))
        publisher.changes(change_of("ab", "rose"))
        expect(page.locator("#itemsets .count-cell")).to_have_text(["50"])
        expect(page.locator("#changes .badge")).to_have_text(["rose", "fell"])
        expect(page.locator("#status")).to_have_text("Live")
        ui.process.terminate()
        assert ui.process.wait(30) == 0
        expect(page.locator("#status")).to_have_text("Offline")


def test_an_unchanged_snapshot_is_live_while_every_shard_sends_its_status(bootstrap, name, page):
    publisher = Publisher(bootstrap, name)
    create_topic(bootstrap, f"{name}.status", 1)
    publisher.snapshots(snapshot_of({"ab": 40}, time_ms=now_ms() - 3_600_000))
    publisher.statuses(status_of(1, 2, age_ms=3_600_000), *[status_of(0, 2)] * 100)
    with running_ui(bootstrap=bootstrap, name=name) as ui:
        page.goto(ui.address)
        expect(page.locator("#warnings")).to_contain_text("stopped sending its status")
        expect(page.locator("#status")).to_have_text("Stale")
        publisher.records([("shard/1", b"not JSON")], "status")
        publisher.statuses(status_of(1, 2))
        expect(page.locator("#status")).to_have_text("Live")


def test_markup_in_any_name_stays_text(memory, address, page):
    group = MARKUP[2]
    fields = {"scope": "group", "group": group}
    rules = [Rule(MARKUP[:1], MARKUP[1:], 5, 0.05, 1, 2, 0, None)]
    texts = {"topic": MARKUP[1], "limit": MARKUP[2], "question": Question(rules=True), "rules": rules}
    memory.add(snapshot_of({"a": 9, MARKUP: 5}, **fields, **texts))
    memory.add(change_of(MARKUP, **fields))
    page.goto(address)
    page.locator("#itemsets .row").nth(1).click()
    for place in ("#itemsets .row:nth-child(2)", "#rules", "#changes", "#history"):
        expect(page.locator(f"{place} .item")).to_have_text(list(MARKUP))
    expect(page.locator("#chart .dot.curve")).to_have_count(1)
    expect(page.locator("#window option")).to_have_text([f"Group {group}"])
    expect(page.locator("#topic")).to_have_text(MARKUP[1])
    expect(page.locator("#warnings")).to_contain_text(MARKUP[2])
    assert (page.title(), page.locator("img").count(), page.locator("script").count()) == ("maxset", 1, 1)


def test_a_cut_list_of_rules_says_of_how_many(memory, address, page):
    cut = {"rules_found": 5829, "complete": False, "limit": "max_rules", "question": Question(rules=True)}
    memory.add(snapshot_of({"ab": 5}, rules=[Rule(("a",), ("b",), 5, 0.05, 1, 2, 0, None)] * 1000, **cut))
    page.goto(address)
    expect(page.locator("#warnings")).to_contain_text("1,000 of 5,829 rules")
    expect(page.locator("#status")).to_have_text("Incomplete")


def test_bars_chart_search_and_scope(memory, address, page):
    for age, counts in enumerate([{"ab": 10, "cd": 9}, {"ab": 20}, {"ab": 40, "cd": 10}]):
        memory.add(snapshot_of(counts, time_ms=now_ms() + age))
    memory.add(snapshot_of({"z": 3}, "partition", partition=1))
    page.goto(address)
    expect(page.locator("#itemsets .row")).to_have_count(2)
    long, short = (bar.bounding_box()["width"] for bar in page.locator(".bar").all())
    assert long == pytest.approx(4 * short, rel=0.02)
    corners = page.locator("#chart polyline.curve").get_attribute("points").split()
    low, middle, high = (float(corner.split(",")[1]) for corner in corners)
    assert middle - high == pytest.approx(2 * (low - middle))
    assert high < low

    page.locator("#itemsets .row").nth(1).click()
    expect(page.locator("#chart polyline.curve")).to_have_count(2)
    page.fill("#search", "D")
    expect(page.locator("#itemsets .item")).to_have_text(["c", "d"])
    page.fill("#search", "")
    page.select_option("#window", label="Partition 1")
    expect(page.locator("#itemsets .item")).to_have_text(["z"])
    page.reload()
    expect(page.locator("#itemsets .item")).to_have_text(["z"])


def test_stale_incomplete_and_empty_results_say_so(memory, address, page):
    memory.add(snapshot_of({"a": 1}, time_ms=now_ms() - 600_000))
    page.goto(address)
    expect(page.locator("#status")).to_have_text("Stale")
    expect(page.locator("#warnings")).to_contain_text("10 min old")
    memory.add(snapshot_of(complete=False, missing_partitions=[3]))
    expect(page.locator("#status")).to_have_text("Incomplete")
    expect(page.locator("#warnings")).to_have_text("INCOMPLETE: lacks partitions 3.")
    expect(page.locator("#itemsets .notes")).to_have_text("None.")
    expect(page.locator("#unpublished")).to_contain_text("--rules")


def test_silent_groups_are_not_blamed_on_the_worker_alone(memory, address, page):
    memory.add(snapshot_of({"a": 1}, scope="group", group="Leeds", time_ms=now_ms() - 600_000))
    page.goto(address)
    expect(page.locator("#warnings")).to_contain_text("Either nothing has changed lately")


def test_long_names_do_not_widen_a_phone(memory, address, page):
    memory.add(snapshot_of({("x" * 4096, "y"): 5}, topic="t" * 249))
    memory.add(change_of(["x" * 4096]))
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto(address)
    expect(page.locator("#status")).to_have_text("Live")
    assert page.locator("html").evaluate("html => html.scrollWidth") <= 380


def test_a_window_that_is_loading_says_how_far_it_has_to_go(memory, address, page):
    memory.add(snapshot_of({"a": 1}, loading=True, complete=False, lag=12_000))
    for shard in (0, 1):
        memory.add(replace(status_of(shard, 2), loading=True, lag=6000))
    page.goto(address)
    expect(page.locator("#status")).to_have_text("Catching up")
    expect(page.locator("#progress")).to_contain_text("12,000 records to go")


def test_a_change_from_before_the_history_is_marked_and_its_figures_agree(memory, address, page):
    filling = {"old_count": 9, "old_baskets": 10, "new_count": 12, "new_baskets": 1000}
    memory.add(change_of("ab", "appeared", time_ms=now_ms() - 600_000, **filling))
    memory.add(snapshot_of({"abc": 11}))
    page.goto(address)
    page.locator("#changes .row").click()
    expect(page.locator("#chart .mark.chosen")).to_have_text("appeared 9 of 10 → 12 of 1,000")
    expect(page.locator("#chart .bound")).to_have_count(1)


def test_a_trend_a_fading_incident_and_an_ended_one_are_put_in_words(memory, address, page):
    def add(*explanations):
        fields = {"question": Question(trending=True), "incident": IncidentNote(now_ms(), (("ice",),))}
        whole = Explained(100, 100, 60, 60, 60.0, False, ())
        memory.add(snapshot_of(explained=whole, explanations=[*explanations], **fields))

    add(Explanation(("ice",), True, 9.0, 50, 50, 10, 10, 10.0, 1.0, []))
    page.goto(address)
    expect(page.locator(".cause")).to_contain_text("There are 50 records with ice, where 10 would be")
    add()
    expect(page.locator(".cause")).to_contain_text("It was put down to ice, but nothing stands out now")
    fields = {"time_ms": now_ms(), "opened_ms": 0, "snapshot_id": "", "previous": (), "explanations": []}
    memory.add(Incident(scope="topic", change="ended", causes=(("soup",), ()), **fields))
    expect(page.locator(".ended")).to_contain_text("soup and all the traffic")
