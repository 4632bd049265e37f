"""A deployment with an input topic, and a record of what was sent to it."""

import random
import time
from collections import defaultdict
from contextlib import ExitStack

from confluent_kafka.admin import AdminClient

from tests.support.brute import brute
from tests.support.command import maxset
from tests.support.kafka import create_topic, quiet
from tests.support.subscriber import Sender, Subscriber, itemsets, read_topic
from tests.support.workers import Workers, flags


def command(*arguments):
    """The exit code and the last line of `maxset ...`."""
    done = maxset(*arguments)
    assert "Traceback" not in done.stderr
    return done.returncode, (done.stdout + done.stderr).strip().rpartition("\n")[2]


class Deployment(ExitStack):
    def __init__(self, bootstrap, name, partitions=2, **settings):
        super().__init__()
        self.bootstrap, self.name, self.topic, self.partitions = bootstrap, name, f"{name}-input", partitions
        create_topic(bootstrap, self.topic, partitions)
        defaults = {"topic": self.topic, "every": 0.2, "commit_every": 0.1, "window": 50, "min_count": 3}
        self.workers = self.enter_context(Workers(bootstrap, name, **defaults | settings))
        self.subscriber = self.enter_context(Subscriber(bootstrap, name))
        self.sender = Sender(bootstrap, self.topic)
        self.admin = AdminClient(quiet(bootstrap))
        self.sent = defaultdict(list)  # by partition and offset; None where a record is no basket
        self._written_ms = 0
        self._random = random.Random(7)

    def send(self, value, basket, partition=0, **options):
        self.sender.send(value, partition, **options)
        self.sent[partition].append(basket)

    def send_baskets(self, each, partitions=None, items="abcdef"):
        # Partitions that are written side by side, so that the topic's window is the whole of theirs.
        first_ms = self._written_ms = max(self._written_ms, time.time_ns() // 1_000_000 - 60_000)
        self._written_ms += each
        for partition in partitions or range(self.partitions):
            for number in range(each):
                basket = self._random.sample(items, self._random.randrange(5))
                self.send({"items": basket}, basket, partition, timestamp_ms=first_ms + number)
        return self.sender.flush()

    def next_snapshot(self, condition=None, scope="topic", **fields):
        """The next snapshot that has read all that was sent."""
        since, ends = len(self.subscriber.snapshots), self.sender.flush()
        if scope == "partition":
            ends = {fields["partition"]: ends.get(fields["partition"], 0)}
        return self.subscriber.wait_snapshot(condition, ends=ends, since=since, scope=scope, **fields)

    def covered(self, snapshot):
        spans = snapshot.offsets.items()
        return [b for p, span in spans for b in self.sent[p][span.first : span.next] if b is not None]

    def check(self, snapshot, baskets):
        """Assert that it has this many baskets, and equals a recount of the offsets that it names."""
        covered = self.covered(snapshot)
        assert snapshot.baskets == len(covered) == baskets
        assert itemsets(snapshot) == brute(covered, snapshot.kind, snapshot.min_count)

    def live_state(self):
        """The state topic's messages by key, as compaction would leave them."""
        latest = {message.key(): message for message in read_topic(self.bootstrap, f"{self.name}.state")}
        return {key: message for key, message in latest.items() if message.value() is not None}

    def refusal(self, **changes):
        """The last line of a worker that must refuse to run, as `check` must too."""
        code, line = self.workers.start(**changes).wait_exit()
        assert code == 1
        assert self.checked(**changes).stderr.strip().rpartition("\n")[2] == line
        return line

    def checked(self, **changes):
        return maxset("check", *flags(self.workers.settings | changes))

    def reset(self, *more):
        return command("reset", "--bootstrap", self.bootstrap, "--name", self.name, *more)
