"""Runs the `maxset` command as a child that ends with its parent, even one that was killed."""

import os
import runpy
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence

from maxset.errors import MaxsetError


class ChildFailed(MaxsetError):
    """The child ended before it was asked to."""


class Child:
    """`maxset ARGUMENTS`, untouched by the user's `MAXSET_*` variables."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the child
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *arguments],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            env={name: value for name, value in os.environ.items() if not name.upper().startswith("MAXSET_")},
            start_new_session=True,  # Ctrl-C is for the parent, which then ends the child
        )

    def check(self) -> None:
        if (status := self._process.poll()) is not None:
            self._log.seek(0)
            last = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise ChildFailed(f"the worker ended with status {status}: {last}")

    def close(self) -> None:
        """Its broker is about to vanish, so it has nothing worth saving."""
        with self._log, self._process:
            self._process.kill()


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    runpy.run_module("maxset_consumer", run_name="__main__")
