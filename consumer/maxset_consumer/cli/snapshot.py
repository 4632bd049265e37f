"""`maxset snapshot`."""

import uuid
from typing import ClassVar

from msgspec.structs import asdict, replace
from pydantic import Field

from maxset_consumer.cli.render import Printer, notice
from maxset_consumer.cli.saving import SavingSettings, output
from maxset_consumer.client import ask
from maxset_consumer.client.settings import ScopeSettings
from maxset_consumer.connection import Connection
from maxset_consumer.settings import ConnectionSettings, QuestionSettings
from maxset_consumer.settings.base import Names, Seconds
from maxset_consumer.settings.mining import WindowExtent
from maxset_topics.messages import Request


class SnapshotSettings(SavingSettings, QuestionSettings, ScopeSettings, ConnectionSettings):
    """Request"""

    flags_only: ClassVar = {"window", "exclude"}  # in a file or a variable, they are the worker's own

    window: WindowExtent | None = Field(None, description="A shorter window than the one that is stored.")
    exclude: Names | None = Field(None, description="Leave these items out, as a,b.")
    wait: Seconds = Field(30, description="Give up after this long without a reply.")


def snapshot(analyses: list[SnapshotSettings]) -> None:
    """Ask the workers for a snapshot now, and print it.

    Any part of the question that is not set takes the worker's own setting.
    """
    connection = Connection(analyses[0])
    with output(analyses[0]) as printer:
        for settings in analyses:
            _snapshot(connection, settings, printer)


def _snapshot(connection: Connection, settings: SnapshotSettings, printer: Printer) -> None:
    request = Request(
        request_id=uuid.uuid4().hex,
        analysis=settings.analysis_name or None,
        window=settings.window and str(settings.window),
        scope=settings.chosen_scope,
        partition=settings.partition,
        group=settings.group,
        **asdict(replace(settings.question(), exclude=settings.exclude)),
    )
    snapshots = ask(connection, request, settings.wait)
    for answer in sorted(snapshots, key=lambda answer: answer.group or ""):  # partitions come in order
        printer.snapshot(answer)
    if not snapshots:
        notice("The worker has no groups yet.")
