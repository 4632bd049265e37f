"""The ACLs that `maxset topics` lists are enough, and none is spare, by the authorizer's own log."""

import json
from contextlib import closing

import pytest
from confluent_kafka import OFFSET_END, TopicPartition

from maxset_consumer.client.reader import Reader
from maxset_consumer.connection import Connection
from maxset_consumer.settings import ConnectionSettings, load
from tests.security.secured import constant
from tests.support.command import maxset, printed_layout
from tests.support.kafka import create_topic
from tests.support.subscriber import Sender, Subscriber
from tests.support.workers import Workers, flags


def user_with(secured, user, acls):
    """The settings that sign in as a new user who has these rights and no others."""
    secured.add_user(user)
    for _, *acl in acls:
        secured.allow(user, *acl)
    return {**secured.sasl("SCRAM-SHA-512", user), "sasl_password_file": secured.folder / "password"}


def created_layout(secured, name, **settings):
    create_topic(secured.bootstrap, name, 2)
    _, acls = printed_layout(
        "--create", *flags(dict(bootstrap=secured.bootstrap, topic=name, name=name, **settings))
    )
    return [acl for acl in acls if acl[0] == "worker"], [acl for acl in acls if acl[0] == "client"]


def spare(acls, decisions):
    used = {(operation, constant(resource), name) for _, operation, resource, name in decisions}
    return [
        (operation, name)
        for _, resource, name, pattern, operations in acls
        for operation in operations.split(",")
        if not any(
            (constant(operation), constant(resource)) == (did, kind)
            and (on.startswith(name) if pattern == "prefix" else on == name)
            for did, kind, on in used
        )
    ]


def denied(decisions):
    return {tuple(what) for verdict, *what in decisions if verdict != "Allowed"}


@pytest.mark.parametrize("settings", [{}, {"group_by": "store"}], ids=["plain", "re-keyed"])
def test_the_listed_acls_are_enough_and_all_used(secured, name, settings):
    settings = {**settings, "changes": True}
    worker_acls, client_acls = created_layout(secured, name, **settings)
    as_worker = user_with(secured, f"{name}-worker", worker_acls)
    client = {"name": name, **user_with(secured, f"{name}-client", client_acls)}
    as_client = list(flags(client))
    sender = Sender(secured.bootstrap, name)
    sender.send_all([{"store": "Leeds", "items": ["tea", "milk"]}] * 20 + [b"not JSON"], partitions=2)

    with (
        Workers(secured.bootstrap, name, topic=name, every=0.2, **settings) as workers,
        Subscriber(secured.bootstrap, name) as subscriber,
    ):
        first = workers.start(**as_worker).wait_ready()
        subscriber.wait_snapshot(baskets=20)
        subscriber.wait_rejected(1)
        assert first.stop() == 0

        second = workers.start(**as_worker).wait_ready()  # from the state topic
        subscriber.wait_snapshot(baskets=20, since=len(subscriber.snapshots))
        sender.send_all([{"store": "Leeds", "items": ["jam"]}] * 40, partitions=2)
        subscriber.wait_snapshot(baskets=60)
        subscriber.wait(lambda: subscriber.changes, "a change")
        asked = maxset("snapshot", "--json", *as_client)
        assert (asked.returncode, asked.stderr) == (0, "")
        assert json.loads(asked.stdout)["baskets"] == 60
        watched = maxset("watch", "--follow=changes", "--once", "--json", *as_client)
        assert (watched.returncode, watched.stderr) == (0, "")
        assert json.loads(watched.stdout.splitlines()[0])["items"]
        with closing(Reader(Connection(load(ConnectionSettings, client)), "status")) as statuses:
            subscriber.wait(lambda: statuses.poll(1), "a status")
        assert second.stop() == 0

    if "group_by" in settings:  # a worker deletes only now and then
        admin = Connection(load(ConnectionSettings, as_worker)).admin
        (deletion,) = admin.delete_records([TopicPartition(f"{name}.rekeyed", 0, OFFSET_END)]).values()
        deletion.result(30)
    of_worker, of_client = secured.decisions(f"{name}-worker"), secured.decisions(f"{name}-client")
    assert spare(worker_acls, of_worker) == spare(client_acls, of_client) == []
    assert denied(of_worker) == set()
    # librdkafka looks up a group's coordinator even for a consumer that never joins.
    assert denied(of_client) <= {("DESCRIBE", "Group", name)}


@pytest.mark.parametrize("withheld", ["topic", "group", "transactionalId"])
def test_a_worker_that_lacks_a_right_says_so_and_exits(secured, name, withheld):
    acls, _ = created_layout(secured, name)
    acls.remove(next(acl for acl in acls if acl[1] == withheld))
    with Workers(secured.bootstrap, name, topic=name) as workers:
        worker = workers.start(**user_with(secured, name, acls))
        code, last_line = worker.wait_exit()
        assert code == 1
        assert "not allowed" in last_line or "authorization failed" in last_line.lower()
        assert "Traceback" not in worker.stderr


def test_check_passes_with_the_listed_acls_and_fails_without_any_that_a_worker_needs(secured, name):
    acls, _ = created_layout(secured, name)

    def outcome(number, granted):
        login = user_with(secured, f"{name}-{number}", granted)
        return maxset("check", f"--topic={name}", f"--name={name}", *flags(login)).returncode

    def weakened(resource, named):
        return [[*acl[:4], "Describe"] if acl[1:3] == [resource, named] else acl for acl in acls]

    lacking = [("topic", f"{name}.results"), ("group", name), ("transactionalId", f"{name}.")]
    assert [outcome(*each) for each in enumerate([acls, *(weakened(*each) for each in lacking)])] == [
        0,
        1,
        1,
        1,
    ]


def test_a_worker_that_may_not_update_an_expiring_topic_says_so_and_runs(secured, name):
    create_topic(secured.bootstrap, name, 1)
    create_topic(secured.bootstrap, f"{name}.rekeyed", 1, {"retention.ms": 86_400_000})
    _, acls = printed_layout(f"--topic={name}", f"--name={name}", "--partitions=1", "--group-by=store")
    acls = [acl for acl in acls if acl[0] == "worker"] + [["worker", "topic", name, "prefix", "Create"]]
    with Workers(secured.bootstrap, name, topic=name, group_by="store") as workers:
        worker = workers.start(**user_with(secured, name, acls)).wait_ready()
        assert worker.stop() == 0
        assert f"may expire until topic {name}.rekeyed has retention.ms=-1" in worker.stderr


def test_a_reset_that_may_not_delete_results_says_that_they_remain(secured, name):
    acls, _ = created_layout(secured, name)
    login = user_with(secured, name, [*acls, ["worker", "group", name, "literal", "Delete"]])
    done = maxset("reset", "--yes", f"--name={name}", *flags(login))
    assert done.returncode == 0
    assert f"The old results remain: cannot delete records of {name}.results" in done.stderr
    assert f"Skipped {name}.rekeyed" in done.stderr
