"""Serves the page's files and its data, from a thread of its own."""

import asyncio
import ipaddress
import os
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.resources import files

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from maxset_consumer.settings import SettingsError
from maxset_consumer.ui.enquirer import Enquirer
from maxset_consumer.ui.lists import as_csv
from maxset_consumer.ui.memory import PageMemory
from maxset_consumer.ui.selection import Selection
from maxset_consumer.ui.view import view, whole_lists

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_MAX_URL_BYTES = 65_536  # a selection names an itemset


@contextmanager
def serving(
    memory: PageMemory, enquirer: Enquirer, host: str, port: int, names: Iterable[str]
) -> Iterator[str]:
    """Serve the memory until the block ends. Yields the page's address."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown address"
        raise SettingsError(f"cannot serve on {host}:{port}: {cause}; see --ui-host and --ui-port") from None
    application = _application(memory, enquirer, {name.lower() for name in ("localhost", host, *names)})
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1, max_line_size=_MAX_URL_BYTES)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="page", daemon=True)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        site = web.SockSite(runner, listener)
        asyncio.run_coroutine_threadsafe(site.start(), loop).result()
        yield site.name
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _application(memory: PageMemory, enquirer: Enquirer, names: set[str]) -> web.Application:
    @web.middleware
    async def check_host(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not _is_ours(request.host, names):
            raise web.HTTPMisdirectedRequest(text="Unknown host name. Add it to --ui-names.")
        return await handler(request)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    async def send_file(request: web.Request) -> web.Response:
        if (file := static.get(request.match_info["name"] or "index.html")) is None:
            raise web.HTTPNotFound
        return web.Response(text=file.read_text("utf-8"), content_type=_TYPES[file.name.rpartition(".")[2]])

    async def send_view(request: web.Request) -> web.Response:
        page = view(memory, enquirer, _selection(request))
        return web.Response(body=msgspec.json.encode(page), content_type="application/json")

    async def send_csv(request: web.Request) -> web.Response:
        name, lists = request.match_info["name"], whole_lists(memory, enquirer, _selection(request))
        if name not in lists:
            raise web.HTTPNotFound(text="That window is gone, or has no such list.")
        # The mark tells a spreadsheet that the text is UTF-8.
        return web.Response(text="\ufeff" + as_csv(name, lists[name]), content_type="text/csv")

    static = {file.name: file for file in files(__package__).joinpath("static").iterdir()}
    application = web.Application(middlewares=[check_host])
    application.on_response_prepare.append(add_headers)
    application.router.add_get("/view", send_view)
    application.router.add_get("/{name}.csv", send_csv)
    application.router.add_get("/{name:[^/]*}", send_file)
    return application


def _selection(request: web.Request) -> Selection:
    query = request.query
    repeated = {name: query.getall(name, []) for name in ("itemset", "sort")}
    try:
        return msgspec.convert({**query, **repeated}, Selection, strict=False)
    except msgspec.ValidationError as error:
        raise web.HTTPBadRequest(text=f"This address is not valid: {error}") from None


def _is_ours(host: str, names: set[str]) -> bool:
    """Another site can point its own name at this machine and read the answers, but not an address."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name.lower() in names
    return True
