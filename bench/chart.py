"""Draw Steed's ratios to the best peer: a panel for each kind of work, a bar for each workload."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from bench.figures import EXPORT
from bench.markdown import Saved, scores_by_label
from bench.summary import HELD_OUT, IMPORT, MEMORY, SIZE
from bench.targets import FIRST_RUN, ON_FILE, WARM, Score

_PANELS = (IMPORT, WARM, HELD_OUT + WARM, FIRST_RUN, EXPORT, ON_FILE, MEMORY, SIZE)
_COLUMNS = 4
_MET, _AHEAD, _BEHIND = "#1f6fb2", "#9dc3e0", "#d9722b"
_STYLE = {
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    # Text stays text, which keeps the file small, and the same figures give the same file.
    "svg.fonttype": "none",
    "svg.hashsalt": "steed",
}


def draw(saved: Saved, path: Path) -> None:
    scores = scores_by_label(saved)
    panels = {label: scores[label] for label in _PANELS if label in scores}
    ratios = [score.ratio or 1 for each in panels.values() for score in each.values()]
    span = min(1, *ratios) / 1.3, max(4, *ratios) * 2.4
    rows = -(-len(panels) // _COLUMNS)
    with matplotlib.rc_context(_STYLE):
        figure = Figure((9, 0.7 + rows * (0.5 + 0.21 * len(saved))), layout="constrained")
        for place, (label, found) in enumerate(panels.items()):
            axes = figure.add_subplot(rows, _COLUMNS, place + 1, xscale="log", xlim=span)
            axes.set_title(label, loc="left", fontsize=10)
            axes.set_ylim(len(saved) - 0.4, -0.6)
            axes.set_yticks([])
            if place % _COLUMNS == 0:
                axes.set_yticks(range(len(saved)), list(saved))
            _bars(axes, list(saved), found)
        figure.suptitle("Times better than the best peer on each item", fontweight="bold")
        figure.supxlabel(
            "The scale is logarithmic. The solid line is a tie, and the dotted one the target. "
            "Dark: target met. Pale: ahead, but short of it. Orange: behind.",
            fontsize=8,
        )
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _bars(axes: Any, workloads: list[str], scores: Mapping[str, Score]) -> None:
    for name, score in scores.items():
        row, ratio = workloads.index(name), score.ratio or 1
        colour = _MET if score.met else _AHEAD if ratio >= 1 else _BEHIND
        axes.barh(row, ratio - 1, height=0.7, left=1, color=colour)
        axes.text(max(ratio, 1) * 1.07, row, f"{ratio:.2f}", va="center", fontsize=8)
    axes.axvline(1, color="#333333", linewidth=0.8)
    axes.axvline(next(iter(scores.values())).target, color="#999999", linewidth=0.8, linestyle=":")
    axes.set_xticks([])
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
