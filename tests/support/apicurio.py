"""A throwaway Apicurio Registry on loopback, from Maven Central. It serves Confluent's API."""

import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.kafka import (
    JAVA_OPTIONS,
    MAVEN_PLUGIN,
    START_SECONDS,
    fetched,
    free_port,
    is_listening,
    require_java,
)
from tests.support.workers import wait_until

# The last release whose server is on Maven Central.
ARTIFACT = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"


def apicurio_archive():
    (archive,) = fetched(
        "Apicurio", ARTIFACT.encode(), f"{MAVEN_PLUGIN}:copy", f"-Dartifact={ARTIFACT}"
    ).iterdir()
    return archive


@contextlib.contextmanager
def apicurio():
    """The URL to give as --registry-url."""
    require_java()
    archive = apicurio_archive()
    port = free_port()
    settings = ["http.host=127.0.0.1", f"http.port={port}", "oidc.enabled=false"]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        shutil.unpack_archive(archive, folder)
        (jar,) = Path(folder).glob("*-runner.jar")
        command = ["java", *JAVA_OPTIONS, *(f"-Dquarkus.{each}" for each in settings), "-jar", jar]
        with subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        ) as server:
            try:
                wait_until(lambda: server.poll() is not None or is_listening(port), "Apicurio", START_SECONDS)
                assert server.poll() is None, Path(log.name).read_text()[-4000:]
                yield f"http://127.0.0.1:{port}/apis/ccompat/v6"
            finally:
                server.kill()
