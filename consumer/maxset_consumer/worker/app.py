"""The Faust app: one agent handles each event that the pump and the timer put on its channel, in order."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import faust
import faust.app
import mode
import structlog

import maxset
from maxset_consumer.connection import Connection
from maxset_consumer.kafka.cluster import Cluster
from maxset_consumer.settings.worker import Proposal
from maxset_consumer.worker import allocator, logs
from maxset_consumer.worker.events import Tick
from maxset_consumer.worker.health import Health
from maxset_consumer.worker.probes import Probes
from maxset_consumer.worker.pump import Delivery, Pump

log = structlog.get_logger()

_TICK_SECONDS = 0.05
_TRIM_SECONDS = 20  # a busy worker pays to have the same pages again
_EVENTS_WAITING = 2
_STUCK_TIMEOUTS = 6  # a commit to a dead broker gives up within this many timeouts


class _App(faust.App):
    mundane_level = "debug"

    class BootStrategy(faust.app.BootStrategy):
        enable_kafka = False  # the pump carries the data, in batches and in transactions

    async def on_first_start(self) -> None:
        """Faust would make folders for its tables here. The worker needs no disk."""

    async def on_stop(self) -> None:
        """Faust would flush its own Kafka clients here, which were never started."""


async def serve(proposal: Proposal) -> None:
    """Run the worker until SIGTERM or SIGINT, or until an error that joining again cannot cure."""
    loop, settings = asyncio.get_running_loop(), proposal.worker
    connection = Connection(settings)
    Cluster(
        connection, proposal
    ).prepare()  # a wrong topic is one line, and comes before kernels are compiled
    logs.set_up(settings.log_level)
    health = Health(_STUCK_TIMEOUTS * max(settings.session_timeout, settings.connect_timeout))
    # The scheme only keeps Faust from importing aiokafka.
    app = _App(settings.name, broker="confluent://unused", loop=loop)
    events = app.channel(maxsize=_EVENTS_WAITING)
    agent_thread = ThreadPoolExecutor(1, "agent")  # events block, and probes must still be answered

    def send(delivery: Delivery) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(events.send(value=delivery), loop)

    woken = asyncio.Event()

    def wake() -> None:
        loop.call_soon_threadsafe(woken.set)

    pump = Pump(connection, proposal, health, send, wake)

    @app.agent(events, supervisor_strategy=mode.CrashingSupervisor)
    async def keep_windows(stream: AsyncIterable[Delivery]) -> None:
        async for delivery in stream:
            if delivery.session:
                await loop.run_in_executor(agent_thread, delivery.session.handle, delivery.event)
            delivery.done.set_result(None)
            health.beat("agent")

    async def tick() -> None:
        await events.send(value=Delivery(pump.session, Tick(), Future()))

    async def tick_when_woken() -> None:
        while await woken.wait():
            woken.clear()
            await tick()

    app.timer(_TICK_SECONDS)(tick)
    app.task(tick_when_woken)
    app.timer(_TRIM_SECONDS)(_give_memory_back)
    app.web_server(Probes(settings, health))
    app.flow_control.resume()
    try:
        await app.start()
        # The compiler cannot be interrupted, and there is nothing to commit yet.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        await asyncio.to_thread(_warm_up)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, pump.stopping.set)
        await asyncio.to_thread(pump.run)
    finally:
        await app.stop()


async def _give_memory_back() -> None:
    await asyncio.to_thread(allocator.give_back)


def _warm_up() -> None:
    if not maxset.is_compiled():
        log.info("compiling kernels; only a first start does this")
    maxset.warm_up()
    # Each batch makes many short-lived lists and no cycles, and the collector would scan them all.
    gc.freeze()
    gc.set_threshold(200_000)
