"""Each shape of record and each awkward input, through Apache Kafka and a real worker."""

import base64
import csv
import random
import time
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from confluent_kafka import Producer
from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

import maxset
from tests.records.shapes import CASES, INSTANT, ISO, ORDER_AVRO, ORDER_PROTOBUF
from tests.support import data
from tests.support.brute import brute
from tests.support.kafka import create_topic, quiet
from tests.support.registry import LocalRegistry
from tests.support.subscriber import Sender, Subscriber, committed_offsets, itemsets
from tests.support.workers import Workers, wait_until

EGG_HAM = ["egg", "ham"]
WAIT = 90


@pytest.fixture(scope="module")
def deploy(real_bootstrap):
    """Makes a topic and starts a worker on it. Closed sets at count 1 pin down a window's every basket."""
    maxset.warm_up()  # or workers that start together would each compile the kernels

    @contextmanager
    def deploy(partitions=1, **settings):
        name = f"shape-{uuid.uuid4().hex[:10]}"
        create_topic(real_bootstrap, name, partitions, {"retention.ms": "-1"})
        settings = {"kind": "closed", "min_count": 1, "every": 0.3, "start": "beginning", **settings}
        with (
            Workers(real_bootstrap, name, topic=name, **settings) as workers,
            Subscriber(real_bootstrap, name) as subscriber,
        ):
            sender = Sender(real_bootstrap, name)
            yield SimpleNamespace(
                name=name, workers=workers, worker=workers.start(), sender=sender, out=subscriber
            )

    return deploy


def holds(snapshot, baskets):
    return (snapshot.baskets, itemsets(snapshot)) == (len(baskets), brute(baskets, "closed", 1))


def partition_snapshot(deployment, partition):
    """The first snapshot of a partition that covers all that was sent to it."""
    ends = {partition: deployment.sender.flush()[partition]}
    return deployment.out.wait_snapshot(ends=ends, scope="partition", partition=partition, timeout=WAIT)


def rejections(deployment, partition, count):
    def found():
        return {each.offset: each.reason for each in deployment.out.rejected if each.partition == partition}

    deployment.out.wait(lambda: len(found()) >= count, f"{count} rejections", WAIT)
    return found()


def an_hour_ago():
    return round(time.time() - 3600) * 1000


def run_case(deploy, case):
    assembled = "basket_by" in case.settings
    # Lines written an hour ago close as soon as their partition is quiet.
    extra = {"idle_after": 1} if assembled else {"window": "1h"} if "time" in case.settings else {}
    with deploy(4 if assembled else 1, **case.settings, **extra) as deployment:
        written = an_hour_ago() if assembled else 0
        for each in case.records:
            deployment.sender.send(
                each.value, each.partition, key=each.key, headers=each.headers, timestamp_ms=written
            )
        ends = deployment.sender.flush()
        deployment.worker.wait_ready()
        snapshot = deployment.out.wait_snapshot(
            lambda s: s.baskets >= len(case.baskets), ends=ends, timeout=WAIT
        )
        return snapshot, deployment.out.rejected


@pytest.fixture(scope="module")
def shape_outcomes(deploy):
    pool = ThreadPoolExecutor(5)  # a worker's start is mostly waiting
    yield {name: pool.submit(run_case, deploy, case) for name, case in CASES.items()}
    pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("shape", CASES)
def test_record_shapes(shape_outcomes, shape):
    snapshot, rejected = shape_outcomes[shape].result()
    settings = CASES[shape].settings
    assert holds(snapshot, CASES[shape].baskets)
    assert rejected == []
    assert snapshot.group == ("s7" if "group_by" in settings else None)
    if "time" in settings and "basket_by" not in settings:
        assert 0 <= snapshot.time_bounds.clock_ms - INSTANT < 600_000  # a quiet partition ages


def test_avro_protobuf_and_json_schema_wait_for_the_registry(deploy):
    guid = uuid.UUID(bytes=bytes(range(16)))
    with LocalRegistry() as registry:
        registry.add(7, ORDER_AVRO, guid=guid)
        registry.add(8, text_format.Parse(ORDER_PROTOBUF, FileDescriptorProto()), "PROTOBUF")
        registry.outage = 503
        with deploy(items="skus[*]", registry_url=registry.url) as deployment:
            deployment.sender.send(base64.b64decode("AAAAAAcEbzEEBlRFQQZKQU0A"))
            deployment.sender.send(base64.b64decode("AAAAAAgACgJvMRIDVEVBEgNKQU0="))
            deployment.sender.send(b'\0\0\0\0\x09{"order_id": "o1", "skus": ["TEA", "JAM"]}')
            headers = [("__value_schema_id", b"\1" + guid.bytes)]
            deployment.sender.send(base64.b64decode("BG8xBAZURUEGSkFNAA=="), headers=headers)
            deployment.sender.flush()
            deployment.worker.wait_metric("maxset_registry_waits_total", 2)
            registry.outage = None
            assert holds(partition_snapshot(deployment, 0), [["TEA", "JAM"]] * 4)
            assert deployment.out.rejected == []


class TestDefaultRecords:
    """One worker with default paths. Each test has a partition."""

    @pytest.fixture(scope="class")
    @staticmethod
    def plain(deploy):
        with deploy(5, scope="partition") as deployment:
            deployment.worker.wait_ready()
            yield deployment

    def test_null_and_blank_items_are_dropped_but_nan_is_not_json(self, plain):
        for items in ('"rice",null,"dal"', '"rice","dal",null,""', '"ghee",null,""', '"ghee",NaN'):
            plain.sender.send(b'{"items":[%b]}' % items.encode(), 0)
        assert holds(partition_snapshot(plain, 0), [["rice", "dal"], ["rice", "dal"], ["ghee"]])
        assert rejections(plain, 0, 1) == {3: "not_json"}

    def test_good_records_count_on_both_sides_of_bad_ones(self, plain, real_bootstrap):
        for value in (
            {"items": EGG_HAM},
            b"till 4 rebooted",
            b'{"items":["egg",',
            {"items": "egg"},
            {"items": EGG_HAM},
        ):
            plain.sender.send(value, 1)
        assert holds(partition_snapshot(plain, 1), [EGG_HAM] * 2)
        assert rejections(plain, 1, 3) == {1: "not_json", 2: "not_json", 3: "no_items"}
        wait_until(
            lambda: committed_offsets(real_bootstrap, plain.name, plain.name).get(1) == 5, "the commit"
        )

    def test_tombstones_and_offset_gaps_are_neither_baskets_nor_errors(self, plain, real_bootstrap):
        plain.sender.send({"items": EGG_HAM}, 2)
        plain.sender.send(None, 2, key=b"gone-1")
        plain.sender.flush()
        aborting = Producer({**quiet(real_bootstrap), "transactional.id": f"{plain.name}-gap"})
        aborting.init_transactions(60)
        aborting.begin_transaction()
        for _ in range(4):
            aborting.produce(plain.name, b'["never"]', partition=2)
        aborting.flush(60)
        aborting.abort_transaction(60)
        plain.sender.send({"items": EGG_HAM}, 2)
        plain.sender.send(None, 2, key=b"gone-2")
        assert holds(partition_snapshot(plain, 2), [EGG_HAM] * 2)
        assert plain.worker.metric("maxset_records_total", outcome="tombstone") == 2
        assert rejections(plain, 2, 0) == {}

    def test_framed_json_needs_no_registry(self, plain):
        for schema_id in (b"\0\0\0\x0c", b"\0\0\0{"):
            plain.sender.send(b"\0" + schema_id + b'{"items": ["egg", "ham"]}', 3)
        assert holds(partition_snapshot(plain, 3), [EGG_HAM] * 2)

    def test_empty_baskets_count_and_an_empty_window_is_published(self, plain):
        assert holds(plain.out.wait_snapshot(partition=4, timeout=WAIT), [])
        baskets = [["ink", "pen"], ["ink", "pen"], [], [], []]
        for basket in baskets:
            plain.sender.send({"items": basket}, 4)
        assert holds(partition_snapshot(plain, 4), baskets)
        [reply] = plain.out.ask(scope="partition", partition=4, min_support=0.5)
        assert (reply.min_count, reply.itemsets) == (3, [])


class TestTimeWindows:
    """One worker with a one-minute window. Each test has a partition."""

    START = 1780000000000

    @pytest.fixture(scope="class")
    @staticmethod
    def timed(deploy):
        with deploy(3, scope="partition", time="ts", window="60s", idle_after=5) as deployment:
            deployment.worker.wait_ready()
            deployment.out.wait_snapshot(timeout=WAIT)
            yield deployment

    def test_a_till_whose_clock_is_a_day_fast_makes_no_other_record_late(self, timed):
        seconds = [(0, 0), (86_400, 1), (20, 20), (10, 21), (-3600, 22)]
        for (dated, written), items in zip(
            seconds, [EGG_HAM, ["gum"], EGG_HAM, EGG_HAM, ["gum"]], strict=True
        ):
            record = {"items": items, "ts": self.START + dated * 1000}
            timed.sender.send(record, 0, timestamp_ms=self.START + written * 1000)
        assert holds(partition_snapshot(timed, 0), [EGG_HAM] * 3)
        assert rejections(timed, 0, 2) == {1: "future", 4: "late"}

    def test_every_spelling_of_a_time(self, timed):
        spellings = [
            1773480600,
            1773480600.0,
            INSTANT,
            str(INSTANT),
            INSTANT * 1000,
            str(INSTANT * 10**6),
            ISO,
        ]
        spellings += [
            "2026-03-14T09:30:00.000000000Z",
            "2026-03-14T05:30:00-04:00",
            "2026-03-14T09:30:00+0000",
        ]
        spellings += ["2026-03-14 09:30:00", None, "03/04/2026"]
        for spelling in spellings:
            timed.sender.send({"items": ["tea"], "ts": spelling}, 1, timestamp_ms=INSTANT)
        snapshot = partition_snapshot(timed, 1)
        assert (snapshot.baskets, snapshot.time_bounds.clock_ms) == (12, INSTANT)
        assert rejections(timed, 1, 1) == {12: "bad_time"}
        assert timed.worker.metric("maxset_assumed_times_total", assumed="utc") == 1
        assert timed.worker.metric("maxset_assumed_times_total", assumed="kafka_timestamp") >= 1

    def test_the_window_of_a_shop_that_has_closed_empties(self, timed):
        for delay in (0, 1000):
            timed.sender.send({"items": EGG_HAM}, 2, timestamp_ms=self.START + delay)
        assert holds(partition_snapshot(timed, 2), [EGG_HAM] * 2)
        assert holds(timed.out.wait_snapshot(ends={2: 2}, partition=2, baskets=0, timeout=WAIT), [])


def test_records_delivered_again_after_a_crash_count_once(deploy, real_bootstrap):
    baskets = [EGG_HAM, EGG_HAM, ["egg"], ["tea"]]
    with deploy(every="1h", commit_every="40s") as deployment:
        deployment.worker.wait_ready()
        deployment.sender.send_all(baskets[:3])
        deployment.worker.wait_metric("maxset_records_total", 3, outcome="accepted").kill()
        deployment.workers.start(every=0.3, commit_every=0.5)
        deployment.sender.send_all(baskets[3:])
        assert holds(partition_snapshot(deployment, 0), baskets)
        assert deployment.workers.running[0].metric("maxset_records_total", outcome="accepted") > 1


def closed_sets(baskets, min_count):
    """From every intersection of the items' sets of baskets, as real baskets are too long for brute force."""
    holders = defaultdict(set)
    for number, basket in enumerate(baskets):
        for item in basket:
            holders[item].add(number)
    holders = {item: frozenset(rows) for item, rows in holders.items() if len(rows) >= min_count}
    shared = set()
    for rows in holders.values():
        shared |= {rows} | {both for other in shared if len(both := rows & other) >= min_count}
    return {frozenset(item for item in holders if holders[item] >= rows): len(rows) for rows in shared}


def test_scattered_line_items_give_each_countrys_itemsets(deploy):
    with (data.folder() / "named" / "online-retail-2010-12.csv").open(newline="") as file:
        lines = list(csv.DictReader(file))
    invoices = defaultdict(lambda: defaultdict(set))
    for line in lines:
        invoices[line["Country"]][line["InvoiceNo"]].add(line["StockCode"])
    settings = {"items": "StockCode", "basket_by": "InvoiceNo", "group_by": "Country", "time": "InvoiceDate"}
    # Some invoices have lines dated a minute apart.
    settings |= {"basket_gap": "5m", "idle_after": 2, "min_count": 2, "top": 1}
    with deploy(4, **settings) as deployment:
        rng, written = random.Random(4), an_hour_ago()
        for line in lines:
            deployment.sender.send(line, rng.randrange(4), timestamp_ms=written)
        deployment.sender.flush()
        deployment.worker.wait_ready()
        for country, baskets in invoices.items():
            deployment.out.wait_snapshot(group=country, baskets=len(baskets), timeout=WAIT)
        assert deployment.out.rejected == []
        longest = 0
        for country, baskets in invoices.items():
            min_count = max(2, len(baskets) // 40)
            [reply] = deployment.out.ask(group=country, kind="closed", min_count=min_count, timeout=WAIT)
            assert itemsets(reply) == closed_sets(list(baskets.values()), min_count), country
            longest = max([longest, *map(len, itemsets(reply))])
        assert longest > 2
