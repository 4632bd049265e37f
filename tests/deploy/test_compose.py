"""The Compose file is valid, keeps to loopback, and gives each maxset command settings that it accepts."""

import json
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from maxset_consumer.settings import load
from tests.deploy.rendering import DEPLOY, output_of
from tests.support.command import flags_by_command, settings_class


@pytest.fixture(scope="module")
def services():
    text = output_of("docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--format", "json")
    return json.loads(text)["services"]


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port.get("host_ip") for port in ports} == {"127.0.0.1"}


def test_the_files_it_names_exist(services):
    build = services["worker"]["build"]
    paths = [Path(volume["source"]) for service in services.values() for volume in service.get("volumes", [])]
    assert [
        path for path in [*paths, Path(build["context"], build["dockerfile"])] if not path.is_file()
    ] == []


@pytest.mark.parametrize("service", ["worker", "producer", "page"])
def test_maxset_accepts_the_command_and_its_variables(services, service):
    command, *arguments = services[service]["command"]
    assert services[service]["image"] == f"maxset:{version('maxset')}"
    assert {word for word in arguments if word.startswith("--")} <= flags_by_command()[command]

    given = {
        key.removeprefix("MAXSET_").lower(): value for key, value in services[service]["environment"].items()
    }
    assert given.keys() <= settings_class(command).model_fields.keys()
    bootstrap = load(settings_class(command), given).bootstrap
    assert f"INTERNAL://{bootstrap}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(
        ","
    )


def test_the_input_topic_is_created_for_two_workers(services):
    command = services["input-topic"]["command"]
    assert command[command.index("--topic") + 1] == services["worker"]["environment"]["MAXSET_TOPIC"]
    assert int(command[command.index("--partitions") + 1]) >= services["worker"]["deploy"]["replicas"] == 2


def test_prometheus_scrapes_the_workers_port(services):
    (job,) = yaml.safe_load((DEPLOY / "monitoring" / "prometheus.yaml").read_text())["scrape_configs"]
    (lookup,) = job["dns_sd_configs"]
    (service,) = lookup["names"]
    assert str(lookup["port"]) == services[service]["environment"]["MAXSET_HTTP_PORT"]
