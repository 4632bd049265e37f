"""How a parallel run shares out the tests: by file, the longest first, so that none is left running alone."""

from xdist.scheduler import LoadFileScheduling

# These share a secured broker, which each process would otherwise start for itself.
TOGETHER = "tests/security/"

# Those that mostly wait alternate with those that mostly compute.
LONGEST = (
    TOGETHER,
    "tests/worker/test_analyses.py",
    "tests/pipeline/test_rollouts.py",
    "tests/history/test_revised_files.py",
    "tests/cdc/test_debezium.py",
    "tests/engine/test_budget.py",
    "tests/worker/test_recovery.py",
    "tests/pipeline/test_histories.py",
    "tests/worker/test_rekeying.py",
    "tests/worker/test_bounds.py",
    "tests/faults/",
    "tests/history/test_replay.py",
    "tests/records/test_through_kafka.py",
    "tests/worker/",
    "tests/page/",
    "tests/client/",
)


def turn(item):
    return next((rank for rank, start in enumerate(LONGEST) if item.nodeid.startswith(start)), len(LONGEST))


class ByFile(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return TOGETHER if nodeid.startswith(TOGETHER) else super()._split_scope(nodeid)
