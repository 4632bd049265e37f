"""`maxset run`."""

lazy import asyncio

from maxset_consumer.settings.worker import Proposal, WorkerSettings
lazy from maxset_consumer.worker import app  # Faust is slow to import, and no other command needs it


def run(analyses: list[WorkerSettings]) -> None:
    """Run a worker: keep the windows of its topics and publish their snapshots."""
    asyncio.run(app.serve(Proposal(analyses)))
