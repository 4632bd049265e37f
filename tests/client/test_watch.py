import json
import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import Producer

from maxset_consumer.cli.watch import WatchSettings, watch
from maxset_consumer.client import NoAnswer, SnapshotFeed, reader
from maxset_consumer.connection import Connection
from maxset_consumer.settings import ConnectionSettings, SettingsError, load
from maxset_topics.layout import TopicError
from maxset_topics.messages import Reply
from tests.client.kit import Publisher, change_of, now_ms, parts_of, run, running, snapshot_of
from tests.support.command import MAXSET, maxset
from tests.support.kafka import quiet
from tests.support.needs import program

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def publisher(bootstrap, name):
    return Publisher(bootstrap, name)


@pytest.fixture
def latest(bootstrap, name, capsys):
    def watch_once(**flags):
        watch(load(WatchSettings, {"bootstrap": bootstrap, "name": name, "json": True, "once": True} | flags))
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return watch_once


def ids(snapshots):
    return sorted(snapshot["id"] for snapshot in snapshots)


def test_shows_the_latest_of_the_scope_asked_for(publisher, latest):
    for age in ("old", "new"):
        publisher.snapshots(
            snapshot_of(id=f"{age} topic"),
            *(snapshot_of(scope="partition", partition=number, id=f"{age} {number}") for number in (0, 1)),
        )
    publisher.snapshots(snapshot_of(id="reply", request_id="r", reply=Reply(0, 1, 0, 1)))
    assert ids(latest()) == ids(latest(scope="both")) == ["new topic"]
    assert ids(latest(scope="partition")) == ["new 0", "new 1"]
    assert ids(latest(partition=0)) == ["new 0"]


def test_falls_back_on_partitions_when_the_topic_scope_was_turned_off(publisher, latest):
    publisher.snapshots(snapshot_of(time_ms=now_ms() - 3_600_000))
    publisher.snapshots(snapshot_of(scope="partition", partition=0, id="current"))
    assert ids(latest()) == ["current"]


def test_finds_quiet_groups_on_every_partition_and_leaves_out_deleted_ones(bootstrap, name, latest):
    publisher = Publisher(bootstrap, name, partitions=3)
    publisher.snapshots(*(snapshot_of(scope="group", group=group, id=group) for group in ("a", "b", "gone")))
    publisher.records([("group/gone", None)])
    publisher.snapshots(*(snapshot_of(scope="group", group="busy", id=f"busy {n}") for n in range(500)))
    assert ids(latest()) == ["a", "b", "busy 499"]
    assert ids(latest(group="b")) == ["b"]


def test_joins_parts_that_reach_far_back_and_skips_junk(publisher, latest):
    counts = {(f"item {number}",): 200 - number for number in range(100)}
    publisher.records([*parts_of(snapshot_of(counts)), ("partition/0", b"junk"), (None, b"\xff")])
    (snapshot,) = latest()
    assert {tuple(itemset["items"]): itemset["count"] for itemset in snapshot["itemsets"]} == counts


def test_ignores_an_aborted_snapshot(real_bootstrap, name, publisher, latest):
    publisher.snapshots(snapshot_of(id="kept"))
    producer = Producer({**quiet(real_bootstrap), "transactional.id": name})
    producer.init_transactions(60)
    producer.begin_transaction()
    ((key, value),) = parts_of(snapshot_of({"a": 1}))
    producer.produce(f"{name}.results", value, key)
    producer.flush(60)
    producer.abort_transaction(60)
    assert ids(latest()) == ["kept"]


def test_reads_little_of_a_long_history(real_bootstrap, name, publisher, monkeypatch):
    publisher.snapshots(snapshot_of(scope="group", group="ancient"))
    publisher.records([("topic", b"unreadable")] * 5000)
    publisher.snapshots(snapshot_of(id="last"))
    connection = Connection(ConnectionSettings(bootstrap=real_bootstrap, name=name))

    def scopes_found(enough):
        with closing(SnapshotFeed(connection, pytest.fail)) as feed:
            return [snapshot.scope for snapshot in feed.latest(enough)]

    assert scopes_found(None) == ["group", "topic"]
    assert scopes_found("topic") == ["topic"]
    monkeypatch.setattr(reader, "LOOK_BACK_BYTES", 10_000)
    assert scopes_found(None) == ["topic"]


def test_changes_start_with_the_last_few(publisher, latest):
    publisher.changes(change_of("q", scope="group", group="quiet"))
    publisher.changes(*(change_of([str(number)], scope="group", group="busy") for number in range(100)))
    assert [change["items"] for change in latest(follow="changes", rows=3)] == [["97"], ["98"], ["99"]]
    assert [change["items"] for change in latest(follow="changes", group="quiet")] == [["q"]]


def test_follows_from_before_the_first_snapshot_until_ctrl_c(bootstrap, name, publisher):
    with running(*MAXSET, "watch", "--bootstrap", bootstrap, "--name", name) as watcher:
        watcher.wait_for("Waiting")
        for item in ("first", "second"):
            publisher.snapshots(snapshot_of({("narrow",): 1}, "partition", partition=0))
            publisher.snapshots(snapshot_of({(item,): 1}))
            watcher.wait_for(item)
        watcher.process.send_signal(signal.SIGINT)
        assert watcher.process.wait(30) == 0
        assert watcher.text.count("first\n") == 1
        assert "narrow" not in watcher.text


def test_follows_new_changes(bootstrap, name, publisher):
    publisher.changes(change_of(["earlier"]))
    with running(
        *MAXSET, "watch", "--bootstrap", bootstrap, "--name", name, "--follow", "changes"
    ) as watcher:
        watcher.wait_for("earlier")
        publisher.changes(change_of(["later"], "appeared"))
        assert "appeared" in watcher.wait_for("later").splitlines()[-1]


def test_nothing_from_before_a_reset_is_shown(real_bootstrap, name, publisher, latest):
    publisher.snapshots(snapshot_of(scope="group", group="old", id="old"))
    publisher.changes(change_of("a", scope="group", group="old"))
    assert ids(latest()) == ["old"]
    done = maxset("reset", "--bootstrap", real_bootstrap, "--name", name, "--yes")
    assert (done.returncode, done.stderr) == (0, "")
    with pytest.raises(NoAnswer):
        latest()
    publisher.snapshots(snapshot_of(scope="group", group="new", id="new"))
    assert (ids(latest()), latest(follow="changes")) == (["new"], [])


def test_the_python_example_prints_again_after_a_restart(bootstrap, name, publisher):
    publisher.snapshots(snapshot_of({("cocoa",): 7}))
    for _ in range(2):
        with running(sys.executable, EXAMPLES / "subscribe.py", bootstrap, f"{name}.results") as example:
            example.wait_for("cocoa")
            example.process.send_signal(signal.SIGINT)
            example.process.wait(30)


def test_the_kcat_example_prints_again_after_a_restart(bootstrap, name, publisher):
    program("kcat")
    publisher.snapshots(snapshot_of(id="only"))
    for _ in range(2):
        assert json.loads(run(EXAMPLES / "kcat-subscribe.sh", bootstrap, name).stdout)["id"] == "only"


def test_missing_topic_is_named(real_bootstrap, name, latest):
    with pytest.raises(TopicError, match=f"{name}.results does not exist"):
        latest()


@pytest.mark.parametrize("flags", [{"scope": "topic", "partition": 1}, {"partition": 1, "group": "a"}])
def test_choices_that_disagree_are_refused(flags):
    with pytest.raises(SettingsError, match="--partition"):
        load(WatchSettings, {"bootstrap": "unused"} | flags)
