"""Draws the suite's speed-ups as an SVG file."""

import io

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from report import PEER_TITLES, count_threads
from results import SuiteResult

_COLOURS = ("#2a6fb0", "#e08a2c")


def draw(suite: SuiteResult) -> str:
    rows = list(
        dict.fromkeys((model.title, timing.label) for model in suite.models for timing in model.timings)
    )
    figure = Figure(figsize=(4 + 3 * len(suite.limits), 1.2 + 0.36 * len(rows)), layout="constrained")
    panels = figure.subplots(1, len(suite.limits), sharex=True, sharey=True, squeeze=False)[0]
    height = 0.8 / len(suite.peers)
    for panel, threads in zip(panels, suite.limits, strict=True):
        for number, peer in enumerate(suite.peers):
            speedups = {
                rows.index((model.title, timing.label)): result.speedup
                for model in suite.models
                for timing in model.timings
                if timing.threads == threads
                and (result := timing.race.peers.get(peer))
                and not result.wrong_answer
            }
            places = np.array(list(speedups)) + (number + 0.5) * height - 0.4
            bars = panel.barh(
                places, list(speedups.values()), height, color=_COLOURS[number], label=PEER_TITLES[peer]
            )
            panel.bar_label(bars, fmt="%.2f", fontsize=7, padding=2)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(title=count_threads(threads), xlabel="The peer's time over Onefold's")
        panel.margins(x=0.12, y=0.01)
    panels[0].set_yticks(range(len(rows)), [" ".join(row) for row in rows])
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(suite.peers))
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "onefold"}):
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()
