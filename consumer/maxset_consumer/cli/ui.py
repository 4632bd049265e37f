"""`maxset ui`."""

import signal
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import Field

from maxset_consumer.cli.render import notice
from maxset_consumer.connection import Connection
from maxset_consumer.settings import ConnectionSettings, Settings
from maxset_consumer.settings.base import Names
from maxset_consumer.ui.follower import follow
from maxset_consumer.ui.memory import PageMemory
lazy from maxset_consumer.ui.server import serving  # aiohttp is slow to import


class PageSettings(Settings):
    """Page"""

    ui_host: str = Field("127.0.0.1", description="Address of the page. It has no sign-in.")
    ui_port: int = Field(8080, ge=0, le=65535, description="Its port, or 0 for any free one.")
    ui_names: Names = Field((), description="Host names it answers to besides localhost and addresses.")
    open: bool = Field(False, description="Open the page in a browser.")


class UiSettings(PageSettings, ConnectionSettings):
    """Page"""


def ui(settings: UiSettings) -> None:
    """Serve a read-only page that shows the results live."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    connection, memory = Connection(settings), PageMemory()
    with suppress(KeyboardInterrupt), open_page(memory, settings):
        follow(connection, memory, notice)


@contextmanager
def open_page(memory: PageMemory, settings: PageSettings) -> Iterator[None]:
    with serving(memory, settings.ui_host, settings.ui_port, settings.ui_names) as address:
        notice(f"The page is at {address}")
        if settings.open:
            webbrowser.open(address)
        yield
