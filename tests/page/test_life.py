"""The page through the life of a real worker that groups: filling, resting, stalling, dying and a reset."""

import re
import time

from playwright.sync_api import expect

from maxset_consumer.ui.heartbeats import longest_silence_ms
from tests.page.kit import both_widths, expect_status, row_of, running_ui
from tests.support.command import maxset
from tests.support.kafka import create_topic
from tests.support.subscriber import Sender
from tests.support.workers import Workers, wait_until

SETTINGS = {"group_by": "store", "window": 1000, "min_support": 0.1, "changes": True, "every": 1}


def sell(sender, store, **counts):
    """`bread_jam=3` is three baskets of bread and jam. All are sent in one transaction."""
    sender.producer.begin_transaction()
    for items, count in counts.items():
        for _ in range(count):
            sender.send({"store": store, "items": items.split("_")})
    sender.producer.commit_transaction()


def check_links(page, address):
    for _ in both_widths(page, address):
        page.fill("#window-search", "yORK")
        page.locator("#found-windows button", has_text="Group York").click()
        expect(page.locator("#baskets dd").first).to_have_text("30")
        page.fill("#search", "SOUP")
        expect(page.locator("#itemsets .row")).to_have_count(2)
        row_of(page, "itemsets", "rolls", "soup").click()
        with page.context.new_page() as tab:
            tab.goto(page.url)
            expect(tab.locator("#window")).to_have_value("group/York")
            expect(tab.locator("#search")).to_have_value("SOUP")
            expect(tab.locator("#itemsets .row")).to_have_count(2)
            expect(tab.locator("#history .item")).to_have_text(["rolls", "soup"])
    for _ in both_widths(page, f"{address}/?window=group/Atlantis"):
        expect(page.locator("#absent")).to_contain_text("Group Atlantis is gone")
        expect(page.locator("#itemsets")).to_be_hidden()


def check_focus(page, address, sender):
    for turn, _ in enumerate(both_widths(page, f"{address}/?window=group/hull")):
        sell(sender, "Hull", cod=40 * turn + 10, peas=5)
        expect(page.locator("#itemsets .item")).to_have_text(["cod", "peas"])
        row_of(page, "itemsets", "cod").locator("button").focus()
        sell(sender, "Hull", peas=30)
        expect(page.locator("#itemsets .item")).to_have_text(["peas", "cod"])
        expect(row_of(page, "itemsets", "cod").locator("button")).to_be_focused()


def check_changes(page, address, sender):
    sell(sender, "Leeds", bread_jam=36, tea=364)
    for _ in both_widths(page, f"{address}/?window=group/Leeds"):
        expect(page.locator("#baskets dd").first).to_have_text("500")
        fall = page.locator("#changes .row", has_text="fell").filter(has_text="bread").first
        before, after = map(float, re.search(r"([\d.]+)% → ([\d.]+)%", fall.inner_text()).groups())
        assert before > after
        for word in ("fell", "disappeared"):
            page.locator("#changes .row", has_text=word).last.click()
            expect(page.locator("#chart .mark.chosen")).to_contain_text(word)
            expect(page.locator("#chart .mark.chosen circle")).to_be_in_viewport()
            expect(page.locator("#chart :is(.curve, .bound)").first).to_be_attached()
        expect(page.locator("#history")).to_contain_text("Latest: 30 baskets")  # which no snapshot lists


def test_the_page_follows_a_worker_that_groups(real_bootstrap, name, page):
    create_topic(real_bootstrap, name, 1)
    sender = Sender(real_bootstrap, name, **{"transactional.id": f"till-{name}", "linger.ms": 1000})
    sender.producer.init_transactions()
    sell(sender, "Leeds", bread_jam=64, ice=30, tea=6)
    sell(sender, "York", leeks_soup=15, rolls_soup=10, gum=5)
    with (
        Workers(real_bootstrap, name, topic=name, **SETTINGS) as workers,
        running_ui(bootstrap=real_bootstrap, name=name) as ui,
    ):
        worker = workers.start().wait_ready()
        check_links(page, ui.address)
        check_focus(page, ui.address, sender)
        check_changes(page, ui.address, sender)

        page.goto(f"{ui.address}/?window=group/York")
        expect(page.locator("#progress")).to_contain_text("Quiet: nothing new")
        expect_status(page, "Live")

        page.goto(f"{ui.address}/?window=group/Leeds&itemset=bread&itemset=jam")
        expect(page.locator("#chart polyline.curve").first).to_be_attached()
        runs = page.locator("#chart polyline.curve").count()
        worker.stall()
        stalled = time.monotonic()
        expect_status(page, "Stale", "stopped sending its status")
        # It may have had a status unsent, which shortens the silence once it comes.
        wait_until(lambda: 1000 * (time.monotonic() - stalled) > longest_silence_ms(1000), "a long silence")
        worker.resume()
        sell(sender, "Leeds", bread_jam=1)
        expect(page.locator("#baskets dd").first).to_have_text("501")
        for _ in both_widths(page):
            expect(page.locator("#chart polyline.curve").nth(runs)).to_be_attached()
        expect_status(page, "Live")

        worker.kill()
        killed = time.monotonic()
        expect_status(page, "Stale")

        reset = ("reset", "--yes", "--bootstrap", real_bootstrap, "--name", name)
        while "still has workers" in (done := maxset(*reset)).stderr:
            assert time.monotonic() - killed < 120
        assert done.returncode == 0, done.stderr
        expect_status(page, "Gone")
        for _ in both_widths(page, ui.address):
            expect(page.locator("#absent")).to_contain_text("There are no results")
