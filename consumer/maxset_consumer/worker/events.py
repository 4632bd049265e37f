"""What the Faust agent is told. Requests are read at each tick, by a consumer of their own."""

from collections.abc import Sequence
from dataclasses import dataclass

from maxset_consumer.pipeline.pipeline import Fetched
from maxset_consumer.pipeline.tasks import Task
from maxset_topics.state import TaskId


@dataclass(frozen=True)
class Arrived:
    fetched: Sequence[Fetched]


@dataclass(frozen=True)
class Tick:
    """Time has passed."""


@dataclass(frozen=True)
class Assigning:
    """Partitions are about to be restored, and the input may have gained some."""


@dataclass(frozen=True)
class Assigned:
    tasks: Sequence[Task]
    member_id: str | None


@dataclass(frozen=True)
class Revoked:
    """Commit, and then give these tasks up."""

    tasks: Sequence[TaskId]


@dataclass(frozen=True)
class Closing:
    """The session is over."""


type Event = Arrived | Tick | Assigning | Assigned | Revoked | Closing
