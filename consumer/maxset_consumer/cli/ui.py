"""`maxset ui`."""

import signal
import webbrowser
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress

from pydantic import Field

from maxset_consumer.cli.render import notice
from maxset_consumer.connection import Connection
from maxset_consumer.settings import ConnectionSettings, Settings
from maxset_consumer.settings.base import Names
from maxset_consumer.ui.background import in_background
from maxset_consumer.ui.enquirer import Enquirer
from maxset_consumer.ui.follower import Follower
from maxset_consumer.ui.memory import PageMemory
lazy from maxset_consumer.ui.server import serving  # aiohttp is slow to import


class PageSettings(Settings):
    """Page"""

    ui_host: str = Field("127.0.0.1", description="Address of the page. It has no sign-in.")
    ui_port: int = Field(8080, ge=0, le=65535, description="Its port, or 0 for any free one.")
    ui_names: Names = Field((), description="Host names it answers to besides localhost and addresses.")
    ui_ask: bool = Field(True, description="Let the page ask the worker for companions and counts.")
    open: bool = Field(False, description="Open the page in a browser.")


class UiSettings(PageSettings, ConnectionSettings):
    """Page"""


def ui(settings: UiSettings) -> None:
    """Serve a read-only page that shows the results live."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), open_page(Connection(settings), settings) as tasks:
        for ended in wait(tasks, return_when=FIRST_COMPLETED).done:
            ended.result()  # a page that nothing feeds any more must not stay up


@contextmanager
def open_page(connection: Connection, settings: PageSettings) -> Iterator[list[Future[None]]]:
    """Yields the tasks that feed the page. They end only with the block, or with an error."""
    memory, enquirer = PageMemory(), Enquirer(connection if settings.ui_ask else None)
    with (
        serving(memory, enquirer, settings.ui_host, settings.ui_port, settings.ui_names) as address,
        in_background(Follower(connection, memory, notice).run) as following,
        in_background(enquirer.run) as asking,
    ):
        notice(f"The page is at {address}")
        if settings.open:
            webbrowser.open(address)
        yield [following, asking]
