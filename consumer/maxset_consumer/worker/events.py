"""What the Faust agent is told. Requests have a consumer of their own, and are taken at the next tick."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from maxset_consumer.pipeline.pipeline import Fetched
from maxset_consumer.pipeline.tasks import Task
from maxset_consumer.workload.workload import Opening
from maxset_topics.state import Place


@dataclass(frozen=True)
class Arrived:
    fetched: Sequence[Fetched]


@dataclass(frozen=True)
class Tick:
    """Time has passed, or a request or its reply is ready."""


@dataclass(frozen=True)
class Assigning:
    """Partitions are about to be restored. The agent fills in what to open on them."""

    places: Sequence[Place]
    member_id: str | None
    openings: list[Opening] = field(default_factory=list)


@dataclass(frozen=True)
class Assigned:
    fronts: Mapping[Place, int]
    tasks: Sequence[Task]


@dataclass(frozen=True)
class Revoked:
    """Commit, and then give these partitions up."""

    places: Sequence[Place]


@dataclass(frozen=True)
class Closing:
    """The session is over."""


type Event = Arrived | Tick | Assigning | Assigned | Revoked | Closing
