"""Runs the real command line, with a trap at each step of the commit and, if asked, a planted bug.

Importing and loading kernels takes a worker seconds, so workers are forked from a process that has done both.
"""

import dataclasses
import functools
import multiprocessing
import os
import signal
import sys
import threading

from tests.support.workers import wait_until

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.faults.preloaded"])
_polling = threading.Lock()  # of two threads that poll a process at once, one gets a false exit code

STEPS = ("_begin", "_write", "_send_offsets", "_finish")
MOMENTS = ("before_begin", *(f"after{step}" for step in STEPS))


def set_trap(folder, process_id, moment, signal_number):
    """Return a file that exists until the trap has sprung."""
    draft = folder / f"{process_id}-draft"
    draft.write_text(str(int(signal_number)))
    return draft.rename(folder / f"{process_id}-{moment}")


def spring(folder, moment):
    trap = folder / f"{os.getpid()}-{moment}"
    if trap.exists():
        signal_number = int(trap.read_text())
        trap.unlink()
        os.kill(os.getpid(), signal_number)


def with_traps(step, folder):
    @functools.wraps(step)
    def trapped(*arguments, **options):
        spring(folder, f"before{step.__name__}")
        result = step(*arguments, **options)
        spring(folder, f"after{step.__name__}")
        return result

    return trapped


def with_bug(extract, bug):
    """Lose or double one basket, the first one decoded."""
    planted = False

    def faulty(*arguments, **options):
        nonlocal planted
        found = extract(*arguments, **options)
        if planted or not len(found.baskets):
            return found
        planted = True
        rows = list(range(len(found.baskets)))
        kept = rows[1:] if bug == "lose" else [0, *rows]
        return dataclasses.replace(found, baskets=found.baskets.take(kept), origins=found.origins[kept])

    return faulty


def run_worker(trap_folder, bug, arguments, log_path):
    from tests.faults.preloaded import Extractor, Transactions, cli

    with log_path.open("ab") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    for name in [name for name in os.environ if name.startswith("MAXSET_")]:
        del os.environ[name]
    for name in STEPS:
        setattr(Transactions, name, with_traps(getattr(Transactions, name), trap_folder))
    if bug:
        Extractor.extract = with_bug(Extractor.extract, bug)
    sys.argv[1:] = arguments
    cli.main()


class Forked:
    """A worker's process, with the methods of `Popen` that `Worker` uses."""

    def __init__(self, *arguments):
        self._process = _forks.Process(target=run_worker, args=arguments, daemon=True)
        with _polling:  # starting one polls all the others
            self._process.start()
        self.pid = self._process.pid
        self.terminate = functools.partial(self.send_signal, signal.SIGTERM)
        self.kill = functools.partial(self.send_signal, signal.SIGKILL)

    def poll(self):
        with _polling:
            return self._process.exitcode

    def wait(self, timeout=60):
        wait_until(lambda: self.poll() is not None, "a worker to exit", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)
