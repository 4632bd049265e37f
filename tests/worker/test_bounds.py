"""No input and no request takes a worker past 1 GB, or stops its timer. Its limits are the defaults."""

import json
import os
import random
import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.kafka import create_topic
from tests.support.registry import LocalRegistry, avro_body, framed
from tests.support.subscriber import Sender, Subscriber
from tests.support.workers import Workers

pytestmark = [
    pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="peak memory needs Linux"),
    pytest.mark.fresh_processes,  # a fork's memory is not a worker's
]
GIGABYTE = 10**9


class Watched(ExitStack):
    def __init__(self, bootstrap, partitions, **settings):
        super().__init__()
        name = f"bounds-{os.urandom(5).hex()}"
        create_topic(bootstrap, name, partitions)
        self.sender = Sender(bootstrap, name, **{"compression.type": "zstd", "linger.ms": 50})
        self.workers = self.enter_context(Workers(bootstrap, name, topic=name, every=0.5, **settings))
        self.subscriber = self.enter_context(Subscriber(bootstrap, name, roles=["results"]))

    def start(self):
        self.worker = self.workers.start().wait_ready()

    def check(self, record=("tea",)):
        """The timer still gives a snapshot of a new record, which is returned."""
        since, ends = len(self.subscriber.snapshots), self.sender.send_all([record])
        snapshot = self.subscriber.wait_snapshot(ends=ends, since=since, partition=None, request_id=None)
        status = Path(f"/proc/{self.worker.process.pid}/status").read_text()
        peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024
        print(f"peak memory: {peak // 10**6} MB")
        assert peak < GIGABYTE
        assert self.worker.metric("maxset_rejoins_total") == 0
        return snapshot


def names(count, width=0):
    return [f"item {number:05}".ljust(width, "x") for number in range(count)]


EVERYTHING = {"kind": "frequent", "min_count": 1}
# A basket, a request about it, and the limit that cuts the answer.
REQUESTS = {
    "containing most of a basket": (names(1000), {"kind": "frequent", "containing": names(900)}, "memory"),
    "ties with the top": (names(30), {"kind": "frequent", "top": 10, "max_size": 15}, None),
    "long names": (names(40, 1000), EVERYTHING | {"rules": True}, "max_itemsets"),
    "a deep search": (names(10_000), EVERYTHING | {"min_size": 9500}, "memory"),
    "rules of huge itemsets": (names(62), {"rules": True, "containing": names(55)}, "memory"),
}


@pytest.fixture(scope="module")
def shared(real_bootstrap):
    """Each request has a partition of its own, after the first."""
    with Watched(real_bootstrap, 1 + len(REQUESTS)) as watched:
        watched.start()
        yield watched


@pytest.mark.parametrize("case", REQUESTS)
def test_a_request_whose_whole_answer_would_not_fit(shared, case):
    (basket, question, limit), partition = REQUESTS[case], 1 + list(REQUESTS).index(case)
    shared.sender.send(basket, partition)
    shared.subscriber.wait_snapshot(partition=partition, baskets=1)
    [reply] = shared.subscriber.ask(scope="partition", partition=partition, **question)
    # A slow machine may run out of time first.
    assert reply.limit in ({limit, "timeout"} if limit else {None})
    assert reply.complete == (limit is None)
    assert limit or len(reply.itemsets) == question["top"]
    shared.check()


def test_baskets_that_each_lack_one_item_before_and_after_a_restart(real_bootstrap):
    items = names(1000)
    with Watched(real_bootstrap, 1) as watched:
        watched.sender.send_all(items[:place] + items[place + 1 :] for place in range(1000))
        for _ in range(2):
            watched.start()
            snapshot = watched.check()
            assert not snapshot.complete and snapshot.limit in ("memory", "timeout")
            assert watched.worker.stop() == 0


def test_a_request_for_fifty_full_partitions_holds_up_no_other(real_bootstrap, window=2000):
    rng, items = random.Random(0), names(1000)
    baskets = [json.dumps(rng.sample(items, 8)).encode() for _ in range(window + 1)]
    with Watched(real_bootstrap, 50, window=window) as watched:
        subscriber = watched.subscriber
        watched.sender.send_all((baskets[number % len(baskets)] for number in range(50 * window)), 50)
        watched.start()
        watched.check()
        large = subscriber.request(scope="partition", min_count=1)
        [small] = subscriber.ask(top=1)
        subscriber.wait(lambda: large in subscriber.answers, "the large request")
        assert [reply.baskets for reply in subscriber.answers[large]] == [window] * 50
        order = [each.request_id for each in subscriber.snapshots]
        assert large in order[order.index(small.request_id) :]
        watched.check()


@pytest.mark.parametrize(("size", "random_bytes"), [(200_000, 0), (8000, 70)], ids=["repetitive", "100 to 1"])
def test_a_compressed_backlog_of_over_a_gigabyte(real_bootstrap, size, random_bytes):
    rng, count = random.Random(0), 1_200_000_000 // size
    with Watched(real_bootstrap, 8) as watched:
        for _ in range(10):  # the producer's queue holds 1 GB
            notes = (rng.randbytes(random_bytes).hex().encode().ljust(size) for _ in range(count // 10))
            watched.sender.send_all((b'{"items": ["tea"], "note": "%s"}' % note for note in notes), 8)
        watched.start()
        assert watched.check().baskets == count + 1


def test_under_a_backlog_no_partition_waits_for_the_others_to_catch_up(real_bootstrap):
    """The consumer's queue fills only if records are slow to decode. It first takes 6,250 from each."""
    fields = {"items": {"type": "array", "items": "string"}, "id": "bytes"}
    fields["readings"] = {"type": "map", "values": {"type": "array", "items": "int"}}  # maps are slow
    schema = {"type": "record", "name": "Sale", "fields": [{"name": n, "type": t} for n, t in fields.items()]}
    blank, rng, each = b"?" * 70, random.Random(0), 100_000
    record = framed(1, avro_body(schema, {"items": ["tea"], "id": blank, "readings": {"a": [0] * 200}}))
    with LocalRegistry() as registry, Watched(real_bootstrap, 8, registry_url=registry.url) as watched:
        registry.add(1, schema)
        watched.sender.send_all((record.replace(blank, rng.randbytes(70)) for _ in range(8 * each)), 8)
        watched.start()
        snapshot = watched.subscriber.wait_snapshot(ends=dict.fromkeys(range(8), 9000))
    assert sum(span.next == each for span in snapshot.offsets.values()) < 2


def test_a_new_group_for_each_record(real_bootstrap):
    with Watched(real_bootstrap, 2, group_by="visitor", max_group_memory="1MB") as watched:
        regular = {"visitor": "regular", "items": ["tea"]}
        watched.start()
        watched.check(regular)
        watched.sender.send_all(({"visitor": f"visitor {n}", "items": ["tea"]} for n in range(20_000)), 2)
        watched.check(regular)
        watched.subscriber.wait_snapshot(group="regular", baskets=2)

        def accounted_for():
            metric = watched.worker.metrics()
            groups, refused = (
                metric("maxset_groups"),
                metric("maxset_rejected_total", reason="too_many_groups"),
            )
            return groups + refused == 20_001 and groups

        assert 100 < watched.worker.wait(accounted_for, "each visitor to be kept or refused", 60) < 2500
