"""The multi-view report: the arms side by side."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from featrace.reporting.bundle import save_buttons
from featrace.reporting.figures import (
    COLOURS,
    GREY,
    INK,
    embed,
    legend_below,
    literal,
    panel,
    stagger_widths,
)
from featrace.reporting.race import race_plot
from featrace.reporting.surfaces import log_steps
from featrace.runs.record import Run

_VIEWS_DRAWN = 6
_LONG_RUN = 5  # times the steps to the margin
# The palette's colours stand for views and grey for noise, so the arms have others.
_ARM_COLOURS = (INK, "#999933", "#5E2CA5", "#882255", "#661100")
_ARM_MARKERS = "os^Dv<>PX*"
_TITLES = {
    "none": "No augmentation",
    "copies": "Partial augmentation",
    "augmented": "Augmentation",
    "independent": "More independent samples",
}


class _Style(NamedTuple):
    title: str
    colour: str
    line: str
    marker: str


def context(run: Run) -> dict[str, Any]:
    rho = np.array(run["settings"]["rho"])
    by_frequency = np.argsort(-rho, kind="stable") + 1
    spread = np.linspace(0, len(rho) - 1, min(len(rho), _VIEWS_DRAWN)).round().astype(int)
    shown = sorted(by_frequency[spread])
    sound = [arm for arm in run["arms"] if arm["status"] != "diverged"]
    titles = _titles(run)
    places = {name: place for place, name in enumerate(titles)}
    styles = {arm["arm"]: _style(titles[arm["arm"]], places[arm["arm"]]) for arm in sound}
    dominant, through_time = by_frequency[0], run.tables.get("errors")
    chance, curves = 1 - 1 / run["settings"].get("classes", 2), []
    if through_time is not None and run["status"] != "diverged":
        curves.append(_view_curves(through_time, run.summary, shown, titles[run["arm"]]))
    if through_time is not None and len(sound) > 1:
        curves.append(_arm_curves(through_time, styles, dominant))
    return {
        "script": save_buttons(),
        "titles": titles,
        "curves": curves,
        "all_views_drawn": len(shown) == len(rho),
        "races": [
            (arm, _race(run.race, arm, titles[arm["arm"]], shown, dominant)) for arm in sound
        ],
        "errors": _errors(sound, styles, chance) if sound else None,
        "fits": _fits(run, titles[run["arm"]], shown) if run["status"] != "diverged" else None,
    }


def _style(title: str, place: int) -> _Style:
    rounds, colour = divmod(place, len(_ARM_COLOURS))
    marker = _ARM_MARKERS[place % len(_ARM_MARKERS)]
    return _Style(literal(title, 34), _ARM_COLOURS[colour], "--" if rounds else "-", marker)


def _titles(run: Run) -> dict[str, str]:
    """The first release saved no titles, and had only the paper's arms."""
    titles = {arm["arm"]: arm.get("title") or _TITLES[arm["arm"]] for arm in run["arms"]}
    return titles | {name: _TITLES[name] for name in titles if name == "independent"}


def _view_curves(
    errors: pd.DataFrame, arm: dict[str, Any], shown: list[int], title: str
) -> tuple[str, str]:
    rows = errors[errors["arm"] == arm["arm"]]
    axes = panel("training step", "test error", f"{title}: each view", height=3.7)
    for view in shown:
        own = rows[rows["view"] == view]
        axes.plot(own["step"], own["error"], marker="o" * (len(own) == 1), label=f"view {view}")
    stagger_widths(axes.lines)
    if arm["margin_reached_at"] is not None:
        axes.axvline(arm["margin_reached_at"], color=INK, lw=0.8, label="all samples fitted")
    return "views", _finish_curves(axes, rows["step"])


def _arm_curves(errors: pd.DataFrame, styles: dict[str, _Style], dominant: int) -> tuple[str, str]:
    minor = errors[errors["view"] != dominant]
    rows, which = (errors, "Test error") if minor.empty else (minor, "The rare views")
    axes = panel(
        "training step", "test error", f"{which}, by training", height=3.7 + 0.08 * len(styles)
    )
    for name, style in styles.items():
        curve = rows[rows["arm"] == name].groupby("step")["error"].mean()
        axes.plot(curve.index, curve, style.line, color=style.colour, label=style.title)
    stagger_widths(axes.lines)
    return "arms", _finish_curves(axes, rows["step"])


def _finish_curves(axes: Axes, steps: pd.Series) -> str:
    log_steps(axes, steps)
    axes.set_ylim(bottom=-0.02)
    legend_below(axes)
    return embed(axes)


def _race(
    race: pd.DataFrame, arm: dict[str, Any], title: str, shown: list[int], dominant: int
) -> str:
    rows = race[race["arm"] == arm["arm"]]
    order = [*(f"view {view}" for view in shown), "spurious"]
    axes = race_plot(
        rows[rows["feature"].isin(order)],
        title=title,
        xlabel="training step",
        ylabel="strength",
        order=order,
        # On a linear axis, a long run would hide the race at its start.
        log_steps=arm["steps"] > _LONG_RUN * (arm["margin_reached_at"] or arm["steps"]),
    )
    stagger_widths(axes.lines)
    noise = rows[rows["kind"] == "noise"]
    for label, chosen, style in (
        (f"noise, view {dominant}", noise["view"] == dominant, ":"),
        ("noise, other views", noise["view"] != dominant, "--"),
    ):
        if chosen.any():
            band = noise[chosen].groupby("step")["strength"].quantile([0.1, 0.5, 0.9]).unstack()
            axes.plot(band.index, band[0.5], style, color=GREY, label=label)
            axes.fill_between(band.index, band[0.1], band[0.9], color=GREY, alpha=0.15, linewidth=0)
    axes.axhline(1, color="black", linewidth=0.6)
    if (rows["strength"] > 0).any():
        axes.set_yscale("log", nonpositive="mask")
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.set_size_inches(3.5, 3.7)  # so that three stay legible side by side
    figure.legends.clear()
    legend_below(axes)
    return embed(axes)


def _errors(arms: list[dict[str, Any]], styles: dict[str, _Style], chance: float) -> str:
    axes = panel("view", "test error", "Test error on each view", 3.3 + 0.08 * len(arms))
    views = np.arange(1, len(arms[0]["view_error"]) + 1)
    width = 0.8 / len(arms)
    for index, arm in enumerate(arms):
        places = views + (index - (len(arms) - 1) / 2) * width
        title, colour, _, marker = styles[arm["arm"]]
        axes.vlines(places, 0, arm["view_error"], color=colour)
        axes.plot(places, arm["view_error"], marker, color=colour, label=title)
    axes.axhline(chance, color=GREY, linestyle=":", linewidth=1)
    axes.set_xticks(views[:: 1 + len(views) // 16])
    legend_below(axes)
    return embed(axes)


def _fits(run: Run, training: str, shown: list[int]) -> str:
    samples = run.tables["samples"]
    samples = samples[samples["arm"] == run["arm"]]
    title = f"{training}: what fitted each sample"
    axes = panel("margin from its view", "margin from its noise", title)
    kinds = [(f"view {view}", [view], COLOURS[place]) for place, view in enumerate(shown)]
    kinds.append(("other views", list(set(samples["view"]) - set(shown)), COLOURS[-1]))
    for label, views, colour in kinds:
        if len(rows := samples[samples["view"].isin(views)]):
            parts = rows["from_view"], rows["from_noise"]
            axes.scatter(*parts, s=14, color=colour, alpha=0.7, label=label, rasterized=True)
    legend_below(axes)
    return embed(axes)
