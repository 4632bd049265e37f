import json
import random
from pathlib import Path

import pytest
from confluent_kafka.admin import AdminClient

from maxset_topics.records import Extractor, Shape
from tests.support.kafka import create_topic, quiet
from tests.support.registry import LocalRegistry, avro_body, framed
from tests.support.subscriber import Sender, read_topic


@pytest.fixture
def run(maxset, real_bootstrap, name):
    """Runs a command against a topic called `name`."""
    return lambda *arguments: maxset(
        *arguments, "--bootstrap", real_bootstrap, "--topic", name, "--name", name
    )


def test_produce_sends_what_default_settings_read(run, real_bootstrap, name):
    Path("a.csv").write_text(
        "order,sku,store,at\n1,tea,s7,2001-02-03\n2,4011,s8,2001-02-04\n1,jam,s7,2001-02-03\n"
    )
    assert run("produce", "a.csv", "--group-by=store", "--time=at").out == f"Sent 2 baskets to {name}.\n"
    messages = read_topic(real_bootstrap, name)
    values = [message.value() for message in messages]
    assert Extractor(Shape()).extract(values).baskets.to_lists() == [["4011"], ["tea", "jam"]]
    assert json.loads(values[0]) == {"items": ["4011"], "time": "2001-02-04T00:00:00.000Z", "group": "s8"}
    assert [message.key() for message in messages] == [b"s8", b"s7"]


@pytest.mark.parametrize(("flags", "partitions"), [([], 1), (["--partitions=3"], 3)])
def test_produce_creates_a_missing_topic_and_says_how(run, flags, partitions, name):
    Path("a.dat").write_text("tea jam\n")
    assert f"Created topic {name} with --partitions {partitions}." in run("produce", "a.dat", *flags).err
    assert "Created" not in run("produce", "a.dat", "--partitions=5").err
    assert f"{name}, partitions: {partitions}\n" in run("check").out


def test_produce_waits_for_room_in_its_queue(run, real_bootstrap, name):
    Path("a.dat").write_text("".join(f"{number}\n" for number in range(3000)))
    assert run("produce", "a.dat", "--kafka=queue.buffering.max.messages=500").failure is None
    sent = [json.loads(message.value()) for message in read_topic(real_bootstrap, name)]
    assert sent == [{"items": [str(number)]} for number in range(3000)]


def test_produce_sends_nothing_from_a_file_with_a_fault(run, real_bootstrap, name):
    create_topic(real_bootstrap, name, 1)
    Path("a.jsonl").write_text('["tea"]\n' * 50_000 + "oops\n")
    assert "line 50001" in run("produce", "a.jsonl").failure
    assert read_topic(real_bootstrap, name) == []


def test_produce_reports_what_the_broker_refuses(run, real_bootstrap, name):
    create_topic(real_bootstrap, name, 1, {"max.message.bytes": "1000"})
    Path("a.dat").write_text(random.Random(1).randbytes(2000).hex())
    assert run("produce", "a.dat").failure.endswith("Message size too large; 0 baskets were sent")


def test_produce_reports_a_basket_too_large_to_send(run):
    Path("a.dat").write_text("tea\n" + " ".join(f"{number:040}" for number in range(30_000)))
    failure = run("produce", "a.dat").failure
    assert "basket at line 2" in failure
    assert failure.endswith("1 baskets were sent")


def test_check_shows_baskets_and_leaves_no_trace(run, real_bootstrap, name):
    create_topic(real_bootstrap, name, 2)
    orders = [
        {"op": op, "at": "2026-03-14 09:30", "lines": [{"sku": "tea"}, {"sku": "\x1b[2J"}]} for op in "cu"
    ]
    Sender(real_bootstrap, name).send_all([*orders, b"secret", None], partitions=2)
    outcome = run("check", "--items=lines[*].sku", "--where=op=c", "--time=at", "--window=1h")
    assert outcome.failure is None
    for finding in (
        "1 taken, 1 rejected, 1 filtered, 1 tombstones",
        r"partition 0 offset 0, at 2026-03-14T09:30:00.000Z: \x1b[2J, tea",
        "1 rejected as not_json, such as partition 0 offset 1",
        "taken as UTC",
        f"{name}.state is to be created",
    ):
        assert finding in outcome.out
    assert "secret" not in outcome.out
    admin = AdminClient(quiet(real_bootstrap))
    assert [topic for topic in admin.list_topics(timeout=30).topics if topic.startswith(name)] == [name]
    assert name not in [group.group_id for group in admin.list_consumer_groups().result().valid]


def test_check_fails_when_no_record_gives_a_basket(run, real_bootstrap, name):
    assert run("check").failure == f"maxset: topic {name} does not exist"
    create_topic(real_bootstrap, name, 1)
    assert "none yet" in run("check").out
    Sender(real_bootstrap, name).send_all([{"skus": ["tea"]}] * 300)
    assert "the record has nothing at items" in run("check").failure
    assert "--where ruled out every one" in run("check", "--items=skus", "--where=op=c").failure
    assert "of the latest 200: 200 taken" in run("check", "--items=skus").out


def test_check_names_a_misspelt_path(run, real_bootstrap, name):
    create_topic(real_bootstrap, name, 1)
    Sender(real_bootstrap, name).send_all([{"service": "cart", "http": {"status": 503}}])
    failure = run("check", "--fields=service,http.stauts").failure
    assert failure == "maxset: no record has a value at http.stauts; did you mean http.status?"
    rare = run("check", "--fields=service,error")
    assert rare.failure is None
    assert "no record has a value at error\n" in rare.out


def test_check_finds_a_state_topic_that_would_lose_baskets(run, real_bootstrap, name):
    for topic in (name, f"{name}.state"):
        create_topic(real_bootstrap, topic, 1)
    assert "cleanup.policy=delete" in run("check").failure


def test_check_asks_the_registry(run, real_bootstrap, name):
    create_topic(real_bootstrap, name, 1)
    schema = {"type": "array", "items": "string"}
    Sender(real_bootstrap, name).send_all([framed(1, avro_body(schema, ["tea", "jam"]))])
    assert "give a Schema Registry URL" in run("check").failure
    assert "format avro needs" in run("check", "--format=avro").failure
    with LocalRegistry() as registry:
        registry.add(1, schema)
        assert "jam, tea" in run("check", "--registry-url", registry.url).out
        registry.outage = 503
        assert "HTTP 503" in run("check", "--registry-url", registry.url).failure


def test_check_reads_an_avro_union_of_referenced_types(run, real_bootstrap, name):
    skus = {"name": "skus", "type": {"type": "array", "items": "string"}}
    events = [{"type": "record", "name": event, "fields": [skus]} for event in ("shop.Sale", "shop.Refund")]
    names = [event["name"] for event in events]
    create_topic(real_bootstrap, name, 1)
    body = avro_body(events, ("shop.Refund", {"skus": ["tea", "jam"]}))
    Sender(real_bootstrap, name).send_all([framed(3, body)])
    with LocalRegistry() as registry:
        for number, event in enumerate(events, 1):
            registry.add(number, event, subject=event["name"])
        registry.add(3, names, references=zip(names, names, strict=True))
        assert "jam, tea" in run("check", "--items=skus", "--registry-url", registry.url).out
