"""A user's own training: the race, R and Q, and the samples."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from featrace.reporting.bundle import save_buttons
from featrace.reporting.figures import COLOURS, embed, legend_below, panel
from featrace.reporting.race import race_plot
from featrace.reporting.samples import samples_context
from featrace.runs.record import Run

_RACES = {
    "cue": ("Reliance on cues", "accuracy lost when shuffled"),
    "band": ("Reliance on frequency bands", "accuracy lost when shuffled"),
    "group": ("Groups, held out", "held-out accuracy"),
    "training group": ("Groups, in training", "training accuracy"),
    "samples": ("Suspects and the rest", "training accuracy"),
}
_MAX_GROUPS = 40


def context(run: Run) -> dict[str, Any]:
    curve, samples = run.tables["curve"], run.tables["samples"]
    judged = run["status"] == "ok" and len(samples) > 0
    kinds = [kind for kind in _RACES if (run.race["kind"] == kind).any()]
    groups = sorted(run["groups"], key=lambda group: (group["set"], group["accuracy"]))
    learned = [feature for feature in run["features"] if feature["learned_at_step"] is not None]
    steps = sorted({feature["learned_at_step"] for feature in learned})
    verdicts = run.summary.get("group_verdicts", [])
    return {
        "script": save_buttons(),
        "verdicts": sorted(verdicts, key=lambda group: group["verdict"] == "learned")[:_MAX_GROUPS],
        "memorised": [group["name"] for group in verdicts if group["verdict"] == "memorised"],
        "races": {kind: embed(_race(run.race, kind)) for kind in kinds if run["status"] == "ok"},
        "curves": _curves(curve) if len(curve) else None,
        "view": samples_context(samples, run.arrays.get("suspect_images")) if judged else None,
        "order": [[f for f in learned if f["learned_at_step"] == step] for step in steps],
        "groups": groups[:_MAX_GROUPS],
        "max_lines": len(COLOURS),
    }


def _race(race: pd.DataFrame, kind: str) -> Axes:
    rows = race[race["kind"] == kind]
    last = rows.groupby("feature", sort=False)["strength"].last()
    # With more lines than colours, show the worst groups, or the cues most relied on.
    shown = last.sort_values(ascending=kind != "cue").index[: len(COLOURS)]
    title, ylabel = _RACES[kind]
    order = [name for name in last.index if name in shown]
    probed = kind in ("cue", "band", "group")
    return race_plot(rows, title=title, ylabel=ylabel, order=order, log_steps=probed)


def _curves(curve: pd.DataFrame) -> dict[str, str]:
    errors = {f"{name}_error": 1 - curve[f"{name}_accuracy"] for name in _sets(curve)}
    curve = curve.assign(**errors)
    shuffled = {"shuffled_error": "held out, cues shuffled"}
    lines = {
        "error": {"train_error": "training", "probe_error": "held out"} | shuffled,
        "R": {"train_R": "training", "R": "held out"},
        "Q": {"train_Q": "training", "Q": "held out"},
    }
    titles = {"error": "Error", "R": "R: mean margin", "Q": "Q: mean squared margin"}
    words = {"error": "error", "R": "mean margin", "Q": "mean squared margin"}
    return {name: embed(_lines(curve, lines[name], words[name], titles[name])) for name in lines}


def _sets(curve: pd.DataFrame) -> list[str]:
    return [name for name in ("train", "probe", "shuffled") if f"{name}_accuracy" in curve]


def _lines(curve: pd.DataFrame, labels: dict[str, str], ylabel: str, title: str) -> Axes:
    axes = panel("step", ylabel, title)
    # Narrower than usual, so that three stay legible side by side.
    axes.figure.set_size_inches(3.6, 3.1)  # type: ignore[union-attr]
    for colour, (column, label) in zip(COLOURS, labels.items(), strict=False):
        if column in curve and len(known := curve.dropna(subset=column)):
            marker = "o" if len(known) < 4 else ""
            axes.plot(known["step"], known[column], marker=marker, color=colour, label=label)
    legend_below(axes)
    return axes
