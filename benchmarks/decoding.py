"""How fast records become baskets in a window, and `maxset mine` from start to end.

Records are taken from memory in batches, so no time spent in Kafka dilutes the ratios.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from itertools import batched
from pathlib import Path
from typing import Any

import jmespath
import orjson
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

import maxset
from benchmarks import datasets
from benchmarks.measure import Measure, check, timed
from maxset_topics.records import Extractor, Registry, Shape
from tests.records.shapes import INSTANT, ORDER_AVRO, ORDER_PROTOBUF
from tests.records.telemetry import encode_logs, log
from tests.support.registry import LocalRegistry, avro_body, framed

RECORDS = 4_000
BATCH = 2_000
ELEMENTS = 50  # in a record that holds many baskets
ROUNDS = 60  # many short ones, so that some fall in a quiet moment
RICH_AVRO = "Avro with a time and a float"
RICH_FIELDS = [
    {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "total", "type": ["null", "double"]},
]
FILTER = "line_items[?qty > `0`].sku"
FIELDS = ("service", "http.status", "http.method", "region", "version", "cached")


def run() -> Iterator[Measure]:
    maxset.warm_up()
    baskets = datasets.load("T10I4D100K")
    yield from _json(baskets[:RECORDS])
    yield from _as_they_come(baskets[:RECORDS])
    yield from _binary(baskets[:RECORDS])
    yield from _files(baskets)


def _json(baskets: list[list[str]]) -> Iterator[Measure]:
    rng = random.Random(1)
    lines = [{"line_items": [{"sku": item, "qty": 1} for item in basket]} for basket in baskets]
    returns = [
        {
            "line_items": [
                {"sku": item, "qty": rng.randint(-1 if at else 1, 9)} for at, item in enumerate(basket)
            ]
        }
        for basket in baskets
    ]
    shapes = {
        "plain": (Shape(), [{"items": basket} for basket in baskets], None),
        "dotted path": (Shape("order.skus[*]"), [{"order": {"skus": basket}} for basket in baskets], 60),
        "line_items[*].sku": (Shape("line_items[*].sku"), lines, 60),
        "six fields": (Shape(fields=FIELDS), [_event(rng) for _ in baskets], 60),
        "filter and time": (
            Shape(where=("op=c,r",), time="ts"),
            [{"op": "c", "ts": INSTANT + n, "items": basket} for n, basket in enumerate(baskets)],
            None,
        ),
        FILTER: (Shape(FILTER), returns, 40),
        "other JMESPath": (Shape("sort(line_items[*].sku)"), lines[: BATCH // 10], None),
    }
    values = {name: list(map(orjson.dumps, records)) for name, (_, records, _) in shapes.items()}
    filtered = Extractor(Shape(FILTER)).extract(values[FILTER]).baskets.to_lists()
    check(filtered == [jmespath.search(FILTER, record) for record in returns], FILTER)
    works = {name: _ingest(Extractor(shapes[name][0]), values[name]) for name in shapes}
    seconds = _best({**works, "alone": _decode(Extractor(Shape()), values["plain"])})
    rates = {name: len(values[name]) / seconds[name] for name in shapes}
    for name, (_, _, target) in shapes.items():
        size = f"{sum(map(len, values[name])) / len(values[name]):.0f} bytes a record"
        if name == "plain":
            yield Measure("plain JSON", rates[name], "records/s", detail=size)
        else:
            share = 100 * rates[name] / rates["plain"]
            yield Measure(name, share, "% of plain", target, detail=f"{rates[name]:,.0f} records/s, {size}")
    yield Measure("plain JSON, without the window", seconds["alone"] / RECORDS * 1e6, "us a record")


def _as_they_come(baskets: list[list[str]]) -> Iterator[Measure]:
    """Each case makes as many baskets as the plain one, and as many at a time."""
    rng = random.Random(1)
    plain = [{"items": basket} for basket in baskets]
    events = [_event(rng) | {"latency_ms": round(rng.expovariate(0.01), 1)} for _ in baskets]
    labels = [{name: f"{name}-{rng.randrange(20)}" for name in "abcdef"} for _ in baskets]
    rows = [{"id": number, **record} for number, record in enumerate(plain)]
    categories = {item: [f"category {int(item) % 50}"] for basket in baskets for item in basket}
    cases: dict[str, tuple[Shape, list[Any], int | None]] = {
        "plain": (Shape(), plain, None),
        "--each": (
            Shape(each="all[*]"),
            [{"all": part} for part in batched(plain, ELEMENTS, strict=True)],
            80,
        ),
        "OTLP logs, JSON": (Shape(fields=FIELDS, unwrap="otlp"), _logs(events, "json"), 30),
        "OTLP logs, Protobuf": (Shape(fields=FIELDS, unwrap="otlp"), _logs(events, "protobuf"), 30),
        "JSON in a string": (Shape("text.items"), [{"text": json.dumps(each)} for each in plain], None),
        "comparison and prefix": (Shape(fields=FIELDS, where=("latency_ms>=0", "service=s*")), events, None),
        "ranges and a short name": (Shape(fields=(*FIELDS[1:], "ms=latency_ms=100..500")), events, None),
        "a map of six": (Shape(fields=("labels.*",)), [{"labels": each} for each in labels], None),
        "lookup": (Shape(lookup=categories), plain, None),
        "row ids": (Shape(upsert_by="id"), rows, None),
        "Debezium": (
            Shape(unwrap="debezium", upsert_by="id"),
            [{"before": None, "after": row, "source": {"ts_ms": INSTANT}, "op": "c"} for row in rows],
            None,
        ),
    }
    values = {
        name: [each if isinstance(each, bytes) else orjson.dumps(each) for each in records]
        for name, (_, records, _) in cases.items()
    }
    seconds = _best({name: _ingest(Extractor(cases[name][0]), values[name], RECORDS) for name in cases})
    for name, (_, _, target) in list(cases.items())[1:]:
        size = sum(map(len, values[name])) / RECORDS
        detail = f"{RECORDS / seconds[name]:,.0f} baskets/s, {size:.0f} bytes a basket"
        yield Measure(name, 100 * seconds["plain"] / seconds[name], "% of plain", target, detail=detail)


def _logs(events: list[dict[str, Any]], encoding: str) -> list[bytes]:
    """Log records with a time, a body and four attributes, under a resource with two more."""

    def record(number: int, event: dict[str, Any], first: dict[str, Any]) -> Any:
        own = {f"http.{name}": value for name, value in event["http"].items()}
        own |= {name: event[name] for name in ("version", "cached")}
        resource = {name: first[name] for name in ("service", "region")}
        return log(resource, attributes=own, timestamp=INSTANT * 10**6 + number, body="request served")

    return [
        encode_logs([record(number, event, part[0]) for number, event in enumerate(part)], encoding)
        for part in batched(events, ELEMENTS, strict=True)
    ]


def _event(rng: random.Random) -> dict[str, Any]:
    return {
        "service": f"service-{rng.randrange(40)}",
        "http": {"status": rng.choice([200, 200, 200, 404, 503]), "method": rng.choice(["GET", "POST"])},
        "region": rng.choice(["eu-west", "us-east", "ap-south"]),
        "version": f"1.{rng.randrange(9)}",
        "cached": rng.random() < 0.5,
        "trace_id": rng.randbytes(8).hex(),
    }


def _binary(baskets: list[list[str]]) -> Iterator[Measure]:
    orders = [{"order_id": f"o{number}", "skus": basket} for number, basket in enumerate(baskets)]
    file = text_format.Parse(ORDER_PROTOBUF, FileDescriptorProto())
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    order = message_factory.GetMessageClass(pool.FindMessageTypeByName("Order"))
    avro = [framed(1, avro_body(ORDER_AVRO, each)) for each in orders]
    protobuf = [framed(2, b"\0" + order(**each).SerializeToString()) for each in orders]
    rich_schema = ORDER_AVRO | {"fields": ORDER_AVRO["fields"] + RICH_FIELDS}
    rich = [each | {"at": INSTANT + number, "total": number / 100} for number, each in enumerate(orders)]
    encoded = {
        "JSON": list(map(orjson.dumps, orders)),
        "Avro": avro,
        RICH_AVRO: [framed(3, avro_body(rich_schema, each)) for each in rich],
        "Protobuf": protobuf,
    }
    with LocalRegistry() as server:
        server.add(3, rich_schema)
        server.add(1, ORDER_AVRO)
        server.add(2, file, "PROTOBUF")
        extractor = Extractor(Shape("skus"), Registry(server.url))
        deserialize = AvroDeserializer(SchemaRegistryClient({"url": server.url}))
        context = SerializationContext("orders", MessageField.VALUE)

        def loop() -> list[Any]:
            return [deserialize(value, context)["skus"] for value in avro]

        works = {name: _decode(extractor, values) for name, values in encoded.items()}
        for name, work in works.items():
            check([basket for batch in work() for basket in batch.to_lists()] == baskets == loop(), name)
        seconds = _best(works | {"loop": loop}, rounds=ROUNDS // 3)
    for name, target in (("Avro", 2 * 198_000 / 1_340_000 * 100), (RICH_AVRO, None)):
        detail = f"{RECORDS / seconds[name]:,.0f} against {RECORDS / seconds['JSON']:,.0f} records/s"
        yield Measure(name, 100 * seconds["JSON"] / seconds[name], "% of plain", target, detail=detail)
    detail = f"{RECORDS / seconds['Avro']:,.0f} records/s, encoded; the loop only decodes"
    yield Measure("Avro against AvroDeserializer", seconds["loop"] / seconds["Avro"], "x", 2, detail=detail)
    yield Measure("Protobuf", RECORDS / seconds["Protobuf"], "records/s")


def _batches(values: list[bytes], size: int = BATCH) -> list[list[bytes]]:
    return [values[first : first + size] for first in range(0, len(values), size)]


def _decode(extractor: Extractor, values: list[bytes]) -> Callable[[], list[maxset.Baskets]]:
    batches = _batches(values)
    return lambda: [extractor.extract(batch).baskets for batch in batches]


def _ingest(extractor: Extractor, values: list[bytes], baskets: int | None = None) -> Callable[[], None]:
    baskets = baskets or len(values)
    batches = _batches(values, BATCH * len(values) // baskets)

    def work() -> None:
        window = maxset.Window(size=100_000)
        for batch in batches:
            window.extend(extractor.extract(batch).baskets)
        check(len(window) == baskets, "some records gave no basket")

    return work


def _best(works: Mapping[str, Callable[[], Any]], rounds: int = ROUNDS) -> dict[str, float]:
    """The least time of each. They take turns in changing order, so that caches treat them alike."""
    rng, best = random.Random(1), dict.fromkeys(works, float("inf"))
    for _ in range(rounds):
        for name in rng.sample(list(works), len(works)):
            best[name] = min(best[name], timed(works[name])[0])
    return best


def _files(baskets: list[list[str]]) -> Iterator[Measure]:
    """Ten copies of the baskets in each format, and two copies with one item a row."""
    texts = {
        "start-up.dat": "a b\n",
        "baskets.dat": "".join(" ".join(basket) + "\n" for basket in baskets) * 10,
        "baskets.jsonl": "".join(json.dumps({"items": basket}) + "\n" for basket in baskets) * 10,
        "baskets.csv": "".join(",".join(basket) + "\n" for basket in baskets) * 10,
        "lines.csv": "order_id,sku\n"
        + "".join(f"{number},{item}\n" for number, basket in enumerate(baskets * 2) for item in basket),
    }
    answers = []
    with tempfile.TemporaryDirectory() as folder:
        for name, text in texts.items():
            path = Path(folder, name)
            path.write_text(text)
            seconds, snapshot = timed(lambda path=path: _mine(path), _children_seconds)
            answers.append(snapshot["itemsets"])
            lines = text.count("\n")
            yield Measure(
                f"maxset mine {name}", seconds, "CPU s", detail=f"{lines:,} lines, {len(text) / 1e6:.0f} MB"
            )
    check(all(answer == answers[1] for answer in answers[1:]), "the formats give different itemsets")


def _mine(path: Path) -> Any:
    flags = ["--window=100000", "--min-support=0.003", "--json"]
    command = [sys.executable, "-m", "maxset_consumer", "mine", str(path), *flags]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
