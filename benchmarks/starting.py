"""How long a process takes to start, with and without compiled kernels."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.measure import Measure


def run() -> Iterator[Measure]:
    first_mine = "import maxset; w = maxset.Window(); w.add(['tea']); w.mine(min_count=1)"
    steps = {
        "First start: import, compile and mine": first_mine,
        "First start: compile the other kernels": "import maxset; maxset.warm_up()",
        "Later starts: import and mine": first_mine,
        "Later starts: load every kernel": "import maxset; maxset.warm_up()",
    }
    with tempfile.TemporaryDirectory() as cache:
        for name, code in steps.items():
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
            )
            yield Measure(name, time.perf_counter() - start, "s", detail="by the clock")
