"""A throwaway Kafka Connect on loopback, which runs any connector whose jars it is given."""

import contextlib
import http.client
import json
import subprocess
import tempfile
from pathlib import Path

from tests.support.kafka import MAVEN_PLUGIN, START_SECONDS, fetched, free_port, java_command
from tests.support.workers import wait_until

JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


def converters(name, settings):
    """A connector's settings for writing its keys and values alike."""
    named = {"converter": name} | {f"converter.{key}": value for key, value in settings.items()}
    return {f"{part}.{key}": value for part in ("key", "value") for key, value in named.items()}


def avro_converters(registry_url):
    """They write Confluent's framing, and register schemas with the Apicurio at this URL."""
    settings = {
        "url": registry_url.replace("ccompat/v6", "registry/v2"),
        "auto-register": "true",
        "as-confluent": "true",
        "use-id": "contentId",
        "headers.enabled": "false",
    }
    name = "io.apicurio.registry.utils.converter.AvroConverter"
    return converters(name, {f"apicurio.registry.{key}": value for key, value in settings.items()})


def connector_jars(pom):
    unwanted = ["-DexcludeGroupIds=org.slf4j", "-DexcludeArtifactIds=connect-api,connect-json"]
    copying = [f"{MAVEN_PLUGIN}:copy-dependencies", *unwanted]
    return fetched("Connectors", pom.read_bytes(), "-f", pom, *copying)


@contextlib.contextmanager
def kafka_connect(bootstrap, pom):
    """One standalone process, with the jars that a Maven project names. Its default is JSON with schemas."""
    jars = connector_jars(pom)
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="maxset-connect-") as folder:
        properties = {
            "bootstrap.servers": bootstrap,
            "listeners": f"http://127.0.0.1:{port}",
            "offset.storage.file.filename": Path(folder, "offsets"),
            "offset.flush.interval.ms": 100,
            "plugin.discovery": "service_load",  # the default searches every class of every jar
            **converters(JSON_CONVERTER, {}),
        }
        configuration, log = Path(folder, "connect.properties"), Path(folder, "log")
        configuration.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        command = java_command(
            "org.apache.kafka.connect.cli.ConnectStandalone", configuration, classes=[f"{jars}/*"]
        )
        with (
            log.open("w") as output,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as process,
        ):
            try:
                yield Connect(process, port, log).wait_ready()
            finally:
                process.kill()


class Connect:
    """The REST API of a running Kafka Connect."""

    def __init__(self, process, port, log):
        self._process, self._port, self._log = process, port, log

    def wait_ready(self):
        def is_ready():
            assert self._process.poll() is None, self._log.read_text()[-4000:]
            with contextlib.suppress(OSError):
                return self._request("GET", "/health")[0] == 200
            return False

        wait_until(is_ready, "Kafka Connect", START_SECONDS, pause=0.2)
        return self

    def add(self, name, config):
        self._call("POST", "/connectors", {"name": name, "config": config})

    def remove(self, name):
        self._call("DELETE", f"/connectors/{name}")

    def offsets(self, name):
        """How far a source has got with what Kafka has acknowledged. Fails if the connector has."""
        status = self._call("GET", f"/connectors/{name}/status")
        for part in (status["connector"], *status["tasks"]):
            assert part["state"] != "FAILED", part["trace"]
        return [each["offset"] for each in self._call("GET", f"/connectors/{name}/offsets")["offsets"]]

    def _call(self, method, path, body=None):
        status, answer = self._request(method, path, body)
        assert status < 300, answer + self._log.read_text()[-4000:]
        return json.loads(answer or "null")

    def _request(self, method, path, body=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=90)) as server:
            server.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
            response = server.getresponse()
            return response.status, response.read().decode()
