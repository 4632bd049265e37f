"""`maxset run`."""

lazy import asyncio

from maxset_consumer.settings import WorkerSettings
lazy from maxset_consumer.worker import app  # Faust is slow to import, and no other command needs it


def run(settings: WorkerSettings) -> None:
    """Run a worker: keep the windows of a topic and publish their snapshots."""
    asyncio.run(app.serve(settings))
