"""The audit's page: the findings, their evidence, and then the model."""

from typing import Any

from featrace.reporting import verdict
from featrace.reporting.bundle import bundle
from featrace.reporting.pages.audit import accuracy, plots, race_story, settings
from featrace.reporting.pages.audit.album import Album
from featrace.reporting.pages.audit.browser import browser_data
from featrace.reporting.pages.audit.features import described_features
from featrace.reporting.pages.audit.mitigations import dropped_columns, explanations
from featrace.reporting.pages.audit.torchvision import TORCHVISION
from featrace.reporting.samples import samples_context
from featrace.runs.record import Run

_SCRIPTS = (
    *("dom", "csv", "samples", "decisions", "decisions_file", "originals", "outline", "pictures"),
    *("tiles", "selection", "facts", "review", "viewer", "map_colours", "map_canvas", "map"),
    *("browser", "place", "figures", "main"),
)


def context(run: Run) -> dict[str, Any]:
    album, samples = Album(run), run.tables.get("samples")
    cues = described_features(run)
    taken = {own for finding in run["findings"] for own in finding["cues"]}
    return {
        "summary": run.summary,
        "say": verdict,
        "folder": repr(settings.folder_of(run)),
        "fix_command": settings.fix_command(run),
        "used_settings": settings.used_settings(run),
        "explained": explanations(run),
        "dropped_columns": repr(dropped_columns(run)),
        "story": race_story.story(run),
        "removes_shortcuts": race_story.removes_shortcuts(run),
        "n_mapped": int(album.samples["x"].notna().sum()),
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
