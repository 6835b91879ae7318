"""The audit's figures."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrace.reporting.figures import COLOURS, GREY, embed, legend_below, literal, panel
from featrace.reporting.names import name_the_lines, set_title
from featrace.reporting.pages.audit.race_story import removes_shortcuts
from featrace.reporting.race import race_plot
from featrace.reporting.verdict import accuracy_is_void, group_in_words
from featrace.runs.record import Run

_SCORES = {"worst_group": "worst group", "without_cues": "without the shortcuts"}
_PERCENT_IN_HALF_AN_INTERVAL = 196


def races(run: Run) -> dict[str, str]:
    panels = {}
    for arm, race in _shown_arms(run).items():
        axes = panel("training step", "accuracy points", height=3.7)
        set_title(axes, _title(arm))
        lines: list[tuple[str, pd.DataFrame, dict[str, Any]]] = []
        for colour, cue in zip(cycle(COLOURS[1:]), run["cues"], strict=False):
            own = race[(race["kind"] == "cue") & (race["feature"] == cue["name"])]
            width = 2.4 if cue["flagged"] else 1.1
            lines.append(
                (f"reliance on {cue['in_words']}", own, {"color": colour, "linewidth": width})
            )
        signal, gap = (race[race["kind"] == kind] for kind in ("signal", "gap"))
        lines.append((_signal_label(run), signal, {"color": COLOURS[0], "linewidth": 2.4}))
        lines.append(("training less held-out accuracy", gap, {"color": GREY, "linestyle": "--"}))
        lines = [line for line in lines if len(line[1])]
        if not lines:
            continue
        for _, rows, style in lines:
            axes.plot(rows["step"], 100 * rows["strength"], **style)
        axes.set_xscale("symlog", linthresh=2, linscale=0.3)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        name_the_lines(axes, [name for name, _, _ in lines])
        axes.figure.set_label(f"race {_title(arm)}")
        panels[arm] = axes
    return _on_one_scale(panels)


def group_races(run: Run) -> dict[str, str]:
    """The weakest groups, as many as there are colours."""
    arms = {
        arm: race.assign(feature=[group_in_words(own, run.summary) for own in race["feature"]])
        for arm, race in _shown_arms(run).items()
    }
    if "none" not in arms:
        return {}
    held_out = arms["none"][arms["none"]["kind"] == "group"]
    final = held_out.sort_values("step").groupby("feature")["strength"].last()
    names = final.sort_values(kind="stable").index[: len(COLOURS)].tolist()
    panels = {}
    for arm, race in arms.items():
        if not (race["kind"] == "group").any():
            continue
        axes = race_plot(
            race[race["kind"] == "group"],
            title=_title(arm),
            xlabel="training step",
            ylabel="accuracy",
            order=names,
            log_steps=run["learner"] == "probe",
        )
        for colour, name in zip(COLOURS, names, strict=False):
            rows = race[(race["kind"] == "training group") & (race["feature"] == name)]
            axes.plot(rows["step"], rows["strength"], "--", color=colour, linewidth=1.2)
        axes.figure.set_label(f"groups {_title(arm)}")
        panels[arm] = axes
    return _on_one_scale(panels)


def remedies(run: Run) -> str | None:
    table = pd.DataFrame([remedy for remedy in run["remedies"] if remedy["score"] is not None])
    if len(table) < 2 or accuracy_is_void(run.summary):
        return None
    axes, places = panel("accuracy, %", "", height=1.3 + 0.3 * len(table)), -np.arange(len(table))
    axes.errorbar(
        100 * table["score"],
        places,
        xerr=_PERCENT_IN_HALF_AN_INTERVAL * table["standard_error"],
        fmt="o",
        label=_SCORES.get(run["ranked_by"], "score"),
    )
    if run["ranked_by"] != "validation":
        plain = 100 * table["validation_accuracy"]
        axes.plot(plain, places, "x", color=GREY, label="plain validation")
        legend_below(axes)
    axes.set_yticks(places, [literal(name, 22) for name in table["name"]])
    axes.set_ylim(places[-1] - 0.5, 0.5)
    axes.set_xlim(right=min(axes.get_xlim()[1], 102))
    axes.figure.set_label("remedies")
    return embed(axes)


def regions(run: Run) -> list[str]:
    figures = []
    for when in ("early", "final"):
        if (key := f"regions.{when}") not in run.arrays:
            continue
        values = 100 * run.arrays[key]
        title = f"After {run['early_step']} steps" if when == "early" else "The trained model"
        axes = panel("", "", title, height=3.6)
        axes.imshow(values, cmap="Oranges", vmin=0, vmax=1.4 * max(values.max(), 2))
        for (row, column), value in np.ndenumerate(values):
            axes.text(column, row, f"{round(value)}", ha="center", va="center", size=14)
        axes.set(xticks=[], yticks=[])
        axes.set_frame_on(False)
        axes.figure.set_label(f"regions {when}")
        figures.append(embed(axes))
    return figures


def _shown_arms(run: Run) -> dict[str, pd.DataFrame]:
    """The race without a mitigation, and with the recommended one."""
    arms = {name: run.race[run.race["arm"] == name] for name in ("none", run["recommended"])}
    return {name: rows for name, rows in arms.items() if len(rows)}


def _title(arm: str) -> str:
    return "Without a mitigation" if arm == "none" else f"With {arm}"


def _signal_label(run: Run) -> str:
    return "accuracy above chance" + ", without the shortcuts" * removes_shortcuts(run)


def _on_one_scale(panels: dict[str, Axes]) -> dict[str, str]:
    limits = [axes.get_ylim() for axes in panels.values()]
    for axes in panels.values():
        axes.set_ylim(min(low for low, _ in limits), max(high for _, high in limits))
    return {name: embed(axes) for name, axes in panels.items()}
