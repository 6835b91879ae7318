"""The audit's page: the findings, their evidence, and then the model."""

from typing import Any

from featrace.reporting import verdict
from featrace.reporting.bundle import bundle
from featrace.reporting.figures import png
from featrace.reporting.pages.audit import accuracy, plots
from featrace.reporting.pages.audit.album import Album
from featrace.reporting.pages.audit.browser import browser_data
from featrace.reporting.pages.audit.torchvision import TORCHVISION
from featrace.reporting.samples import samples_context
from featrace.runs.record import Run

_SCRIPTS = ("dom", "samples", "csv", "outline", "viewer", "browser", "figures", "main")


def context(run: Run) -> dict[str, Any]:
    album, samples = Album(run), run.tables.get("samples")
    cues = [cue | _key_and_picture(run, index) for index, cue in enumerate(run["cues"])]
    taken = {own for finding in run["findings"] for own in finding["cues"]}
    return {
        "summary": run.summary,
        "say": verdict,
        "folder": str(run.path or "the/run/folder"),
        "album": album,
        "cues": cues,
        "other_cues": [cue for cue in cues if cue["id"] not in taken],
        "scored": accuracy.scored_splits(run),
        "ties": _ties(run),
        "races": plots.races(run),
        "group_races": plots.group_races(run),
        "remedy_plot": plots.remedies(run),
        "regions": plots.regions(run),
        "samples_view": None if samples is None else samples_context(samples),
        "knows_every_sample": "manifest" in run.tables,
        "data": browser_data(run, album),
        "script": bundle(*_SCRIPTS),
        "torchvision": TORCHVISION,
        "tables": run.tables.keys(),
        "arrays": run.arrays.keys(),
    }


def _ties(run: Run) -> list[dict[str, Any]]:
    if "metadata" not in run.tables:
        return []
    ranked = run.tables["metadata"].sort_values("tied", ascending=False, kind="stable")
    return list(ranked.to_dict("records"))


def _key_and_picture(run: Run, index: int) -> dict[str, str | None]:
    picture = run.arrays.get(f"cue{index}.picture")
    return {"key": f"cue{index}", "picture": None if picture is None else png(picture)}
