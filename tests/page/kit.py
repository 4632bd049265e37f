"""What the page's tests share."""

import contextlib
import csv
import re

from playwright.sync_api import expect

from tests.client.kit import running
from tests.support.command import MAXSET
from tests.support.workers import flags

SIZES = ({"width": 1280, "height": 850}, {"width": 380, "height": 740})


@contextlib.contextmanager
def running_ui(**settings):
    """`maxset ui`, which has an `address`."""
    with running(*MAXSET, "ui", *flags({"ui_port": 0, **settings})) as ui:
        ui.address = re.search(r"http://127\.0\.0\.1:\d+", ui.wait_for("The page is at"))[0]
        yield ui


def both_widths(page, address=None):
    """A turn as a desktop and one as a phone, each from `address`. Neither may end wider than its screen."""
    for size in SIZES:
        page.set_viewport_size(size)
        if address:
            page.goto(address)
        yield size
        assert page.locator("html").evaluate("html => html.scrollWidth") <= size["width"]


def expect_status(page, sign, warning=None):
    for _ in both_widths(page):
        expect(page.locator("#status")).to_have_text(sign)
        expect(page.locator("#status")).to_be_visible()
        if warning:
            expect(page.locator("#warnings")).to_contain_text(warning)


def row_of(page, card, *items):
    """The rows of just these items."""
    rows = page.locator(f"#{card} .row").filter(has_not=page.locator(f".item >> nth={len(items)}"))
    for item in items:
        rows = rows.filter(has=page.get_by_text(item, exact=True))
    return rows


def downloaded(page, card):
    with page.expect_download() as download:
        page.locator(f"#{card} a").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))
