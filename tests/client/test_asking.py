"""The client against replies that arrive late, in pieces or not at all."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from maxset_consumer.client import NoAnswer, RequestFailed, ask
from maxset_consumer.connection import Connection
from maxset_consumer.settings import ConnectionSettings
from maxset_topics.layout import TopicError
from maxset_topics.messages import Reply, Request
from tests.client.kit import Publisher, parts_of, snapshot_of
from tests.support.kafka import create_topic
from tests.support.subscriber import read_topic
from tests.support.workers import wait_until

REQUEST = Request(request_id="mine", scope="partition")


@pytest.fixture
def connection(bootstrap, name):
    return Connection(ConnectionSettings(bootstrap=bootstrap, name=name))


@pytest.fixture
def ask_and_get(bootstrap, name, connection):
    publisher = Publisher(bootstrap, name)

    def exchange(records, wait):
        with ThreadPoolExecutor() as pool:
            asking = pool.submit(ask, connection, REQUEST, wait)
            wait_until(lambda: read_topic(bootstrap, f"{name}.requests"), "the request")
            publisher.records(records)
            return asking.result()

    return exchange


def reply(shard, counts, request_id="mine"):
    fields = {"partition": shard, "request_id": request_id, "reply": Reply(shard, 2, 0, 1)}
    return parts_of(snapshot_of(counts, "partition", **fields))


def test_waits_for_every_part_of_every_shard_and_takes_no_one_elses(ask_and_get):
    theirs = [*reply(0, {("mine",): 9}, "theirs"), *reply(1, {("mine",): 9}, "theirs"), ("topic", b"junk")]
    snapshots = ask_and_get([*theirs, *reply(1, {"c": 1}), *reply(0, {"a": 3, "b": 2})], wait=60)
    assert [[itemset.count for itemset in snapshot.itemsets] for snapshot in snapshots] == [[3, 2], [1]]


def test_half_an_answer_is_an_error(ask_and_get):
    with pytest.raises(NoAnswer, match="only part of the answer"):
        ask_and_get(reply(0, {"a": 3}), wait=4)


def test_no_worker_is_an_error(bootstrap, name, connection):
    Publisher(bootstrap, name)
    with pytest.raises(NoAnswer, match=f"no worker named {name} answered in 0.3 s"):
        ask(connection, REQUEST, 0.3)


def test_missing_requests_topic_is_named(real_bootstrap, name, connection):
    create_topic(real_bootstrap, f"{name}.results", 1)
    with pytest.raises(TopicError, match=f"{name}.requests does not exist"):
        ask(connection, REQUEST, 30)


def test_oversized_request_is_refused_before_it_is_sent(bootstrap, name, connection):
    Publisher(bootstrap, name)
    with pytest.raises(RequestFailed, match="the limit is 256,000"):
        ask(connection, Request(request_id="big", containing=("x" * 300_000,)), 30)
