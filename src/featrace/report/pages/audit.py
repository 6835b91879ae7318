"""The audit's page."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrace.report.figures import COLOURS, GREY, embed, legend_below, literal, panel, png
from featrace.report.race import race_plot
from featrace.report.samples import samples_context
from featrace.runs.record import Run


def context(run: Run) -> dict[str, Any]:
    summary = run.summary

    def gallery(key: str, files: list[str]) -> list[tuple[str, str]]:
        return list(zip(files, map(png, run.arrays.get(key, ())), strict=False))

    cues = [
        cue
        | {
            "picture": png(run.arrays[key])
            if (key := f"cue{index}.picture") in run.arrays
            else None,
            "carriers": gallery(f"cue{index}.carriers", cue["carrier_files"]),
            "others": gallery(f"cue{index}.others", cue["other_files"]),
        }
        for index, cue in enumerate(summary["cues"])
    ]
    views = [
        view | {"gallery": gallery(f"view{index}", view["files"])}
        for index, view in enumerate(summary.get("rare_views", ()))
    ]
    samples = run.tables.get("samples")
    scored = [remedy for remedy in summary["remedies"] if remedy["score"] is not None]
    return {
        "folder": str(run.path or "the/run/folder"),
        "cues": cues,
        "rare_views": views,
        "races": _races(run),
        "group_races": _group_races(run),
        "remedy_plot": embed(_remedy_plot(scored, summary["ranked_by"]))
        if len(scored) > 1
        else None,
        "regions": _region_maps(run),
        "samples_view": None
        if samples is None
        else samples_context(samples, run.arrays.get("suspect_images")),
    }


def _shown_arms(run: Run) -> dict[str, pd.DataFrame]:
    """The race without a remedy, and with the recommended one."""
    arms = {name: run.race[run.race["arm"] == name] for name in ("none", run["recommended"])}
    return {name: rows for name, rows in arms.items() if len(rows)}


def _title(arm: str) -> str:
    return "Without a remedy" if arm == "none" else f"With {arm}"


def _share_scale(panels: dict[str, Axes]) -> dict[str, str]:
    limits = [axes.get_ylim() for axes in panels.values()]
    for axes in panels.values():
        axes.set_ylim(min(low for low, _ in limits), max(high for _, high in limits))
    return {name: embed(axes) for name, axes in panels.items()}


def _races(run: Run) -> dict[str, str]:
    panels = {}
    for name, race in _shown_arms(run).items():
        rows = race[race["kind"].isin(["cue", "signal", "gap"])]
        axes = panel("training step", "accuracy points", _title(name), height=3.7)
        for colour, cue in zip((*COLOURS[1:], *COLOURS[1:] * 9), run["cues"], strict=False):
            own = rows[(rows["kind"] == "cue") & (rows["feature"] == cue["name"])]
            width = 2.4 if cue["flagged"] else 1.1
            _line(axes, own, color=colour, linewidth=width, label=literal(cue["name"], 30))
        _line(
            axes,
            rows[rows["kind"] == "signal"],
            color=COLOURS[0],
            linewidth=2.4,
            label=_signal_label(run),
        )
        _line(
            axes,
            rows[rows["kind"] == "gap"],
            color=GREY,
            linestyle="--",
            label="train/held-out gap",
        )
        axes.set_xscale("symlog", linthresh=2, linscale=0.3)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        legend_below(axes)
        panels[name] = axes
    return _share_scale(panels)


def _signal_label(run: Run) -> str:
    taken_out = any(cue["flagged"] and cue["reliance"] is not None for cue in run["cues"])
    return "everything else" if taken_out else "accuracy above chance"


def _line(axes: Axes, rows: pd.DataFrame, **style: Any) -> None:
    if len(rows):
        axes.plot(rows["step"], 100 * rows["strength"], **style)


def _group_races(run: Run) -> dict[str, str]:
    worst = sorted(run["groups"], key=lambda group: group["held_out_accuracy"] or 0)
    names = [group["name"] for group in worst[: len(COLOURS)]]
    panels = {}
    for arm, race in _shown_arms(run).items() if names else ():
        axes = race_plot(
            race[race["kind"] == "group"],
            title=_title(arm),
            xlabel="training step",
            ylabel="accuracy",
            order=names,
            log_steps=False,
        )
        for colour, name in zip(COLOURS, names, strict=False):
            rows = race[(race["kind"] == "training group") & (race["feature"] == name)]
            axes.plot(rows["step"], rows["strength"], "--", color=colour, linewidth=1.2)
        panels[arm] = axes
    return _share_scale(panels)


def _remedy_plot(remedies: list[dict[str, Any]], ranked_by: str) -> Axes:
    axes = panel("accuracy, %", "", height=1.3 + 0.3 * len(remedies))
    table, places = pd.DataFrame(remedies), -np.arange(len(remedies))
    label = {"worst_group": "worst group", "without_cues": "without the cue"}.get(
        ranked_by, "validation"
    )
    axes.errorbar(
        100 * table["score"], places, xerr=196 * table["standard_error"], fmt="o", label=label
    )
    if ranked_by != "validation":
        axes.plot(
            100 * table["validation_accuracy"], places, "x", color=GREY, label="plain validation"
        )
    axes.set_yticks(places, [literal(name, 22) for name in table["name"]])
    axes.set_xlim(right=min(axes.get_xlim()[1], 102))
    legend_below(axes)
    return axes


def _region_maps(run: Run) -> dict[str, str]:
    maps = {
        when: 100 * run.arrays[key]
        for when in ("early", "final")
        if (key := f"regions.{when}") in run.arrays
    }
    figures = {}
    for when, values in maps.items():
        title = f"After {run['early_step']} steps" if when == "early" else "The trained model"
        axes = panel("", "", title, height=3.6)
        axes.imshow(values, cmap="Oranges", vmin=0, vmax=1.4 * max(values.max(), 2))
        for (row, column), value in np.ndenumerate(values):
            axes.text(column, row, f"{round(value)}", ha="center", va="center", size=14)
        axes.set(xticks=[], yticks=[])
        axes.set_frame_on(False)
        figures[when] = embed(axes)
    return figures
