"""`maxset run`."""

import asyncio

from maxset_consumer.settings import WorkerSettings


def run(settings: WorkerSettings) -> None:
    """Run a worker: keep the windows of a topic and publish their snapshots."""
    # Faust takes long to import, and no other command needs it.
    from maxset_consumer.worker import app

    asyncio.run(app.serve(settings))
