"""Repeat the papers' comparisons, print the figures and plot them. Takes about three minutes of CPU."""

import argparse
from itertools import groupby
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

import maxset
from benchmarks.papers import experiments
from benchmarks.papers.experiments import Series

PLOTS = {
    "max-fism-window": [experiments.max_fism_by_window],
    "max-fism-support": [experiments.max_fism_by_support],
    "clostream": [experiments.clostream_additions, experiments.clostream_by_basket_size],
}
STYLES = {
    "maxset": "C0o-",
    "Max-FISM": "C1s--",
    "CloStream": "C1s--",
    "Moment": "C2^--",
    "CFI-Stream": "C2^--",
    "MFI-TransSW": "C4D--",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(".cache/benchmarks"), help="folder for the plots")
    parser.add_argument("--only", choices=PLOTS, help="make one plot")
    arguments = parser.parse_args()
    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    maxset.warm_up()
    maxset.ClosedTable(size=1).extend([["compile"], ["the kernels"]])
    for name in [arguments.only] if arguments.only else PLOTS:
        columns = [series for comparison in PLOTS[name] for series in comparison()]
        figure = Figure(figsize=(4 * len(columns), 5.6), layout="constrained")
        for series, (times, memory) in zip(columns, figure.subplots(2, len(columns)).T, strict=True):
            _print(series)
            _draw(series, times, memory)
        figure.savefig(out / f"{name}.png", dpi=80)
    print(f"Plots: {out}")


def _print(series: Series) -> None:
    print(f"{series.title}: {series.x_label}; {series.time_label}; MB")
    for algorithm, x, milliseconds, megabytes in sorted(series.points):
        print(f"  {algorithm:12} {x:8g} {milliseconds:10.4g} {megabytes:10.3g}", flush=True)


def _draw(series: Series, times: Axes, memory: Axes) -> None:
    for algorithm, points in groupby(sorted(series.points), key=lambda point: point.algorithm):
        _, xs, milliseconds, megabytes = zip(*points, strict=True)
        times.loglog(xs, milliseconds, STYLES[algorithm], label=algorithm)
        memory.loglog(xs, megabytes, STYLES[algorithm])
    ticks = sorted({point.x for point in series.points})
    for axes in (times, memory):
        axes.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3)
    times.set(title=series.title, ylabel=series.time_label)
    times.legend(fontsize="small")
    memory.set(xlabel=series.x_label, ylabel="MB held")


if __name__ == "__main__":
    main()
