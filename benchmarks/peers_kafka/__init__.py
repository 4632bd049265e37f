"""Other Python stream processors, each in an environment of its own because their dependencies clash."""

import hashlib
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

from tests.support.kafka import CACHE

# The Python and packages of each peer that cannot use ours.
# Quix Streams needs rocksdict, which has no build for 3.15.
REQUIREMENTS = {
    "quix_parse": ("python3.14", ["quixstreams==3.28.2"]),
}


def rate(peer: str, bootstrap: str, topic: str, warm_up: int, records: int) -> float:
    """Records per CPU-second over `records` records, after `warm_up` that are not timed."""
    arguments = [bootstrap, topic, uuid.uuid4().hex, str(warm_up), str(records)]
    script = Path(__file__).with_name(f"{peer}.py")
    python = _environment(peer) if peer in REQUIREMENTS else Path(sys.executable)
    done = subprocess.run(
        [python, script, *arguments], cwd=python.parents[1], capture_output=True, text=True, timeout=600
    )
    if done.returncode:
        raise RuntimeError(f"{peer} failed:\n{done.stderr[-2000:]}")
    return records / float(done.stdout.split()[-1])


def _environment(peer: str) -> Path:
    interpreter, wanted = REQUIREMENTS[peer]
    folder = CACHE / "peers" / f"{peer}-{hashlib.sha256(str(REQUIREMENTS[peer]).encode()).hexdigest()[:8]}"
    python, finished = folder / "bin" / "python", folder / "installed"
    if not finished.exists():
        if not shutil.which(interpreter):
            raise RuntimeError(f"{peer} needs {interpreter} on the PATH")
        print(f"Installing {' '.join(wanted)} (once)...", file=sys.stderr)
        subprocess.run([interpreter, "-m", "venv", "--clear", folder], check=True)
        pip = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, *wanted], check=True)
        finished.touch()
    return python
