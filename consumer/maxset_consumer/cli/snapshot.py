"""`maxset snapshot`."""

import uuid

from msgspec.structs import asdict
from pydantic import Field

from maxset_consumer.cli.render import OutputSettings, Printer, notice
from maxset_consumer.client import ask
from maxset_consumer.client.settings import ScopeSettings
from maxset_consumer.connection import Connection
from maxset_consumer.settings import ConnectionSettings, QuestionSettings
from maxset_consumer.settings.base import Seconds
from maxset_topics.messages import Request


class SnapshotSettings(OutputSettings, QuestionSettings, ScopeSettings, ConnectionSettings):
    """Request"""

    wait: Seconds = Field(30, description="Give up after this long without a reply.")


def snapshot(settings: SnapshotSettings) -> None:
    """Ask the workers for a snapshot now, and print it.

    Any part of the question that is not set takes the worker's own setting.
    """
    request = Request(
        request_id=uuid.uuid4().hex,
        scope=settings.chosen_scope,
        partition=settings.partition,
        group=settings.group,
        **asdict(settings.question()),
    )
    snapshots = ask(Connection(settings), request, settings.wait)
    printer = Printer(settings)
    for answer in sorted(snapshots, key=lambda answer: (answer.partition or 0, answer.group or "")):
        printer.snapshot(answer)
    if not snapshots:
        notice("The worker has no groups yet.")
