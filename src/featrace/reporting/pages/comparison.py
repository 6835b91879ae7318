"""Several runs side by side."""

from typing import Any

from featrace.reporting.bundle import save_buttons
from featrace.reporting.figures import COLOURS, embed
from featrace.reporting.race import race_plot
from featrace.reporting.render import render_text
from featrace.runs.record import Run

_BOOKKEEPING = ("format_version", "seed")
_MOST_ARMS = 3


def context(run: Run) -> dict[str, Any]:
    summaries = [member["summary"] for member in run["runs"]]
    results = [
        {k: v for k, v in s.items() if _is_scalar(v) and k not in _BOOKKEEPING} for s in summaries
    ]
    settings = _rows([summary["settings"] | {"seed": summary["seed"]} for summary in summaries])
    return {
        "script": save_buttons(),
        "verdicts": [
            render_text(Run(summary | {"notes": []})).splitlines() for summary in summaries
        ],
        "results": _rows(results),
        "differences": {key: row for key, row in settings.items() if any(v != row[0] for v in row)},
        "races": _races(run),
    }


def _is_scalar(value: object) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and len(value) < 40)


def _rows(columns: list[dict[str, Any]]) -> dict[str, list[Any]]:
    keys = dict.fromkeys(key for column in columns for key in column)
    return {key: [column.get(key) for column in columns] for key in keys}


def _races(run: Run) -> list[tuple[str, str]]:
    # Each sample's noise is a row of its own, far too many to draw.
    race, figures = run.race[~run.race["kind"].isin(["noise", "training group"])], []
    for member in run["runs"] if len(race) else ():
        own, summary = race[race["run"] == member["name"]], member["summary"]
        arms = ("none", summary["recommended"]) if summary["kind"] == "audit" else own["arm"]
        for arm in list(dict.fromkeys(arms))[:_MOST_ARMS]:
            if len(rows := own[own["arm"] == arm]):
                title = member["name"] + ("" if arm == "main" else f", {arm}")
                order = list(rows["feature"].unique()[: len(COLOURS)])
                figures.append((embed(race_plot(rows, title=title, order=order)), title))
    return figures
