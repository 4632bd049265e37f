"""Run benchmark suites, print each figure beside its target, and save the figures and a chart."""

import argparse
import importlib
import json
import os
import platform
import sys
import traceback
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from benchmarks import chart, datasets
from benchmarks.measure import Measure

SUITES = (
    "starting",
    "mining",
    "sliding",
    "memory",
    "answers",
    "companions",
    "explaining",
    "decoding",
    "frames",
    "files",
    "features",
    "worker",
    "shapes",
    "windows",
)
ONLY_IF_NAMED = ("ceiling",)
VERDICTS = {True: Text("yes", "green"), False: Text("NO", "red"), None: Text("")}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    known = (*SUITES, *ONLY_IF_NAMED)
    choice = f"any of {', '.join(known)}; default all but {', '.join(ONLY_IF_NAMED)}"
    parser.add_argument("suites", nargs="*", metavar="suite", help=choice)
    parser.add_argument("--out", type=Path, default=Path(".cache/benchmarks"), help="folder for the results")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(known):
        parser.error(f"no suite is named {min(unknown)}; there are {', '.join(known)}")
    if datasets.folder() is None:
        print("MAXSET_DATA is not set: generated baskets stand in for the public data sets.")

    arguments.out.mkdir(parents=True, exist_ok=True)
    results: dict[str, list[Measure]] = {}
    failed = []
    for suite in arguments.suites or SUITES:
        measures = results[suite] = []
        try:
            for measure in importlib.import_module(f"benchmarks.{suite}").run():
                print(f"{suite}: {measure.name}: {_figure(measure.value)} {measure.unit}", file=sys.stderr)
                measures.append(measure)
        except Exception:  # the other suites' figures are still wanted
            traceback.print_exc()
            failed.append(suite)
        _save(measures, arguments.out / f"{suite}.json")

    console = Console(width=None if sys.stdout.isatty() else 200, markup=False)
    for suite, measures in results.items():
        console.print(_table(suite, measures))
    everything = [measure for measures in results.values() for measure in measures]
    chart.draw(everything, arguments.out / "speed.svg")
    verdicts = [measure.met for measure in everything if measure.met is not None]
    print(f"{sum(verdicts)} of {len(verdicts)} targets met. Figures and chart: {arguments.out}")
    if failed:
        print(f"Stopped by an error: {', '.join(failed)}")
    return 1 if failed else 0


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _table(suite: str, measures: list[Measure]) -> Table:
    table = Table("Measure", "Value", "Target", "Met", "Detail", title=suite)
    for measure in measures:
        bound = "<=" if measure.lower_is_better else ">="
        target = "" if measure.target is None else f"{bound} {_figure(measure.target)}"
        value = f"{_figure(measure.value)} {measure.unit}"
        table.add_row(measure.name, value, target, VERDICTS[measure.met], measure.detail)
    return table


def _save(measures: list[Measure], path: Path) -> None:
    report = {
        "machine": f"{platform.platform()}, {os.cpu_count()} cores",
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in ("numpy", "numba")},
        "data": "public" if datasets.folder() else "generated",
        "measures": [asdict(measure) | {"met": measure.met} for measure in measures],
    }
    path.write_text(json.dumps(report, indent=1, default=float) + "\n")


if __name__ == "__main__":
    sys.exit(main())
