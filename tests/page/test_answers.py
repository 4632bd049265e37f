"""What a shop and an SRE find on the page of one real worker, which has an analysis for each need."""

import csv
import re
import time
import uuid
from collections import Counter
from itertools import product
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.page.kit import both_widths, downloaded, row_of, running_ui
from tests.support import data
from tests.support.kafka import create_topic
from tests.support.subscriber import Sender, read_topic
from tests.support.workers import Workers

LONG = "Organic free-range " + "very " * 30 + "large eggs, " + "x" * 120
FORMULA = "=1+1"
TILL = [
    *[{"items": ["bread", "milk"], "worth": [1, 0.5]}] * 30,
    *[{"items": ["Caviar", LONG], "worth": [90, 2.25]}] * 10,
    *[{"items": [FORMULA, "tea"], "worth": [1, 1]}] * 20,
]
CONFIG = """
every = 1
scope = "topic"
[analysis.groceries]
topic = "{name}-groceries"
[analysis.fine]
topic = "{name}-groceries"
kind = "frequent"
min_count = 20
[analysis.till]
topic = "{name}-till"
value = "worth"
rules = true
count = ["bread,milk", "milk,bread", "tea"]
[analysis.together]
topic = "{name}-till"
value = "worth"
companions = 5
[analysis.web]
topic = "{name}-web"
fields = "region,version"
time = "at"
explain = "status>=500"
window = "1m"
baseline = "5m"
idle_after = "1h"
"""


def requests(at, is_broken):
    """One in 50 fails, or once it is broken, half of those of one region and version."""
    for region, version, number in product(["eu", "us", "ap"], ["1", "2"], range(100)):
        has_failed = number < (50 if is_broken and (region, version) == ("eu", "2") else 2)
        yield {"region": region, "version": version, "status": 503 if has_failed else 200, "at": at}


@pytest.fixture(scope="module")
def site(real_bootstrap, tmp_path_factory):
    name, config = f"test-{uuid.uuid4().hex[:10]}", tmp_path_factory.mktemp("page") / "maxset.toml"
    config.write_text(CONFIG.format(name=name))
    senders = {}
    for topic in ("groceries", "till", "web"):
        create_topic(real_bootstrap, f"{name}-{topic}", 1)
        senders[topic] = Sender(real_bootstrap, f"{name}-{topic}")
    senders["till"].send_all(TILL)
    began = time.time() - 70
    senders["web"].send_all(each for age in (240, 180, 120, 0) for each in requests(began - age, False))
    with (
        Workers(real_bootstrap, name, config=config) as workers,
        running_ui(bootstrap=real_bootstrap, name=name) as ui,
    ):
        workers.start().wait_ready()
        yield SimpleNamespace(address=ui.address, name=name, began=began, **senders)


@pytest.fixture(scope="module")
def groceries(site):
    with (data.folder() / "named" / "groceries.csv").open(newline="") as lines:
        baskets = list(csv.reader(lines))
    site.groceries.send_all({"items": basket} for basket in baskets)
    return baskets


def test_a_search_for_yogurt_shows_what_goes_with_it_most(site, groceries, page):
    best = Counter(item for basket in groceries if "yogurt" in basket for item in basket).most_common(6)[1:]
    for _ in both_widths(page, f"{site.address}/?analysis=groceries"):
        expect(page.locator("#baskets")).to_contain_text("9,835")
        page.fill("#search", "Yogurt")
        expect(page.locator("#companions h2")).to_contain_text("What goes with yogurt")
        for rank, (item, count) in enumerate(best):
            row = page.locator("#companions .row").nth(rank)
            expect(row.locator(".item")).to_have_text(item)
            expect(row.locator(".count-cell")).to_have_text(str(count))
        expect(page.locator("#companions .row").first).to_be_in_viewport()


def test_an_itemset_below_the_first_2000_has_its_history(site, groceries, page):
    for _ in both_widths(page, f"{site.address}/?analysis=fine&sort=itemsets:count"):
        expect(page.locator("#baskets")).to_contain_text("9,835")
        expect(page.locator("#itemsets h2")).to_contain_text(re.compile(r"first 100 of [34],\d{3}"))
        page.locator("#itemsets .row").nth(3).click()
        expect(page.locator("#itemsets .row").nth(3)).to_have_attribute("aria-current", "true")
        expect(page.locator("#history")).to_contain_text("Latest: 20 baskets")
        expect(page.locator("#chart .dot.curve").first).to_be_visible()


def test_analyses_say_their_window_and_progress_and_can_be_chosen(site, page):
    for _ in both_widths(page, site.address):
        tabs = page.locator("#analyses button")
        expect(tabs.locator("bdi")).to_have_text(["fine", "groceries", "till", "together", "web"])
        expect(tabs.last).to_contain_text(re.compile("The last 1 min.*Up to date"))
        tabs.filter(has_text="till").click()
        expect(page.locator("#baskets")).to_contain_text("60The last 100,000 baskets of each partition")


def test_an_items_view_has_its_companions_itemsets_and_rules(site, page):
    for _ in both_widths(page, f"{site.address}/?analysis=till"):
        expect(row_of(page, "itemsets", "bread", "milk")).to_have_count(1)  # though it is named twice
        page.fill("#search", "milk, bread")
        expect(page.locator("#itemsets .item")).to_have_text(["bread", "milk"])
        page.locator("#history .link", has_text="milk").click()
        expect(page.locator("#companions td")).to_have_text(["bread", "30", "100.0%", "2.00", "45.00"])
        expect(page.locator("#itemsets .item")).to_have_text(["bread", "milk"])
        expect(page.locator("#rules .count-cell")).to_have_text(["30", "30"])
        page.go_back()
        expect(page.locator("#search")).to_have_value("milk, bread")


def test_an_analysis_of_companions_alone_offers_its_items(site, page):
    for _ in both_widths(page, f"{site.address}/?analysis=together"):
        page.locator("#found-items .link", has_text="Caviar").click()
        expect(page.locator("#companions .row .item")).to_have_text([LONG])


def test_values_sort_and_download_and_long_names_are_whole(site, page):
    for size in both_widths(page, f"{site.address}/?analysis=till"):
        page.locator("#itemsets th button", has_text="Value").click()
        expect(page.locator("#itemsets .value-cell")).to_have_text(["922.50", "45.00", "40.00", ""])
        rows = downloaded(page, "itemsets")
        assert [row["value"] and float(row["value"]) for row in rows] == [922.5, 45, 40, ""]
        assert rows[2]["items"] == f"'{FORMULA}, tea"
        name = page.locator("#itemsets .item", has_text="Organic")
        assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
        assert name.evaluate("name => name.getBoundingClientRect().right") <= size["width"]


def test_a_tap_brings_the_chart_into_view(site, page):
    for _ in both_widths(page, f"{site.address}/?analysis=till"):
        row_of(page, "itemsets", FORMULA, "tea").tap()
        expect(page.locator("#history .item")).to_have_text([FORMULA, "tea"])
        expect(page.locator("#chart")).to_be_in_viewport(ratio=0.99)


def test_an_incident_comes_first_with_its_cause_chart_and_examples(site, page, real_bootstrap):
    page.goto(f"{site.address}/?analysis=web")
    expect(page.locator("#incident h2")).to_have_text("No incident")
    site.web.send_all(requests(site.began + 61, True))
    records = read_topic(real_bootstrap, f"{site.name}-web")
    for _ in both_widths(page, site.address):
        expect(page.locator("#incident h2")).to_contain_text("Incident since")
        cause = page.locator("#incident .cause")
        expect(cause).to_contain_text(
            "Of 100 records with region=eu version=2, 50 match status>=500, where 2"
        )
        expect(cause).to_be_in_viewport()
        for offset in re.search(r"offset (\d+).* offset (\d+)", cause.inner_text()).groups():
            assert records[int(offset)].value().startswith(b'{"region":"eu","version":"2","status":503')
        observed, expected = (
            page.locator(f"#incident polyline.{name}").last.evaluate("line => [...line.points].at(-1).y")
            for name in ("curve", "expected")
        )
        assert observed < expected  # and so higher
        expect(page.locator("#itemsets .baseline_count-cell").first).to_contain_text("16.7%")
    page.goto(f"{site.address}/?analysis=till")
    expect(page.locator("#other-incidents")).to_contain_text("web: Whole topic")
