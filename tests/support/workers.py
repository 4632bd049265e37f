"""Workers as real processes, watched from outside through their probes and metrics.

with Workers(bootstrap, name, topic="sales", window=100, every=0.2) as workers:
    worker = workers.start().wait_ready()
    worker.wait_metric("maxset_records_total", 500, outcome="accepted")
    assert worker.stop() == 0
"""

import http.client
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.command import start
from tests.support.kafka import free_port
from tests.support.waiting import wait_until

# Long enough for a first start, which compiles every kernel.
PATIENCE = 240


def flags(settings):
    """Command-line flags from keywords. True and False are switches, a list repeats, None leaves out."""
    for name, value in settings.items():
        name = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{name}" if value else f"--no-{name}"
        elif value is not None:
            yield from (f"--{name}={each}" for each in (value if isinstance(value, list) else [value]))


def _total(scrape, name, **labels):
    wanted = {key: str(value) for key, value in labels.items()}.items()
    lines = [line for line in scrape.splitlines() if line.startswith(name)]
    return sum(
        sample.value
        for family in text_string_to_metric_families("\n".join(lines))
        for sample in family.samples
        if sample.name == name and wanted <= sample.labels.items()
    )


def run_command(arguments, log_path, env=None):
    return start(arguments, log_path, log_path, env)


class Worker:
    """One `maxset run`. `launch` can stand in for `run_command`."""

    def __init__(self, *, launch=None, env=None, **settings):
        self.port = free_port()
        self._log = tempfile.NamedTemporaryFile(prefix="maxset-worker-", suffix=".log")  # noqa: SIM115
        launch = launch or partial(run_command, env=env)
        self.process = launch(["run", *flags({"http_port": self.port, **settings})], Path(self._log.name))

    @property
    def alive(self):
        return self.process.poll() is None

    @property
    def stderr(self):
        return Path(self._log.name).read_text(errors="replace")

    def get(self, path):
        """The status and text of an HTTP GET. The status is None while nothing answers."""
        if not self.alive:
            return None, ""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=5)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except OSError, http.client.HTTPException:
            return None, ""
        finally:
            connection.close()

    def metrics(self):
        """Scrape once, and return a function like `metric` that reads from that scrape."""
        return partial(_total, self.get("/metrics")[1])

    def metric(self, name, **labels):
        """The sum of the samples with this name and these labels, which is 0 if there are none."""
        return self.metrics()(name, **labels)

    def require_alive(self):
        assert self.alive, f"the worker exited with {self.process.poll()}:\n{self.stderr[-4000:]}"

    def wait(self, condition, what, timeout=PATIENCE):
        """As `wait_until`, but fails at once if the worker exits."""
        return wait_until(lambda: self.require_alive() or condition(), what, timeout, pause=0.1)

    def wait_ready(self, timeout=PATIENCE):
        self.wait(lambda: self.get("/readyz")[0] == 200, "/readyz", timeout)
        return self

    def wait_metric(self, name, least, timeout=PATIENCE, **labels):
        self.wait(lambda: self.metric(name, **labels) >= least, f"{name}{labels} to reach {least}", timeout)
        return self

    def wait_exit(self, timeout=PATIENCE):
        """The exit code and the last line of a worker that ends by itself."""
        return self.process.wait(timeout), self.stderr.strip().rpartition("\n")[2]

    def stop(self, timeout=60):
        """Send SIGTERM and return the exit code."""
        self.process.terminate()
        return self.process.wait(timeout)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stall(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        self.kill()
        self._log.close()


class Workers:
    """The workers of one deployment. Leaving the block kills them and prints their logs for pytest."""

    def __init__(self, bootstrap, name, *, show_logs=True, **settings):
        self.settings = {"bootstrap": bootstrap, "name": name, "session_timeout": 6, **settings}
        self.started = []
        self._show_logs = show_logs

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.started:
            worker.process.kill()
        for number, worker in enumerate(self.started):
            if self._show_logs:
                print(f"--- worker {number} ---\n{worker.stderr[-8000:]}", file=sys.stderr)
            worker.close()

    @property
    def running(self):
        return [worker for worker in self.started if worker.alive]

    def start(self, **changes):
        """Start a worker, with any settings changed for it alone, and do not wait for it."""
        self.started.append(Worker(**self.settings | changes))
        return self.started[-1]

    def wait_balanced(self, partitions, timeout=PATIENCE):
        """Wait until the running workers are ready, each owns something, and together they own everything."""
        workers = self.running

        def balanced():
            for worker in workers:
                worker.require_alive()
            owned = [worker.metric("maxset_partitions") for worker in workers]
            ready = all(worker.get("/readyz")[0] == 200 for worker in workers)
            return ready and all(owned) and sum(owned) == partitions

        wait_until(balanced, f"{len(workers)} workers to share {partitions} partitions", timeout, pause=0.2)
