"""Several workers on one topic give the answers of one miner that has all the baskets."""

import json
import math
from collections import defaultdict
from fractions import Fraction

import msgspec
import pytest

from benchmarks.quest import quest
from maxset_topics.messages import Snapshot
from tests.support import data
from tests.support.command import maxset
from tests.support.kafka import create_topic
from tests.support.subscriber import Sender, Subscriber, itemsets
from tests.support.workers import Workers

WINDOW = 10_000


def frequent_sets(baskets, min_count):
    """By intersecting each item's set of baskets, since real baskets are too long for brute force."""
    holders = defaultdict(set)
    for number, basket in enumerate(baskets):
        for item in basket:
            holders[item].add(number)

    def extend(prefix, candidates):
        candidates = [(item, rows) for item, rows in candidates if len(rows) >= min_count]
        for place, (item, rows) in enumerate(candidates):
            yield prefix | {item}, len(rows)
            yield from extend(prefix | {item}, [(later, rows & own) for later, own in candidates[:place]])

    return dict(extend(frozenset(), holders.items()))


def assert_exact(snapshot, partitions, kind, min_support):
    baskets = [b for p, span in snapshot.offsets.items() for b in partitions[p][span.first : span.next]]
    assert all(span.first == max(0, span.next - WINDOW) for span in snapshot.offsets.values())
    min_count = math.ceil(Fraction(min_support) * len(baskets))
    expected = frequent_sets(baskets, min_count)
    if kind == "maximal":
        covered = {itemset - {item} for itemset in expected for item in itemset}
        expected = {itemset: count for itemset, count in expected.items() if itemset not in covered}
    assert (snapshot.complete, snapshot.baskets, snapshot.min_count) == (True, len(baskets), min_count)
    assert itemsets(snapshot) == expected != {}


@pytest.mark.fresh_processes  # forks would share their hash seeds
def test_two_workers_match_a_recount_of_retail_before_and_after_a_restart(real_bootstrap, name):
    retail = data.load("retail")[:88_160]  # whole rounds, so that the four windows start at one time
    partitions = [retail[partition::4] for partition in range(4)]
    create_topic(real_bootstrap, name, 4)
    sender = Sender(real_bootstrap, name)
    settings = {"topic": name, "window": WINDOW, "min_support": "0.01", "every": 0.5, "start": "beginning"}
    with Workers(real_bootstrap, name, **settings) as workers, Subscriber(real_bootstrap, name) as subscriber:
        # The second batch is smaller than the windows, so they must still hold some of the first.
        for batch in (retail[:68_000], retail[68_000:]):
            pair = [workers.start(), workers.start()]
            workers.wait_balanced(4)
            ends = sender.send_all(({"items": basket} for basket in batch), 4)
            timed = [subscriber.wait_snapshot(scope="topic", ends=ends, request_id=None)]
            timed += [subscriber.wait_snapshot(partition=p, ends={p: ends[p]}, request_id=None) for p in ends]
            for snapshot in timed:
                assert_exact(snapshot, partitions, "maximal", "0.01")
            for scope, replies in (("topic", 1), ("partition", 4)):
                asked = subscriber.ask(scope=scope, kind="frequent", min_support=0.02)
                assert sum(snapshot.baskets for snapshot in asked) == 4 * WINDOW and len(asked) == replies
                for snapshot in asked:
                    assert_exact(snapshot, partitions, "frequent", "0.02")
            assert [worker.stop() for worker in pair] == [0, 0]


def test_three_workers_on_twelve_partitions_equal_mining_the_file(real_bootstrap, name, tmp_path):
    records = [{"items": basket} for basket in quest(36_000, seed=4)]
    file = tmp_path / "baskets.jsonl"
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    create_topic(real_bootstrap, name, 12)
    settings = {"topic": name, "window": 2000, "min_support": 0.005, "every": 0.5, "start": "beginning"}
    with Workers(real_bootstrap, name, **settings) as workers, Subscriber(real_bootstrap, name) as subscriber:
        for _ in range(3):
            workers.start()
        workers.wait_balanced(12)
        ends = Sender(real_bootstrap, name).send_all(records, 12)
        streamed = subscriber.wait_snapshot(scope="topic", ends=ends)
    # The records were dealt out in turn, so the twelve windows together are the file's last 24,000.
    done = maxset("mine", file, "--window=24000", "--min-support=0.005", "--json")
    assert done.returncode == 0, done.stderr
    mined = msgspec.json.decode(done.stdout, type=Snapshot)
    assert (streamed.complete, streamed.baskets, streamed.min_count) == (True, 24_000, 120)
    assert streamed.itemsets == mined.itemsets
    assert max(len(itemset.items) for itemset in mined.itemsets) > 2
