"""The page in headless Chromium, and its server."""

import http.client
import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from maxset_consumer.settings import SettingsError
from maxset_consumer.ui.memory import PageMemory
from maxset_consumer.ui.server import serving
from maxset_topics.messages import Question, Rule
from tests.client.kit import Publisher, change_of, now_ms, running, snapshot_of, status_of
from tests.support.command import MAXSET
from tests.support.kafka import create_topic
from tests.support.needs import program

MARKUP = (
    '<img src=x onerror="document.title=1">',
    "</bdi><script>document.title=2</script>",
    '&amp; "quoted" ${x} #?&=+ \u202eé',
)
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    executable = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", LOOPBACK_ONLY])


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, a breach of the policy or a request to another host."""
    faults = []
    with browser.new_context(locale="en-GB") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on(
            "request", lambda sent: urlsplit(sent.url).hostname != "127.0.0.1" and faults.append(sent.url)
        )
        yield page
    assert faults == []


@pytest.fixture
def memory():
    return PageMemory()


@pytest.fixture
def address(memory):
    with serving(memory, "127.0.0.1", 0, ["Dashboard.test"]) as address:
        yield address


def request(address, path="/view", method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=30)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    connection.close()
    return response


def test_command_waits_for_its_topics_then_shows_results_live(bootstrap, name, page):
    with running(*MAXSET, "ui", "--bootstrap", bootstrap, "--name", name, "--ui-port", "0") as ui:
        page.goto(re.search(r"http://127\.0\.0\.1:\d+", ui.wait_for("The page is at"))[0])
        expect(page.locator("#status")).to_have_text("Waiting")
        publisher = Publisher(bootstrap, name)
        publisher.snapshots(snapshot_of({"ab": 40, "c": 10}))
        publisher.changes(change_of("c", "fell"))
        expect(page.locator("#itemsets .count")).to_have_text(["40", "10"])
        expect(page.locator("#changes .badge")).to_have_text(["fell"])
        publisher.snapshots(snapshot_of({"ab": 50}))
        publisher.changes(change_of("ab", "rose"))
        expect(page.locator("#itemsets .count")).to_have_text(["50"])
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
    with running(*MAXSET, "ui", "--bootstrap", bootstrap, "--name", name, "--ui-port", "0") as ui:
        page.goto(re.search(r"http://127\.0\.0\.1:\d+", ui.wait_for("The page is at"))[0])
        expect(page.locator("#warnings")).to_contain_text("stopped sending its status")
        expect(page.locator("#status")).to_have_text("Stale")
        publisher.records([("shard/1", b"not JSON")], "status")
        publisher.statuses(status_of(1, 2))
        expect(page.locator("#status")).to_have_text("Live")


def test_markup_in_any_name_stays_text(memory, address, page):
    group = MARKUP[0]
    fields = {"scope": "group", "group": group}
    rules = [Rule(MARKUP[:1], MARKUP[1:], 5, 0.05, 1, 2, 0, None)]
    texts = {"topic": MARKUP[1], "limit": MARKUP[0], "question": Question(rules=True), "rules": rules}
    memory.add(snapshot_of({"a": 9, MARKUP: 5}, **fields, **texts))
    memory.add(change_of(MARKUP, **fields))
    page.goto(address)
    page.locator("#itemsets .row").nth(1).click()
    for place in ("#itemsets .row:nth-child(2)", "#rules", "#changes", "#charted"):
        expect(page.locator(f"{place} .item")).to_have_text(list(MARKUP))
    expect(page.locator("#chart .dot")).to_have_count(1)
    expect(page.locator("#window option")).to_have_text([f"Group {group}"])
    expect(page.locator("#topic")).to_have_text(MARKUP[1])
    expect(page.locator("#warnings")).to_contain_text(MARKUP[0])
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
    corners = page.locator("#chart .curve").get_attribute("points").split()
    low, middle, high = (float(corner.split(",")[1]) for corner in corners)
    assert middle - high == pytest.approx(2 * (low - middle))
    assert high < low

    page.locator("#itemsets .row").nth(1).click()
    expect(page.locator("#chart .curve")).to_have_count(2)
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
    expect(page.locator("#itemsets .rows")).to_have_text("None.")
    expect(page.locator("#rules .rows")).to_contain_text("--rules")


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


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8080", 200),
        ("127.0.0.1", 200),
        ("[::1]:8080", 200),
        ("dashboard.TEST:80", 200),
        ("elsewhere.test:8080", 421),
        ("localhost.elsewhere.test", 421),
        ("127.0.0.1.elsewhere.test", 421),
    ],
)
def test_answers_only_to_its_own_names(address, host, status):
    assert request(address, Host=host).status == status


def test_is_read_only_and_sends_its_policy_with_everything(address):
    responses = [request(address, "/"), request(address, method="POST"), request(address, "/server.py")]
    assert [response.status for response in responses] == [200, 405, 404]
    for response in responses:
        policy = response.getheader("Content-Security-Policy")
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy


def test_a_taken_port_is_named(memory, address):
    with (
        pytest.raises(SettingsError, match="in use"),
        serving(memory, "127.0.0.1", urlsplit(address).port, []),
    ):
        pass
