from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from maxset_consumer.ui.enquirer import Enquirer
from maxset_consumer.ui.memory import PageMemory
from maxset_consumer.ui.server import serving
from tests.support.needs import program

LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
expect.set_options(timeout=60_000)


# Playwright holds the thread's event loop, so it must end before another folder's tests begin.
@pytest.fixture(scope="module")
def browser():
    executable = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", LOOPBACK_ONLY])


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, a breach of the policy or a request to another host."""
    faults = []
    with browser.new_context(locale="en-GB", has_touch=True) as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        context.on(
            "request", lambda sent: urlsplit(sent.url).hostname != "127.0.0.1" and faults.append(sent.url)
        )
        yield context.new_page()
    assert faults == []


@pytest.fixture
def memory():
    return PageMemory()


@pytest.fixture
def address(memory):
    """Of a page that shows `memory`, for results that a worker cannot be made to give."""
    with serving(memory, Enquirer(None), "127.0.0.1", 0, ["Dashboard.test"]) as address:
        yield address
