"""What a container would run, run without the container."""

import contextlib
import json
import os
import random
import re
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

from tests.deploy.rendering import DEPLOY, overlay_with
from tests.support.kafka import create_topic
from tests.support.subscriber import Sender, Subscriber, committed_offsets, itemsets
from tests.support.workers import PATIENCE, wait_until

ENTRY_POINT = json.loads(re.search(r"^ENTRYPOINT (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[1])

ONE_KERNEL = """
import numba
from maxset.native.jit import kernel

@kernel
def double(number):
    return 2 * number

double(1)
print("loaded" if double.stats.cache_hits else "compiled", numba.config.CPU_NAME)
"""


def pod_address():
    """The manifest fixes the port. On Linux, all of 127/8 is loopback, so parallel runs need not clash."""
    return (
        f"127.0.{random.randrange(1, 255)}.{random.randrange(1, 255)}"
        if sys.platform == "linux"
        else "127.0.0.1"
    )


def fetch(url):
    """The body of a successful reply, or None."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError), direct.open(url, timeout=5) as reply:
        return reply.read().decode()


def test_the_manifests_worker_passes_its_probes_and_stops_in_time(real_bootstrap, name, tmp_path):
    create_topic(real_bootstrap, name, 2)
    manifests = overlay_with(
        tmp_path / "overlay", ["pod-monitor"], bootstrap=real_bootstrap, topic=name, name=name
    )
    address = pod_address()
    image = {"PATH": str(Path(sys.executable).parent), "NUMBA_CACHE_DIR": os.environ["NUMBA_CACHE_DIR"]}
    # The wrapper is left to the next test: it names another CPU, so every kernel would compile again.
    _, *program = ENTRY_POINT
    worker = subprocess.Popen(
        [*program, *manifests.container["args"]], env=image | manifests.environment(address), cwd=tmp_path
    )

    def get(request):
        assert worker.poll() is None, "the worker exited"
        return fetch(f"http://{address}:{manifests.port(request['port'])}{request['path']}")

    try:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            request = manifests.container[probe]["httpGet"]
            wait_until(lambda: get(request) is not None, probe, PATIENCE)  # noqa: B023
        ends = Sender(real_bootstrap, name).send_all([["tea", "milk"]] * 10, partitions=2)
        (endpoint,) = manifests.one("PodMonitor")["spec"]["podMetricsEndpoints"]
        wait_until(lambda: 'maxset_records_total{outcome="accepted"} 10.0' in get(endpoint), "the records")
        assert "process_resident_memory_bytes" in get(endpoint) or sys.platform != "linux"
        with Subscriber(real_bootstrap, name) as subscriber:
            subscriber.wait(lambda: [s.baskets for s in subscriber.ask()] == [10], "a snapshot of them all")
            assert itemsets(subscriber.ask()[0]) == {frozenset(["tea", "milk"]): 10}

        worker.terminate()
        assert worker.wait(manifests.pod["spec"]["terminationGracePeriodSeconds"]) == 0
        assert committed_offsets(real_bootstrap, name, name) == ends
    finally:
        worker.kill()
        worker.wait()


def test_the_entry_point_brings_the_kernels_compiled_ahead_and_allows_others(tmp_path):
    for folder in ("bin", "kernels"):
        (tmp_path / folder).mkdir()
    wrapper = shutil.copy(DEPLOY / ENTRY_POINT[0], tmp_path / "bin")
    (tmp_path / "one_kernel.py").write_text(ONE_KERNEL)

    def run(cache, **variables):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache), **variables}
        return subprocess.check_output(
            [wrapper, sys.executable, tmp_path / "one_kernel.py"], env=env, text=True
        )

    cpus = subprocess.check_output([wrapper, "--cpus"], text=True).split()
    for cpu in reversed(cpus):  # as if each builder were better than the last
        assert run(f"building-{cpu}", NUMBA_CPU_NAME=cpu) == f"compiled {cpu}\n"
        shutil.copytree(tmp_path / f"building-{cpu}", tmp_path / "kernels" / cpu)
        assert run(f"running-{cpu}") == f"loaded {cpu}\n"
    other = "x86-64" if os.uname().machine == "x86_64" else "cortex-a53"
    assert run("other", NUMBA_CPU_NAME=other) == f"compiled {other}\n"
    assert ("x86-64-v3" in cpus) == (" avx2 " in Path("/proc/cpuinfo").read_text())
