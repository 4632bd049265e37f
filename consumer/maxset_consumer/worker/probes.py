"""The worker's HTTP port: two probes and the metrics, and no data."""

from collections.abc import Iterator

import structlog
from aiohttp import web
from mode import Service
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, Metric, generate_latest
from prometheus_client.registry import Collector

from maxset_consumer.settings import SettingsError, WorkerSettings
from maxset_consumer.worker.health import Health

log = structlog.get_logger()

_USUAL_PORT = 6066


class _WithoutEmptyLabels(Collector):
    """An unnamed analysis has no use for its labels."""

    def collect(self) -> Iterator[Metric]:
        for metric in REGISTRY.collect():
            metric.samples = [
                sample._replace(labels={name: text for name, text in sample.labels.items() if text})
                for sample in metric.samples
            ]
            yield metric


class Probes(Service):
    """Stands in for Faust's own web server, which would also serve its tables and routing."""

    mundane_level = "debug"

    def __init__(self, settings: WorkerSettings, health: Health) -> None:
        super().__init__()
        self._settings = settings
        self._health = health
        site = web.Application()
        site.router.add_get("/healthz", self._alive)
        site.router.add_get("/readyz", self._ready)
        site.router.add_get("/metrics", self._metrics)
        self._runner = web.AppRunner(site, access_log=None, shutdown_timeout=1)

    async def on_start(self) -> None:
        await self._runner.setup()
        host, chosen = self._settings.http_host, self._settings.http_port
        ports = [_USUAL_PORT, 0] if chosen is None else [chosen]
        for port in ports:
            try:
                await web.TCPSite(self._runner, host, port).start()
            except OSError as error:
                if port == ports[-1]:
                    raise SettingsError(f"cannot serve HTTP on {host}:{port}: {error.strerror}") from None
            else:
                log.info("serving probes and metrics", host=host, port=self._runner.addresses[0][1])
                return

    async def on_stop(self) -> None:
        await self._runner.cleanup()

    async def _alive(self, _: web.Request) -> web.Response:
        stuck = self._health.stuck()
        return (
            web.Response(text=f"stuck: {', '.join(stuck)}\n", status=503)
            if stuck
            else web.Response(text="ok\n")
        )

    async def _ready(self, request: web.Request) -> web.Response:
        if not self._health.ready:
            return web.Response(text="joining or restoring\n", status=503)
        return await self._alive(request)

    async def _metrics(self, _: web.Request) -> web.Response:
        return web.Response(
            body=generate_latest(_WithoutEmptyLabels()), headers={"Content-Type": CONTENT_TYPE_LATEST}
        )
