"""Reads the deployment's catalogue from the state topic, and writes its first one."""

from contextlib import closing

from maxset_consumer.connection import Connection
from maxset_consumer.kafka.cluster import Cluster
from maxset_consumer.kafka.state import StateReader, write_state
from maxset_consumer.rollout.adopting import first_catalogue
from maxset_consumer.rollout.facts import Topics
from maxset_consumer.wall_clock import wall_ms
from maxset_topics.catalogue import Catalogue, CatalogueLog
from maxset_topics.segments import StateError


def read_catalogue(connection: Connection, timeout: float) -> CatalogueLog:
    with closing(CatalogueReader(connection, timeout)) as reader:
        return reader.log


def catalogue_to_start_with(cluster: Cluster, log: CatalogueLog) -> Catalogue:
    """The stored one, or else what a worker with these settings would store."""
    if log.catalogue:
        return log.catalogue
    try:
        earlier = log.first_checkpoint
    except StateError as error:
        topic = cluster.settings.topic_name("state")
        raise StateError(f"cannot use the state in {topic}: {error}; `maxset reset` starts afresh") from None
    inputs, rekeyed = cluster.topics_for(Catalogue())
    inputs = cluster.connection.describe_all([earlier.meaning["topic"]] if earlier else []) | dict(inputs)
    return first_catalogue(cluster.proposal, Topics(inputs, rekeyed), earlier, wall_ms())


class CatalogueReader:
    """Starts with all that has been committed."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        self.log = CatalogueLog()
        self._connection = connection
        self._timeout = timeout
        self._reader = StateReader(connection, [0], timeout, lasting=True)
        try:
            self.catch_up()
        except BaseException:
            self.close()
            raise

    def ensure(self, cluster: Cluster) -> Catalogue:
        """Of several workers that find no catalogue, the first to write one decides."""
        if not self.log.catalogue:
            first = catalogue_to_start_with(cluster, self.log)
            write_state(self._connection, 0, self.log.records_for(first), self._timeout)
            self.catch_up()
        assert self.log.catalogue is not None
        return self.log.catalogue

    def catch_up(self) -> None:
        self._reader.look_for_ends()
        for record in self._reader.to_end():
            self.log.apply(*record)

    def poll(self) -> None:
        while records := self._reader.poll():
            for record in records:
                self.log.apply(*record)

    def close(self) -> None:
        self._reader.close()
