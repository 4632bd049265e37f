"""Fixtures for every test: a broker, a deployment name, and a kernel cache."""

import contextlib
import os
import signal
import uuid
from pathlib import Path

import pytest

import maxset
from tests.support import scheduling
from tests.support.kafka import CACHE, TEST_PROPERTIES, KafkaUnavailable, LocalKafka
from tests.support.needs import missing

# Set before anything imports Numba, and in the environment so that workers started by tests share it.
os.environ["NUMBA_CACHE_DIR"] = str(CACHE / "numba")
# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    """Or compiling would use up an answer's timeout, and workers that start together would each do it."""
    maxset.warm_up()


def pytest_xdist_setupnodes():
    """Compile once, before there are several processes that would each do it."""
    maxset.warm_up()


def pytest_xdist_make_scheduler(config, log):
    return scheduling.ByFile(config, log) if config.getoption("dist") == "loadfile" else None


def docker_runs():
    if "DOCKER_HOST" not in os.environ and not Path("/var/run/docker.sock").exists():
        return False
    import docker

    try:
        return docker.from_env().ping()
    except docker.errors.DockerException, OSError:
        return False


def start_real_kafka(cleanup):
    if named := os.environ.get("MAXSET_TEST_BOOTSTRAP"):
        return named
    if not docker_runs():
        return cleanup.enter_context(LocalKafka()).bootstrap
    from testcontainers.community.kafka import KafkaContainer

    container = KafkaContainer("confluentinc/cp-kafka:8.4.1").with_kraft()
    for key, value in TEST_PROPERTIES.items():
        container.with_env(f"KAFKA_{key.upper().replace('.', '_')}", str(value))
    return cleanup.enter_context(container).get_bootstrap_server()


@pytest.fixture(scope="session")
def real_kafka_or_reason():
    with contextlib.ExitStack() as cleanup:
        try:
            found = start_real_kafka(cleanup)
        except KafkaUnavailable as reason:
            found = reason
        yield found


@pytest.fixture(scope="session")
def real_bootstrap(real_kafka_or_reason):
    """Apache Kafka itself, for tests of transactions, compaction, time look-ups and administration."""
    if isinstance(real_kafka_or_reason, KafkaUnavailable):
        missing(f"no real Kafka: {real_kafka_or_reason}")
    return real_kafka_or_reason


@pytest.fixture(scope="session")
def bootstrap(request, real_kafka_or_reason):
    """Apache Kafka where there is one, or else librdkafka's embedded cluster."""
    if not isinstance(real_kafka_or_reason, KafkaUnavailable) or os.environ.get("CI"):
        yield request.getfixturevalue("real_bootstrap")
        return
    from maxset_consumer.demo.show import embedded_cluster  # not before the kernel cache is chosen

    with embedded_cluster() as connection:
        yield connection.settings.bootstrap


@pytest.fixture
def name():
    """A deployment name, and so a prefix for topics, that no other test has."""
    return f"test-{uuid.uuid4().hex[:10]}"


def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=scheduling.turn)
    for item in items:
        if "real_kafka_or_reason" in item.fixturenames:
            item.add_marker("server")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    from tests.support import command  # not before the kernel cache is chosen

    command.may_fork = not item.get_closest_marker("fresh_processes")
    return (yield from skipping_without_kafka())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from skipping_without_kafka())


def skipping_without_kafka():
    """Tests that start a server of their own skip, or fail in CI, as those on the common one do."""
    try:
        return (yield)
    except KafkaUnavailable as reason:
        missing(f"no local server: {reason}")
