"""A throwaway single-node Apache Kafka on loopback, run on the local Java from Maven Central's jars.

`python -m tests.support.kafka [PORT]` runs one in the foreground.
"""

import argparse
import contextlib
import hashlib
import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient, ConfigResource, ConfigSource, NewTopic, ResourceType

POM = Path(__file__).with_name("kafka-pom.xml")
PLUGINS = Path(__file__).with_name("plugins")
CACHE = Path(__file__).parents[2] / ".cache"
MAVEN_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1"
OLDEST_JAVA = 25
START_SECONDS = 120
BROKER_SESSION_SECONDS = 6
_PORTS = range(10_000, 32_000)
_port_turns = itertools.count(os.getpid() * 1361)  # so that processes started together begin far apart

# A broker that lives for minutes never repays the optimising compiler or a parallel collector.
JAVA_OPTIONS = [
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]

# What any test broker needs: one copy of everything, and short waits wherever a test would sit one out.
TEST_PROPERTIES = {
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    "group.consumer.min.heartbeat.interval.ms": 500,
    "group.consumer.heartbeat.interval.ms": 500,
    "group.consumer.min.session.timeout.ms": 1000,
    "group.consumer.session.timeout.ms": 10_000,
    "log.cleaner.backoff.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "num.network.threads": 2,
    "num.io.threads": 4,
    "background.threads": 2,
}


class KafkaUnavailable(Exception):
    """This machine lacks something that running Apache Kafka needs."""


def free_port():
    """From below the range that the system hands out, or a client might take it before the server starts."""
    while True:
        port = _PORTS[next(_port_turns) % len(_PORTS)]
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def require_java():
    version = None
    if shutil.which("java"):
        banner = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
        version = re.search(r'version "(\d+)', banner)
    if not version or int(version[1]) < OLDEST_JAVA:
        raise KafkaUnavailable(f"Apache Kafka needs Java {OLDEST_JAVA} or later on the PATH")


def fetched(product, identity, *arguments):
    """The folder that Maven fills when run with these arguments, once for each `identity`."""
    folder = CACHE / f"{product.lower()}-{hashlib.sha256(identity).hexdigest()[:12]}"
    if folder.exists():
        return folder
    if not shutil.which("mvn"):
        raise KafkaUnavailable(f"fetching {product} needs Maven (mvn) on the PATH")
    print(f"Fetching {product} with Maven (once)...", file=sys.stderr)
    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        filled = Path(scratch, "filled")
        command = ["mvn", "-q", "-B", *arguments, f"-DoutputDirectory={filled}"]
        maven = subprocess.run(command, capture_output=True, text=True)
        if maven.returncode:
            raise KafkaUnavailable(f"Maven could not fetch {product}:\n{maven.stdout}{maven.stderr}")
        with contextlib.suppress(OSError):  # a parallel run got there first
            filled.rename(folder)
    return folder


def kafka_jars():
    return fetched("Kafka", POM.read_bytes(), "-f", POM, f"{MAVEN_PLUGIN}:copy-dependencies")


def java_command(main_class, *arguments, options=(), classes=()):
    """The command that runs one of Kafka's classes, such as org.apache.kafka.tools.TopicCommand."""
    require_java()
    path = os.pathsep.join([f"{kafka_jars()}/*", *map(str, classes)])
    return ["java", *JAVA_OPTIONS, *options, "-cp", path, main_class, *map(str, arguments)]


def compile_plugins(folder):
    if not shutil.which("javac"):
        raise KafkaUnavailable("the broker's plugins need a JDK (javac) on the PATH")
    sources = PLUGINS.glob("*.java")
    subprocess.run(["javac", "-proc:none", "-cp", f"{kafka_jars()}/*", "-d", folder, *sources], check=True)


class LocalKafka:
    """One broker with a data folder of its own. `kill` and `restart` keep the data; `stop` deletes it.

    `listeners` adds to the plain one at `bootstrap`: it maps a name to a security protocol, and
    `address(name)` tells where that listener is. With `plugins`, properties may name our own Java classes.
    """

    def __init__(self, port=None, properties=None, *, listeners=None, java_options=(), plugins=False):
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self._ports = {listener: free_port() for listener in self._protocols}
        if port:
            self._ports["PLAINTEXT"] = port
        self._properties = properties or {}
        self._java_options = java_options
        self._plugins = plugins
        self._folder = None
        self.process = None
        self.bootstrap = self.address("PLAINTEXT")
        self._controller = self.address("CONTROLLER")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def address(self, listener):
        return f"127.0.0.1:{self._ports[listener]}"

    def start(self):
        """Return once the broker answers requests."""
        if taken := [*filter(is_listening, self._ports.values())]:
            raise KafkaUnavailable(f"127.0.0.1:{taken[0]} is already in use")
        try:
            if self._folder is None:
                self._format()
            command = java_command(
                "kafka.Kafka", self._configuration, options=self._java_options, classes=[self._folder]
            )
            with self._log.open("ab") as log:
                self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            self._wait_until_ready()
        except BaseException:
            self.stop()
            raise
        return self

    def second_broker(self):
        """Another broker under this one's controller, not yet started."""
        role = {"process.roles": "broker", "node.id": 2}
        second = LocalKafka(None, self._properties | role, listeners=self._protocols, plugins=self._plugins)
        second._answer_to(self)
        return second

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def restart(self):
        self.kill()
        # A lone Kafka 4.4 broker that aborts a transaction before it has registered again never writes the
        # markers, and the transaction hangs. At Kafka's default interval, its first look comes later.
        with self._configuration.open("a") as properties:
            properties.write("transaction.abort.timed.out.transaction.cleanup.interval.ms=10000\n")
        return self.start()

    def stop(self):
        self.kill()
        if self._folder:
            shutil.rmtree(self._folder)
            self._folder = None

    def log(self):
        return self._log.read_text(errors="replace")

    def _answer_to(self, controller):
        self._controller = controller._controller
        del self._ports["CONTROLLER"]

    @property
    def _configuration(self):
        return self._folder / "server.properties"

    @property
    def _log(self):
        return self._folder / "server.log"

    def _format(self):
        self._folder = Path(tempfile.mkdtemp(prefix="maxset-kafka-"))
        if self._plugins:
            compile_plugins(self._folder)
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self._folder / "data",
            "listeners": ",".join(f"{name}://{self.address(name)}" for name in self._ports),
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "inter.broker.listener.name": "PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{self._controller}",
            # A killed broker cannot register again until its old session ends.
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": BROKER_SESSION_SECONDS * 1000,
            **TEST_PROPERTIES,
            **self._properties,
        }
        self._configuration.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        arguments = ["format", "--cluster-id", "maxsetLocalKafka00000A", "--config", self._configuration]
        tool = subprocess.run(
            java_command("kafka.tools.StorageTool", *arguments, classes=[self._folder]),
            capture_output=True,
            text=True,
        )
        if tool.returncode:
            raise RuntimeError(f"Kafka could not format its storage:\n{tool.stdout}{tool.stderr}")

    def _wait_until_ready(self):
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(KafkaException):
                if self._is_ready():
                    return
            time.sleep(0.1)
        raise RuntimeError(f"Kafka did not start:\n{self.log()[-4000:]}")

    def _is_ready(self):
        return (
            is_listening(self._ports["PLAINTEXT"])
            and AdminClient(quiet(self.bootstrap)).list_topics(timeout=2).brokers
        )


class _Controller(LocalKafka):
    def __init__(self):
        super().__init__(properties={"process.roles": "controller"})
        del self._ports["PLAINTEXT"]

    def _is_ready(self):
        return is_listening(self._ports["CONTROLLER"])


class KafkaUnderController(LocalKafka):
    """A broker whose controller is a process apart and outlives it, as in production. For many restarts.

    A Kafka 4.4 broker that comes back before it is fenced leads its partitions, loses them and leads them
    again. Its group coordinator may then serve a half-loaded state, and spoil the offsets topic for good.
    """

    def __init__(self, properties):
        super().__init__(properties=properties | {"process.roles": "broker", "node.id": 2})
        self._controlling = _Controller()
        self._answer_to(self._controlling)

    def __enter__(self):
        self._controlling.start()
        return self.start()

    def restart(self):
        self.kill()
        time.sleep(BROKER_SESSION_SECONDS + 1)
        return self.start()

    def stop(self):
        super().stop()
        self._controlling.stop()


def quiet(bootstrap):
    return {"bootstrap.servers": bootstrap, "log_level": 0}


def is_embedded(bootstrap):
    """Whether this is librdkafka's own cluster, which only imitates Kafka."""
    return AdminClient(quiet(bootstrap)).list_topics(timeout=30).cluster_id.startswith("mockCluster")


def create_topic(bootstrap, name, partitions, config=None):
    """Return once every partition has a leader. The embedded broker always makes four."""
    if is_embedded(bootstrap):
        Producer(quiet(bootstrap)).list_topics(name, timeout=30)
        return
    admin = AdminClient({**quiet(bootstrap), "allow.auto.create.topics": False})
    topic = NewTopic(name, partitions, config={key: str(value) for key, value in (config or {}).items()})
    admin.create_topics([topic])[name].result(timeout=60)
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        found = admin.list_topics(name, timeout=30).topics[name].partitions.values()
        if sum(partition.leader >= 0 for partition in found) == partitions:
            return
        time.sleep(0.02)
    raise TimeoutError(f"{name} still has a partition without a leader")


def own_config(bootstrap, topic):
    """What is set on the topic itself."""
    admin, resource = AdminClient(quiet(bootstrap)), ConfigResource(ResourceType.TOPIC, topic)
    entries = admin.describe_configs([resource])[resource].result(30).values()
    return {
        each.name: each.value for each in entries if each.source == ConfigSource.DYNAMIC_TOPIC_CONFIG.value
    }


def main():
    parser = argparse.ArgumentParser(description="Run a throwaway Apache Kafka on loopback.")
    parser.add_argument("port", type=int, nargs="?", default=9092)
    # A person's first producer should just work, as it does on a stock broker.
    kafka = LocalKafka(parser.parse_args().port, {"auto.create.topics.enable": "true", "num.partitions": 4})
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with kafka:
            print(f"Apache Kafka is ready at {kafka.bootstrap}. Ctrl-C stops it and deletes its data.")
            sys.stdout.flush()
            kafka.process.wait()
            sys.exit(f"Kafka stopped:\n{kafka.log()[-4000:]}")
    except KafkaUnavailable as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
