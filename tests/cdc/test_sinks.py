"""Kafka Connect's own file sink reads the companions topic, as JSON and as Avro."""

import re
from pathlib import Path

import pytest

from tests.cdc.connect import kafka_connect
from tests.cdc.debezium import POM
from tests.support.apicurio import apicurio
from tests.support.companions import by_count
from tests.support.workers import wait_until
from tests.worker.deployment import Deployment

PAGE = Path(__file__).parents[2] / "docs" / "bought-together.md"
EARLY, LATE = [["torch", "battery"]] * 3, [["tea", "milk"], ["tea", "milk", "jam"], ["jam"]]


@pytest.fixture(scope="module")
def connect(real_bootstrap):
    with kafka_connect(real_bootstrap, POM) as running:
        yield running


@pytest.fixture(params=["json", "avro"])
def form(request):
    """What the worker and the sink are told."""
    if request.param == "json":
        yield {}, {}
        return
    with apicurio() as url:
        settings = {"url": url.replace("ccompat/v6", "registry/v2"), "use-id": "contentId"}
        settings |= {"as-confluent": "true", "headers.enabled": "false"}
        sink = {f"value.converter.apicurio.registry.{key}": value for key, value in settings.items()}
        sink["value.converter"] = "io.apicurio.registry.utils.converter.AvroConverter"
        yield {"companions_format": "avro", "registry_url": url}, sink


def parsed(line):
    """The sink prints Java's spelling of a map or a struct."""

    def field(name, text):
        return re.search(rf"\b{name}=([\w.]+)", text)[1]

    before, companions, after = re.split(r"[][]", line)
    best = [(field("item", each), float(field("count", each))) for each in re.findall("{.*?}", companions)]
    figures = (float(field(name, before + after)) for name in ("count", "baskets"))
    return field("item", before + after), (*figures, best)


def test_a_sink_gets_each_list_and_each_tombstone(real_bootstrap, name, connect, form, tmp_path):
    [properties] = re.findall(r"```properties\n(.*?)```", PAGE.read_text(), re.DOTALL)
    (file := tmp_path / "sink.txt").touch()
    own = {"connector.class": "FileStreamSink", "topics": f"{name}.companions", "file": str(file)}
    settings = {"window": 3, "min_count": None, "companions": 2, "rank_by": "count"} | form[0]

    def lines():
        return file.read_text().splitlines()

    with Deployment(real_bootstrap, name, 1, **settings) as deployment:
        deployment.workers.start()
        for baskets in (EARLY, LATE):
            for basket in baskets:
                deployment.send({"items": basket}, basket)
            deployment.next_snapshot()
        connect.add(name, dict(line.split("=") for line in properties.splitlines()) | own | form[1])
        wait_until(lambda: lines().count("null") == 2 and len(lines()) >= 7, "the sink's file", pause=0.2)
    connect.remove(name)
    lists = dict(parsed(line) for line in lines() if line != "null")
    assert lists == by_count(EARLY, 2) | by_count(LATE, 2)
