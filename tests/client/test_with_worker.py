"""The commands, the examples, other clients and the schemas, all against one real worker."""

import json
import random
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from maxset_consumer.cli.snapshot import SnapshotSettings, snapshot
from maxset_consumer.cli.watch import WatchSettings, watch
from maxset_consumer.client import RequestFailed
from maxset_consumer.settings import load, load_each
from tests.client.kit import run, running
from tests.support.brute import brute
from tests.support.command import MAXSET
from tests.support.kafka import create_topic, java_command
from tests.support.needs import program
from tests.support.schemas import VALIDATORS
from tests.support.subscriber import Sender, Subscriber, committed_offsets, read_topic
from tests.support.workers import Workers

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
PARTITIONS = 4
ITEMS = ["bread", "milk", "eggs", "jam", "tea", "rice", "crème", "salt, coarse"]
_random = random.Random(1)
BASKETS = [_random.sample(ITEMS, _random.randint(1, 5)) for _ in range(400)] + [["cocoa", "cream"]] * 200


@pytest.fixture(scope="module")
def deployment(bootstrap):
    """A worker that has read every basket, a bad record and a shift in habits. It cuts long snapshots."""
    name = f"test-{uuid.uuid4().hex[:10]}"
    create_topic(bootstrap, f"{name}.input", PARTITIONS)
    sender = Sender(bootstrap, f"{name}.input")
    settings = {"min_count": 60, "every": 1, "changes": True, "max_message_bytes": 4000, "validity": True}
    with (
        Workers(bootstrap, name, topic=sender.topic, window=1000, **settings) as workers,
        Subscriber(bootstrap, name) as subscriber,
    ):
        worker = workers.start()
        sender.send(b"not JSON")
        for baskets in (BASKETS[:400], BASKETS[400:]):
            ends = sender.send_all(baskets, PARTITIONS)
            worker.wait_ready()
            subscriber.wait_snapshot(scope="topic", ends=ends)
        subscriber.wait(lambda: subscriber.changes, "a change")
        yield SimpleNamespace(bootstrap=bootstrap, name=name, subscriber=subscriber)


@pytest.fixture
def printed(deployment, capsys):
    def call(command, settings, **flags):
        read = load_each if command is snapshot else load
        command(
            read(settings, {"bootstrap": deployment.bootstrap, "name": deployment.name, "json": True} | flags)
        )
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return call


def counts(itemsets):
    return {frozenset(itemset["items"]): itemset["count"] for itemset in itemsets}


def test_snapshot_joins_the_parts_of_the_whole_topic(deployment):
    where = ("--bootstrap", deployment.bootstrap, "--name", deployment.name)
    done = run(*MAXSET, "snapshot", *where, "--kind", "frequent", "--min-count", "1", "--json")
    (line,) = done.stdout.splitlines()
    assert len(line) > 3 * 4000
    assert counts(json.loads(line)["itemsets"]) == brute(BASKETS, "frequent", 1)
    assert (done.returncode, done.stderr) == (0, "")


def test_snapshot_of_each_partition_or_of_one(printed):
    everything = printed(snapshot, SnapshotSettings, scope="partition", min_count=10)
    assert [counts(answer["itemsets"]) for answer in everything] == [
        brute(BASKETS[partition::PARTITIONS], "maximal", 10) for partition in range(PARTITIONS)
    ]
    assert [answer["partition"] for answer in printed(snapshot, SnapshotSettings, partition=2)] == [2]


def test_snapshot_with_rules_and_named_counts(printed):
    (answer,) = printed(snapshot, SnapshotSettings, consequent="cream", count='"salt, coarse",tea\nunknown')
    assert [(rule["antecedent"], rule["confidence"]) for rule in answer["rules"]] == [(["cocoa"], 1)]
    together = sum({"salt, coarse", "tea"} <= set(basket) for basket in BASKETS)
    assert [named["count"] for named in answer["counts"]] == [together, 0]


@pytest.mark.parametrize(("flags", "cause"), [({"scope": "group"}, "group"), ({"partition": 9}, "partition")])
def test_a_refused_request_gives_the_workers_reason(printed, flags, cause):
    with pytest.raises(RequestFailed, match=cause):
        printed(snapshot, SnapshotSettings, **flags)


def test_watch_shows_the_topic_and_its_changes_and_commits_nothing(deployment, printed):
    (latest,) = printed(watch, WatchSettings, once=True)
    assert counts(latest["itemsets"]) == brute(BASKETS, "maximal", 60)
    changes = printed(watch, WatchSettings, once=True, follow="changes")
    assert ("appeared", ["cocoa", "cream"]) in [(change["change"], change["items"]) for change in changes]
    assert committed_offsets(deployment.bootstrap, deployment.name, f"{deployment.name}.results") == {}


def test_everything_a_worker_writes_fits_the_schemas(deployment):
    deployment.subscriber.ask(kind="frequent", min_count=1, rules=True, count=(("tea",),))
    deployment.subscriber.ask(scope="group")
    seen = set()
    for role, kind in {
        "results": "snapshot",
        "status": "status",
        "changes": "change",
        "rejected": "rejected",
        "requests": "request",
    }.items():
        values = [record.value() for record in read_topic(deployment.bootstrap, f"{deployment.name}.{role}")]
        for message in map(json.loads, filter(None, values)):
            schema = "failure" if message.get("type") == "error" else kind
            VALIDATORS[schema].validate(message)
            seen.add(schema)
    assert set(VALIDATORS) - seen == {"incident", "keyedcompanions"}  # checked where they are published


def test_python_subscriber(deployment):
    command = (sys.executable, EXAMPLES / "subscribe.py", deployment.bootstrap, f"{deployment.name}.results")
    with running(*command) as example:
        assert "600 baskets \n  200 ['cocoa', 'cream']" in example.wait_for("cocoa")


def test_python_request(deployment):
    done = run(sys.executable, EXAMPLES / "ask.py", deployment.bootstrap, deployment.name, "cocoa")
    assert done.stdout == "200 ('cocoa', 'cream')\n", done.stderr


def test_kcat_subscriber(deployment):
    program("kcat")
    done = run(EXAMPLES / "kcat-subscribe.sh", deployment.bootstrap, deployment.name)
    latest = json.loads(done.stdout.splitlines()[-1])
    assert counts(latest["itemsets"]) == brute(BASKETS, "maximal", 60)


def test_kcat_request(deployment):
    program("kcat")
    request_id = run(
        EXAMPLES / "kcat-ask.sh", deployment.bootstrap, deployment.name, check=True
    ).stdout.strip()
    answer = deployment.subscriber.wait_snapshot(request_id=request_id, timeout=60)
    closed = sorted(brute(BASKETS, "closed", 1).values(), reverse=True)
    assert [itemset.count for itemset in answer.itemsets] == closed[:5]


def test_java_console_consumer(deployment, real_bootstrap):
    arguments = (
        *("--bootstrap-server", real_bootstrap, "--topic", f"{deployment.name}.results", "--from-beginning"),
        *("--isolation-level", "read_committed", "--property", "print.key=true"),
    )
    stored = read_topic(real_bootstrap, f"{deployment.name}.results")
    command = java_command("org.apache.kafka.tools.consumer.ConsoleConsumer", *arguments)
    lines = run(*command, "--max-messages", str(len(stored)), check=True).stdout.splitlines()
    latest = json.loads([line.removeprefix("topic\t") for line in lines if line.startswith("topic\t")][-1])
    assert counts(latest["itemsets"]) == brute(BASKETS, "maximal", 60)


def test_groups_are_the_default_scope_of_a_worker_that_groups(bootstrap, name, capsys):
    create_topic(bootstrap, f"{name}.input", PARTITIONS)
    shops = {"Leeds": ["a", "b"], "York": ["c"]}
    records = [{"shop": shop, "items": items} for shop, items in shops.items()]
    Sender(bootstrap, f"{name}.input").send_all(records * 5, PARTITIONS)
    flags = {"bootstrap": bootstrap, "name": name, "json": True}

    def shown(command, settings, **more):
        command((load_each if command is snapshot else load)(settings, flags | more))
        answers = map(json.loads, capsys.readouterr().out.splitlines())
        return {answer["group"]: answer["itemsets"][0]["items"] for answer in answers}

    with (
        Workers(bootstrap, name, topic=f"{name}.input", group_by="shop", every=0.3) as workers,
        Subscriber(bootstrap, name) as subscriber,
    ):
        workers.start().wait_ready()
        for shop in shops:
            subscriber.wait_snapshot(group=shop, baskets=5)
        assert shown(snapshot, SnapshotSettings) == shown(watch, WatchSettings, once=True) == shops
        assert shown(snapshot, SnapshotSettings, group="York") == {"York": ["c"]}
