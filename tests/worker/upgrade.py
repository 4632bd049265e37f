"""Deployments that an earlier release ran, and how this one must go on with them.

To record a release, and carry on from it live: python -m tests.worker.upgrade BROKER ITS_MAXSET FILE
"""

import base64
import json
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka import OFFSET_END, ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import AdminClient

from maxset_topics.segments import unpack
from tests.history.kit import MIDNIGHT, Sale, answer_of, due, recount
from tests.pipeline.simulation import HOUR, SECOND
from tests.support.command import environment
from tests.support.kafka import CACHE, create_topic, quiet
from tests.support.subscriber import Sender, Subscriber, itemsets, read_topic
from tests.support.workers import Workers

PARTITIONS = 2
STORES = ("Leeds", "Bath")  # these go to different re-keyed partitions
JAM = frozenset(["jam"])
CASES = {
    "plain": {"window": 80},
    "time": {"window": "1h"},
    "groups": {"window": 1000, "group_by": "store"},
    "groups by time": {"window": "1h", "group_by": "store"},
    "line items": {"window": 80, "basket_by": "order"},
    "line items in groups by time": {"window": "1h", "basket_by": "order", "group_by": "store"},
}
# Offsets in each partition. An order has two lines, so all but the last stage end in the middle of orders.
BASELINE, DRIFT, UNREAD, LATER = range(61), range(61, 65), range(65, 69), range(69, 110)


def sale_at(partition, offset):
    """Jam is rare, and in every order once the release has changed."""
    turn, line = divmod(offset, 2)
    own = (partition + line) % PARTITIONS  # an order's lines are in different partitions
    jam = offset in LATER or (turn % 30 == 0 and line == 0) or offset == DRIFT[1]
    items = [["tea", "thé"], ["egg"]][line] + ["jam"] * jam
    return Sale(MIDNIGHT + (turn * 90 + line) * SECOND, items, STORES[own], PARTITIONS * turn + own)


class Upgrade(ExitStack):
    def __init__(self, bootstrap, name, case):
        super().__init__()
        self.bootstrap, self.name, self.topic, self.mode = bootstrap, name, f"{name}-input", CASES[case]
        create_topic(bootstrap, self.topic, PARTITIONS, {"retention.ms": -1})
        has_clock = "basket_by" in self.mode or self.mode["window"] == "1h"
        settings = {"kind": "frequent", "min_count": 1, "changes": True, "idle_after": "36500d"}
        settings |= {"topic": self.topic, "start": "beginning", "time": "at" if has_clock else None}
        self.workers = self.enter_context(Workers(bootstrap, name, every=0.3, **settings, **self.mode))
        self.subscriber = self.enter_context(Subscriber(bootstrap, name))
        self.sender, self.admin = Sender(bootstrap, self.topic), AdminClient(quiet(bootstrap))
        self.groups = STORES if "group_by" in self.mode else [None]

    def send(self, offsets):
        for offset in offsets:
            for partition in range(PARTITIONS):
                sale = sale_at(partition, offset)
                self.sender.send(sale._asdict(), partition, timestamp_ms=sale.at)
        self.sender.flush()

    def snapshots(self, condition=None):
        """For each group, the first complete snapshot that has read all that was sent."""
        wanted = {"ends": self.sender.flush(), "partition": None, "complete": True, "timeout": 90}
        return [self.subscriber.wait_snapshot(condition, group=group, **wanted) for group in self.groups]

    def stored(self, stage=""):
        latest = {m.key().decode(): m.value() for m in read_topic(self.bootstrap, f"{self.name}.state")}
        return {key: value for key, value in latest.items() if value and key.startswith(stage)}

    def store(self, state):
        sender = Sender(self.bootstrap, f"{self.name}.state")
        for key, value in state.items():
            sender.send(value, int(key.split("/")[1]), key=key)
        sender.flush()

    def carry_on(self, baselines):
        """The input has expired, so the earlier baskets can come only from what the old worker left."""
        places = [TopicPartition(self.topic, partition, OFFSET_END) for partition in range(PARTITIONS)]
        for deletion in self.admin.delete_records(places).values():
            deletion.result(60)
        self.subscriber.drain()
        self.subscriber.changes.clear()
        self.send(LATER)
        worker = self.workers.start()
        sales = [[sale_at(p, offset) for offset in range(LATER.stop)] for p in range(PARTITIONS)]
        last_ms = sales[0][-1].at

        def has_caught_up(snapshot):
            """Only the last two orders are open, since one closes a minute after its last line."""
            if snapshot.closed_before_ms:
                return snapshot.closed_before_ms > last_ms - 90 * SECOND
            return not snapshot.time_bounds or snapshot.time_bounds.clock_ms == last_ms

        for snapshot, baseline in zip(self.snapshots(has_caught_up), baselines, strict=True):
            end_ms = snapshot.closed_before_ms or last_ms + 1
            if bounds := snapshot.time_bounds:
                end_ms = bounds.after_ms + HOUR + 1
            assert answer_of(snapshot) == recount(due(sales, end_ms, **self.mode)[snapshot.group])
            self.subscriber.drain()
            changes = [c for c in self.subscriber.changes if (c.group, c.items) == (snapshot.group, ("jam",))]
            assert (changes[0].change, changes[0].old_count) == ("rose", baseline)
        assert self.subscriber.rejected == []
        assert worker.stop() == 0

    def run_release(self, program):
        """Run the old worker, and return what it left."""

        def launch(arguments, log_path):
            with log_path.open("ab") as log:
                variables = environment({"NUMBA_CACHE_DIR": str(CACHE / "numba" / "earlier-release")})
                return subprocess.Popen([program, *arguments], env=variables, stdout=log, stderr=log)

        def jam_after(offsets):
            self.send(offsets)
            worker = self.workers.start(launch=launch, every=3)
            found = self.snapshots()
            assert worker.stop() == 0
            return [itemsets(snapshot)[JAM] for snapshot in found]

        # The counts drift too little to be a change, so only stored baselines can tell what they were.
        baselines, drifted = jam_after(BASELINE), jam_after(DRIFT)
        assert all(before != after for before, after in zip(baselines, drifted, strict=True))
        # As if the owner of the re-keyed partitions had stopped before that of the input.
        behind, rekeyed_topic = self.stored("rekeyed"), f"{self.name}.rekeyed"
        read = next_offsets(behind, "rekeyed")
        jam_after(UNREAD)
        self.store(dict.fromkeys(self.stored("rekeyed")) | behind)
        unread = []
        if behind:
            places = [TopicPartition(rekeyed_topic, *place) for place in read.items()]
            group = ConsumerGroupTopicPartitions(self.name, places)
            self.admin.alter_consumer_group_offsets([group])[self.name].result(60)
            unread = [
                m for m in read_topic(self.bootstrap, rekeyed_topic) if m.offset() >= read[m.partition()]
            ]
            assert unread
        return {
            "baselines": baselines,
            "state": {key: base64.b64encode(value).decode() for key, value in self.stored().items()},
            "unread": [[each.partition(), base64.b64encode(each.value()).decode()] for each in unread],
        }


def next_offsets(state, stage):
    """{partition: how far it has been read}."""
    return {
        int(key.split("/")[1]): unpack(value, dict)["next_offset"]
        for key, value in state.items()
        if key.startswith(stage) and key.endswith("checkpoint")
    }


def record(bootstrap, program, file):
    recorded = {}
    for case in CASES:
        with Upgrade(bootstrap, f"upgrade-{uuid.uuid4().hex[:8]}", case) as upgrade:
            recorded[case] = upgrade.run_release(program)
            upgrade.carry_on(recorded[case]["baselines"])
    with Path(file).open("x") as text:
        print(json.dumps(recorded, indent=1), file=text)


if __name__ == "__main__":
    record(*sys.argv[1:])
