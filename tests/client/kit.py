"""What the subscribers' tests share: messages, a writer of results, and commands as processes."""

import contextlib
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import msgspec
from confluent_kafka import Producer

from maxset_topics.messages import Change, Itemset, Snapshot, Status
from maxset_topics.parts import part_key, split
from tests.support.command import environment
from tests.support.kafka import create_topic, quiet
from tests.support.workers import wait_until


def now_ms():
    return time.time_ns() // 1_000_000


def snapshot_of(found=None, scope="topic", **fields):
    """A snapshot of 100 baskets. `found` maps items, as a tuple or a string of letters, to a count."""
    itemsets = [Itemset(tuple(items), count, count / 100) for items, count in (found or {}).items()]
    defaults = {"id": uuid.uuid4().hex, "time_ms": now_ms(), "baskets": 100, "itemsets": itemsets}
    return Snapshot(scope=scope, **defaults | fields)


def change_of(items, change="rose", scope="topic", **fields):
    defaults = {"time_ms": now_ms(), "old_count": 10, "new_count": 30, "old_baskets": 100, "new_baskets": 100}
    return Change(scope=scope, snapshot_id="", change=change, items=tuple(items), **defaults | fields)


def status_of(shard, shards, age_ms=0):
    sizes = {"baskets": 100, "groups": 0, "lag": 0, "loading": False}
    times = {"time_ms": now_ms() - age_ms, "every_ms": 60_000, "published_ms": None}
    return Status(topic="sales", shard=shard, shards=shards, **times, **sizes)


def parts_of(snapshot):
    """`(key, value)` records with one itemset in each."""
    chunks = [("itemsets", msgspec.json.encode([itemset])) for itemset in snapshot.itemsets]
    values = split(msgspec.structs.replace(snapshot, itemsets=[]), chunks, room=1)
    return [(part_key(snapshot, number), value) for number, value in enumerate(values)]


class Publisher:
    """Writes chosen results to a broker, for histories that a worker would take days or a crash to make."""

    def __init__(self, bootstrap, name, partitions=1):
        self._name = name
        for role in ("results", "requests", "changes"):
            create_topic(bootstrap, f"{name}.{role}", partitions)
        self._producer = Producer({**quiet(bootstrap), "enable.idempotence": True})

    def records(self, records, role="results"):
        for key, value in records:
            self._producer.produce(f"{self._name}.{role}", value, key)
        assert self._producer.flush(60) == 0

    def snapshots(self, *snapshots):
        self.records((part_key(snapshot, 0), msgspec.json.encode(snapshot)) for snapshot in snapshots)

    def statuses(self, *statuses):
        self.records(((f"shard/{each.shard}", msgspec.json.encode(each)) for each in statuses), "status")

    def changes(self, *changes):
        self.records((("topic", msgspec.json.encode(change)) for change in changes), "changes")


def run(*command, check=False):
    return subprocess.run(
        command, capture_output=True, text=True, timeout=240, env=environment(), check=check
    )


class Running:
    """A command that goes on, with both of its outputs in `text`."""

    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def text(self):
        return self._log.read_text()

    def wait_for(self, wanted, timeout=240):
        wait_until(lambda: wanted in self.text or self.process.poll() is not None, repr(wanted), timeout)
        assert wanted in self.text
        return self.text


@contextlib.contextmanager
def running(*command, env=None):
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment(env)
        ) as process,
    ):
        try:
            yield Running(process, Path(log.name))
        finally:
            process.kill()
