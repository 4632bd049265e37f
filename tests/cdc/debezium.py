"""Debezium's PostgreSQL connector."""

import uuid
from pathlib import Path

from tests.cdc.postgres import USER
from tests.support.workers import PATIENCE, wait_until

POM = Path(__file__).with_name("plugins-pom.xml")
PARTITIONS = 3


class Connector:
    """Copies every table of a database to a topic. All that decides what it writes is at its default."""

    def __init__(self, connect, database, settings=None):
        self._connect, self._database = connect, database
        self.prefix = f"db_{uuid.uuid4().hex[:10]}"
        self._settings = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": database.port,
            "database.user": USER,
            "database.dbname": database.name,
            "topic.prefix": self.prefix,
            "topic.creation.default.partitions": PARTITIONS,
            "topic.creation.default.replication.factor": 1,
            "poll.interval.ms": 50,
            **(settings or {}),
        }
        self.start()

    def topic(self, table):
        return f"{self.prefix}.public.{table}"

    def start(self):
        """With no memory of any earlier run, so it begins with a snapshot."""
        self._name = f"run_{uuid.uuid4().hex[:10]}"
        own = {"slot.name": self._name, "publication.name": self._name}
        self._connect.add(self._name, self._settings | own)

    def stop(self):
        self._connect.remove(self._name)

    def catch_up(self):
        """Wait until Kafka has the snapshot, and every change that has been committed."""
        wanted = int(self._database.run("select pg_current_wal_insert_lsn() - '0/0'"))

        def has_passed():
            # The connector only tells its place when it has something to write.
            self._database.run("select pg_logical_emit_message(true, 'nudge', '')")
            offsets = self._connect.offsets(self._name)
            return any("snapshot" not in each and each["lsn"] >= wanted for each in offsets)

        wait_until(has_passed, "the connector to catch up", PATIENCE, pause=0.2)
