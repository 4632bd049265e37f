"""One worker's part in a rollout: it reports, follows the catalogue, and revises it if it leads."""

from collections.abc import Mapping

import structlog
from msgspec.structs import replace

from maxset_consumer.pipeline import metrics
from maxset_consumer.pipeline.context import Shared
from maxset_consumer.pipeline.outbox import Outgoing
from maxset_consumer.rollout.facts import Topics, subscription
from maxset_consumer.rollout.revising import revise
from maxset_consumer.settings.worker import Proposal
from maxset_topics.catalogue import Catalogue, CatalogueLog, Readiness, Report, report_key
from maxset_topics.segments import pack
from maxset_topics.state import Place

log = structlog.get_logger()

_NEWS = {
    "workers": "the deployment keeps its settings until the owners of all partitions have this worker's",
    "rebuild": "building the analyses that are new or changed; the earlier ones are published meanwhile",
    None: "this worker's settings are in force",
}


class Overruled(Exception):
    """Another catalogue came first, so what this worker did by its own is void."""


class Steering:
    """The driver keeps `log` and `topics` current."""

    def __init__(
        self, proposal: Proposal, catalogue_log: CatalogueLog, topics: Topics, shared: Shared
    ) -> None:
        assert catalogue_log.catalogue is not None
        self.proposal = proposal
        self.log = catalogue_log
        self.topics = topics
        self.catalogue: Catalogue = catalogue_log.catalogue
        self.leads = False
        self.swept = 0  # the last revision whose litter this worker has deleted
        self._shared = shared
        self._sent: dict[Place, Report] = {}
        self._awaiting: str | None = None

    @property
    def subscription(self) -> dict[str, int]:
        return subscription(self.catalogue, self.proposal, self.topics)

    @property
    def leading_place(self) -> Place:
        return Place(next(iter(self.subscription), ""), 0)

    def step(self, ready: Mapping[Place, Readiness]) -> None:
        """`ready` has an entry for each partition that the worker owns."""
        stored = self.log.catalogue or self.catalogue
        if stored.revision > self.catalogue.revision:
            self.catalogue = stored
        elif stored.revision == self.catalogue.revision and stored != self.catalogue:
            raise Overruled("another worker has revised the deployment's settings")
        reports = {place: Report(self.proposal.digest, stores) for place, stores in ready.items()}
        for place, report in reports.items():
            if self._sent.get(place) != report:
                self._write(report_key(place), pack(report))
        self._sent, self.leads = reports, self.leading_place in reports
        if self.leads:
            self._lead(
                self.log.reports | reports,
                is_overwritten=self.log.is_overwritten and stored == self.catalogue,
            )
        self._tell()

    def _lead(self, reports: Mapping[Place, Report], *, is_overwritten: bool) -> None:
        revised = revise(self.catalogue, self.proposal, self.topics, reports, self._shared.now_ms)
        if revised.littered <= self.swept:
            revised = replace(revised, littered=0)
        if revised != self.catalogue or is_overwritten:
            self.catalogue = replace(revised, revision=revised.revision + 1)
            for key, value in self.log.records_for(self.catalogue):
                self._write(key, value)

    def _write(self, key: bytes, value: bytes | None) -> None:
        self._shared.outbox.add(Outgoing("state", key, value, 0))
        self._shared.outbox.awaited = True

    def _tell(self) -> None:
        served = {name: each.settings for name, each in self.catalogue.serving.items()}
        awaiting = None
        if served != {name: each.settings for name, each in self.catalogue.target.items()}:
            awaiting = "rebuild"
        if self.catalogue.agreed != self.proposal.digest:
            awaiting = "workers"
        for cause in filter(None, _NEWS):
            metrics.PENDING.labels(cause).set(cause == awaiting)
        if awaiting != self._awaiting:
            self._awaiting = awaiting
            (log.warning if awaiting == "workers" else log.info)(_NEWS[awaiting])
