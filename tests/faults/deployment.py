"""One deployment under test: its input, its workers, and the record of all that it publishes."""

import contextlib
import json
import time
import uuid
from functools import partial
from random import Random

import msgspec

from maxset_topics.messages import Change, Failure, Rejected, Request
from tests.faults.history import History, parse, subject
from tests.faults.judge import TIMER_QUESTION
from tests.faults.launcher import launch
from tests.faults.modes import PARTITIONS
from tests.faults.traffic import Traffic, now_ms
from tests.support.kafka import create_topic
from tests.support.subscriber import Subscriber, committed_offsets, reaches, read_topic
from tests.support.workers import PATIENCE, Workers

SESSION_SECONDS = 6
SETTINGS = {
    **TIMER_QUESTION,
    "start": "beginning",
    "keep_previous": 20,  # so that some rollbacks find their store, and some do not
    "every": 1,
    "changes": True,
    "change_margin": 0,
    "threads": 1,
    "kafka": "fetch.wait.max.ms=400",  # idle fetches would be most of the broker's work
    "max_message_bytes": 8000,  # so that large replies go in parts
    "session_timeout": SESSION_SECONDS,
    "connect_timeout": 120,  # a worker may start while the broker restarts
}


class Deployment(contextlib.ExitStack):
    """`folder` takes the traps, and at the end each worker's log. Setting `abandoned` ends any wait."""

    def __init__(self, kafka, folder, plan, seed, abandoned):
        super().__init__()
        self.kafka, self.folder, self.mode, self.protocol = kafka, folder, plan.mode, plan.protocol
        self.random = Random(f"{seed} {self.mode.name} {self.protocol}")
        self.name = f"{self.mode.name}-{self.protocol}-{uuid.uuid4().hex[:6]}"
        self.faults, self.incidents, self.requests, self.final = [], [], [], []
        self.neighbour = None  # the mode of the analysis beside the main one
        self.live = []  # the workers that are meant to be running
        self._launch = partial(launch, folder, plan.bug)
        self._abandoned = abandoned
        self._starting = {}  # worker that has had no partition yet: the broker's process when it started

    def __enter__(self):
        bootstrap = self.kafka.bootstrap
        create_topic(bootstrap, self.name, PARTITIONS)
        settings = {**SETTINGS, "topic": self.name, "group_protocol": self.protocol}
        settings["config"] = self.config(self.mode)
        self.workers = self.enter_context(
            Workers(bootstrap, self.name, show_logs=False, launch=self._launch, **settings)
        )
        self.callback(self._save_logs)
        self.subscriber = self.enter_context(Subscriber(bootstrap, self.name, roles=["results"]))
        self.traffic = Traffic(bootstrap, self.name, Random(self.random.random()))
        self.traffic.start()
        self.callback(self.traffic.stop)
        return self

    def wait(self, condition, what):
        """Wait, replacing any worker that dies by itself and noting that it did."""

        def tended():
            if self._abandoned.is_set():
                raise KeyboardInterrupt
            for worker in [worker for worker in self.live if not worker.alive]:
                self._replace(worker)
            return condition()

        return self.subscriber.wait(tended, what, PATIENCE, pause=0.25)

    def config(self, main, side=None):
        """A file with the analysis that is judged in full, and perhaps another beside it."""
        path = self.folder / f"{self.name}-{uuid.uuid4().hex[:6]}.toml"
        tables = {"main": main.settings} | ({"side": side.settings} if side else {})
        lines = (
            f"analysis.{name}.{key} = {json.dumps(value)}"
            for name, own in tables.items()
            for key, value in own.items()
        )
        path.write_text("\n".join(lines))
        return path

    def grow(self, count):
        """Have at least this many workers, each with a share of the partitions."""
        while len(self.live) < count:
            self._start_worker()
        self.wait(
            lambda: all(worker.metric("maxset_partitions") for worker in self.live),
            f"{count} workers to share the partitions",
        )
        self._starting.clear()

    def take_victim(self):
        """A worker that is no longer expected to stay alive."""
        return self.live.pop(self.random.randrange(len(self.live)))

    def terminate(self, worker):
        if code := worker.stop(PATIENCE):
            self.incidents.append(f"a worker answered SIGTERM with exit code {code}: {worker.wait_exit()[1]}")

    def request(self, **fields):
        kind = self.random.choice(["maximal", "closed", "frequent", "minimal_infrequent"])
        scope = self.random.choice(sorted({scope for scope, _, _ in self.mode.subjects}))
        fields = {
            "kind": kind,
            "min_count": self.random.randint(1, 9),
            "scope": scope,
            "analysis": "main",
            **fields,
        }
        request_id = self.subscriber.request(**fields)
        self.requests.append(Request(request_id=request_id, **fields))
        return request_id

    def recover(self):
        """Wait until every window has been published with input that was sent after this call."""
        self.grow(1)
        ends, seen = self.traffic.mark(), len(self.subscriber.snapshots)
        self.wait(lambda: self._published(seen, ends) >= self.mode.subjects, "every window to be published")

    def finish(self):
        """End the input, let the windows settle, and stop the workers."""
        self.traffic.stop()
        ends, ended_ms = self.traffic.mark(), now_ms()
        default_scope = "group" if self.mode.grouped else "topic"

        def settled():
            request_id = self.request(kind="closed", min_count=1, scope=default_scope)
            self.wait(lambda: request_id in self.subscriber.answers, "the last reply")
            reply = self.subscriber.answers[request_id]
            if isinstance(reply, Failure):
                return False
            self.final = reply
            return all(reaches(each, ends) and self._has_aged(each, ended_ms) for each in reply)

        self.wait(settled, "the windows to reach the end of the input")
        self.wait(lambda: all(r.request_id in self.subscriber.answers for r in self.requests), "every reply")
        self._await_tick()
        self._await_tick()  # the first may have begun before the end
        while self.live:
            self.terminate(self.live.pop())

    def history(self):
        bootstrap = self.kafka.bootstrap
        self.traffic.stop()
        for worker in self.workers.running:
            worker.kill()
        rejected, changes = self._read("rejected", Rejected), self._read("changes", Change)
        self.subscriber.drain()
        messages = read_topic(bootstrap, self.name)
        return History(
            mode=self.mode,
            protocol=self.protocol,
            faults=self.faults,
            incidents=self.incidents,
            records=[parse(message, self.traffic.visible_ms) for message in messages],
            committed=committed_offsets(bootstrap, self.name, self.name),
            requests=self.requests,
            answered=set(self.subscriber.answers),
            final=self.final,
            snapshots=[each for each in self.subscriber.snapshots if each.analysis == "main"],
            beside=[each for each in self.subscriber.snapshots if each.analysis != "main"],
            rejected=rejected,
            changes=[each for each in changes if each.analysis == "main"],
        )

    def _start_worker(self):
        broker = self.kafka.process
        self.live.append(self.workers.start())
        self._starting[self.live[-1]] = broker

    def _replace(self, worker):
        code, last_line = worker.wait_exit()
        # A worker whose broker dies while it is starting is meant to give up and say why.
        lost_broker = worker in self._starting and self._starting[worker] is not self.kafka.process
        if not (lost_broker and last_line.startswith("maxset: ")):
            self.incidents.append(f"a worker exited with {code} after {self.faults[-1:]}: {last_line}")
        assert len(self.incidents) < 5, "the workers keep exiting"
        self.live.remove(worker)
        self._start_worker()

    def _published(self, since, ends):
        return {
            subject(snapshot)
            for snapshot in self.subscriber.snapshots[since:]
            if (snapshot.request_id, snapshot.analysis) == (None, "main")
            and reaches(snapshot, {p: end for p, end in ends.items() if snapshot.partition in (p, None)})
        }

    def _has_aged(self, snapshot, ended_ms):
        """Whether the last basket has closed and, in a time window, expired."""
        if self.mode.duration_ms:
            return snapshot.time_bounds.after_ms >= ended_ms
        return not self.mode.assembled or (snapshot.closed_before_ms or 0) > ended_ms

    def _await_tick(self):
        """Wait until each worker has ended a round of the timer after this call."""
        since = time.monotonic()

        def has_ticked(worker):
            return time.monotonic() - since > worker.metric("maxset_snapshot_age_seconds", analysis="main")

        self.wait(lambda: all(map(has_ticked, self.live)), "the timer")

    def _read(self, role, kind):
        messages = read_topic(self.kafka.bootstrap, f"{self.name}.{role}")
        return [msgspec.json.decode(message.value(), type=kind) for message in messages]

    def _save_logs(self):
        for number, worker in enumerate(self.workers.started):
            (self.folder / f"{self.name}-worker-{number}.log").write_text(worker.stderr)
