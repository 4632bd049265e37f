"""Inject faults into real workers on a private Apache Kafka, and judge everything that they published."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.faults import campaign
from tests.faults.faults import FAULTS
from tests.faults.judge import judge
from tests.faults.modes import MODES
from tests.support.kafka import CACHE

SHOWN_PROBLEMS = 10


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="how many in all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--protocols", nargs="+", choices=campaign.PROTOCOLS, default=campaign.PROTOCOLS)
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=list(FAULTS), help="kinds of fault")
    parser.add_argument("--side-by-side", type=int, default=5, help="deployments that run at once")
    options = parser.parse_args()

    deployments = [(MODES[name], protocol) for name in options.modes for protocol in options.protocols]
    plans = campaign.deal(options.faults, deployments, options.seed, options.only)
    CACHE.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="soak-", dir=CACHE))
    print(f"Histories and the workers' logs go to {folder}", flush=True)
    faults = problems = 0
    with campaign.private_kafka() as kafka:
        for history in campaign.run(kafka, folder, plans, options.seed, options.side_by_side):
            faults += len(history.faults)
            problems += report(history)
    print(f"{faults} faults, {problems} problems")
    return 1 if problems else 0


def report(history):
    problems = judge(history)
    sizes = ("faults", "records", "snapshots", "requests", "rejected", "changes")
    counts = ", ".join(f"{len(getattr(history, name))} {name}" for name in sizes)
    print(f"{history.mode.name}, {history.protocol} protocol: {counts}, {len(problems)} problems")
    for problem in problems[:SHOWN_PROBLEMS]:
        print(f"  {problem}")
    sys.stdout.flush()
    return len(problems)


if __name__ == "__main__":
    sys.exit(main())
