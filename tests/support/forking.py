"""Runs the real command line in a fork of a process that has done the seconds of importing and loading."""

import contextlib
import functools
import multiprocessing
import os
import signal
import sys
import threading

from tests.support.waiting import wait_until

_forks = multiprocessing.get_context("forkserver")
_polling = threading.Lock()  # of two threads that poll a process at once, one gets a false exit code


def _run(arguments, variables, outputs, prepare):
    from tests.support.preloaded import cli

    for path, stream in zip(outputs, (sys.stdout, sys.stderr), strict=True):
        with path.open("ab") as output:
            os.dup2(output.fileno(), stream.fileno())
    os.environ.clear()
    os.environ.update(variables)
    if prepare:
        prepare()
    sys.argv[1:] = arguments
    cli.main()


class Forked:
    """A command's process, with the methods of `Popen` that tests use. It calls `prepare` first."""

    def __init__(self, arguments, variables, stdout_path, stderr_path, prepare=None):
        _forks.set_forkserver_preload(["tests.support.preloaded"])  # not on import, for the benchmarks' sake
        given = (arguments, variables, (stdout_path, stderr_path), prepare)
        self._process = _forks.Process(target=_run, args=given, daemon=True)
        with _polling:  # starting one polls all the others
            self._process.start()
        self.pid = self._process.pid
        self.terminate = functools.partial(self.send_signal, signal.SIGTERM)
        self.kill = functools.partial(self.send_signal, signal.SIGKILL)

    def poll(self):
        with _polling:
            return self._process.exitcode

    def wait(self, timeout=60):
        wait_until(lambda: self.poll() is not None, "a command to exit", timeout, pause=0.02)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):  # it has just ended
                os.kill(self.pid, number)
