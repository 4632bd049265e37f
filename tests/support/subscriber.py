"""The two ends of a deployment as a user has them: writing records, and reading what is published."""

import threading
import time
import uuid
from collections import defaultdict
from functools import partial

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition

from maxset_topics.messages import Change, Failure, Incident, Rejected, Request, Snapshot
from maxset_topics.parts import Joiner, Replies
from tests.support.kafka import quiet
from tests.support.workers import PATIENCE, wait_until


def reader(bootstrap, group=None, **config):
    """A `read_committed` consumer that joins no group and commits nothing."""
    return Consumer(
        {
            **quiet(bootstrap),
            "group.id": group or uuid.uuid4().hex,
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 200,
            "reconnect.backoff.max.ms": 1000,
            **config,
        }
    )


def partitions_of(client, topic):
    numbers = client.list_topics(topic, timeout=30).topics[topic].partitions
    return [TopicPartition(topic, number, OFFSET_BEGINNING) for number in sorted(numbers)]


def read_topic(bootstrap, topic):
    """Every committed message that the topic holds now."""
    with reader(bootstrap, **{"enable.partition.eof": True}) as consumer:
        consumer.assign(partitions := partitions_of(consumer, topic))
        messages, ended = [], set()
        while len(ended) < len(partitions):
            message = consumer.poll(60)
            assert message is not None, f"{topic} did not reach its end"
            if message.error() is None:
                messages.append(message)
            elif message.error().code() == KafkaError._PARTITION_EOF:
                ended.add(message.partition())
        return messages


def committed_offsets(bootstrap, group, topic):
    """{partition: offset}, leaving out the partitions for which the group has committed nothing."""
    with reader(bootstrap, group) as consumer:
        found = consumer.committed(partitions_of(consumer, topic), timeout=60)
        return {each.partition: each.offset for each in found if each.offset >= 0}


class Sender:
    """Writes to one topic. `ends` maps each partition to the offset after its last delivered record."""

    def __init__(self, bootstrap, topic, **config):
        self.topic = topic
        self.producer = Producer({**quiet(bootstrap), "enable.idempotence": True, **config})
        self.ends = {}
        self._errors = []

    def send(self, value, partition=0, *, key=None, timestamp_ms=0, headers=None):
        """Queue a record. Bytes and None go as they are, anything else as JSON. Time 0 means now."""
        if not isinstance(value, bytes | None):
            value = msgspec.json.encode(value)
        while len(self.producer) > 50_000:
            self.producer.poll(0.05)
        where = {"partition": partition, "timestamp": timestamp_ms, "headers": headers or []}
        self.producer.produce(self.topic, value, key, on_delivery=self._delivered, **where)

    def send_all(self, values, partitions=1):
        """Deal the values out in turn over the first `partitions` partitions, each round at one time."""
        for number, value in enumerate(values):
            if number % partitions == 0:
                now_ms = time.time_ns() // 1_000_000
            self.send(value, number % partitions, timestamp_ms=now_ms)
        return self.flush()

    def flush(self, timeout=120):
        """Wait for delivery and return `ends`."""
        assert self.producer.flush(timeout) == 0, "records were not delivered"
        assert not self._errors, self._errors[0]
        return dict(self.ends)

    def _delivered(self, error, message):
        if error:
            self._errors.append(error)
        elif message.offset() is not None:  # a batch that was sent twice may be acknowledged without one
            self.ends[message.partition()] = message.offset() + 1


def reaches(snapshot, ends):
    """Whether a snapshot has read up to these {partition: offset}."""
    return all(p in snapshot.offsets and snapshot.offsets[p].next >= end for p, end in ends.items())


def itemsets(snapshot):
    """A snapshot's itemsets as `brute` gives them."""
    return {frozenset(itemset.items): itemset.count for itemset in snapshot.itemsets}


class Subscriber:
    """Records, in order and on a thread of its own, all that a deployment commits to its topics.

    It may start before they exist. The lists `snapshots`, `failures`, `rejected` and `changes` only grow.
    """

    def __init__(self, bootstrap, name, roles=("results", "rejected", "changes")):
        self.snapshots, self.failures, self.rejected, self.changes = [], [], [], []
        self.answers = {}  # request id: its snapshots once all have come, or its Failure
        self._replies = defaultdict(Replies)
        self._joiner = Joiner()
        self._bootstrap = bootstrap
        self._last_read = {}
        self._requests = Sender(bootstrap, f"{name}.requests", **{"linger.ms": 0})
        self._consumer = reader(bootstrap)
        self._roles = {f"{name}.{role}": role for role in roles}
        self._closing = threading.Event()
        self._error = None
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._closing.set()
        self._thread.join()

    def wait(self, condition, what, timeout=PATIENCE, pause=0.02):
        """Return the first true value of `condition()`."""

        def checked():
            if self._error:
                raise self._error
            return condition()

        return wait_until(checked, what, timeout, pause)

    def wait_snapshot(self, condition=None, *, ends=None, since=0, timeout=PATIENCE, **fields):
        """The first of `snapshots[since:]` that has these fields, reaches `ends` and meets `condition`."""

        def find():
            nonlocal since
            for snapshot in self.snapshots[since:]:
                since += 1
                wanted = all(getattr(snapshot, name) == value for name, value in fields.items())
                if wanted and reaches(snapshot, ends or {}) and (condition is None or condition(snapshot)):
                    return snapshot
            return None

        return self.wait(find, f"a snapshot with {fields} that reaches {ends}", timeout)

    def wait_rejected(self, count, timeout=PATIENCE):
        self.wait(lambda: len(self.rejected) >= count, f"{count} rejected records", timeout)
        return list(self.rejected)

    def request(self, **fields):
        """Send a request and return its id. The worker must have created its topics."""
        request = Request(**{"request_id": uuid.uuid4().hex, **fields})
        self._requests.send(request)
        self._requests.flush()
        return request.request_id

    def ask(self, timeout=PATIENCE, **fields):
        """Send a request and return its list of snapshots, or its Failure."""
        request_id = self.request(**fields)
        self.wait(lambda: request_id in self.answers, f"an answer to {fields}", timeout)
        return self.answers[request_id]

    def drain(self):
        """Wait until all that is committed by now has been recorded."""
        for topic in self._roles:
            ends = {(topic, each.partition()): each.offset() for each in read_topic(self._bootstrap, topic)}
            self.wait(partial(self._has_read, ends), f"the end of {topic}")

    def _has_read(self, ends):
        return all(self._last_read.get(partition, -1) >= offset for partition, offset in ends.items())

    def _follow(self):
        awaited, next_look = set(self._roles), 0
        try:
            while not self._closing.is_set():
                if time.monotonic() > next_look:
                    awaited = {topic for topic in awaited if not self._assign(topic)}
                    next_look = time.monotonic() + 0.25
                message = self._consumer.poll(0.25)
                if message is not None and message.error() is None:
                    if message.value() is not None:
                        self._record(self._roles[message.topic()], message.value())
                    self._last_read[message.topic(), message.partition()] = message.offset()
        except Exception as error:
            self._error = error
        finally:
            self._consumer.close()

    def _assign(self, topic):
        try:
            partitions = partitions_of(self._consumer, topic)
        except KafkaException:  # the broker is down
            return False
        self._consumer.incremental_assign(partitions)
        return bool(partitions)

    def _record(self, role, value):
        if role == "rejected":
            self.rejected.append(msgspec.json.decode(value, type=Rejected))
        elif role == "changes":
            self.changes.append(
                msgspec.json.decode(value, type=Incident if b'"opened_ms"' in value else Change)
            )
        elif isinstance(message := self._joiner.add(value), Failure):
            self.failures.append(message)
            self.answers.setdefault(message.request_id, message)
        elif isinstance(message, Snapshot):
            self.snapshots.append(message)
            if message.reply and (whole := self._replies[message.request_id].add(message)) is not None:
                self.answers.setdefault(message.request_id, whole)
