"""The chart in the docs: every speed-up that has a target, beside that target."""

from collections.abc import Iterable
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from benchmarks.measure import Measure

MET, MISSED = "#2a7ab0", "#d1812c"


def draw(measures: Iterable[Measure], path: Path) -> None:
    shown = [m for m in measures if m.unit.startswith("x") and m.target and not m.lower_is_better]
    if not shown:
        return
    figure = Figure(figsize=(10, 1 + 0.3 * len(shown)), layout="constrained")
    axes = figure.subplots()
    places = range(len(shown))
    axes.barh(places, [m.value for m in shown], color=[MET if m.met else MISSED for m in shown], log=True)
    axes.scatter([m.target or 0 for m in shown], places, marker="|", s=200, color="black", label="target")
    for place, measure in enumerate(shown):
        end = max(measure.value, measure.target or 0)
        axes.text(end * 1.08, place, f"{measure.value:,.1f}{measure.unit}", va="center")
    axes.set_yticks(places, [m.name for m in shown])
    axes.set_xlim(min(1, *(m.value / 2 for m in shown)), 6 * max(m.value for m in shown))
    axes.set_xlabel("times as fast")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower right", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "maxset"}):
        figure.savefig(path, metadata={"Date": None})
