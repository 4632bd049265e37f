"""The arguments and the timing that the peers' scripts share."""

import os
import sys
import time

BOOTSTRAP, TOPIC, GROUP = sys.argv[1:4]
_FIRST = int(sys.argv[4])
_LAST = _FIRST + int(sys.argv[5])
_seen = 0
_started = 0.0


def count(_: object, records: int = 1) -> None:
    """Note so many records. After the last, print the CPU time of all threads and exit."""
    global _seen, _started
    _seen += records
    if _seen == _FIRST:
        _started = time.process_time()
    elif _seen == _LAST:
        os.write(1, f"\n{time.process_time() - _started}\n".encode())
        os._exit(0)
