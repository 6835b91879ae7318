"""A Tracker's history as a Run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from featrace.runs.record import Run, new_run
from featrace.training.tracker import findings, tables
from featrace.training.tracker.generalisation import group_verdicts
from featrace.training.tracker.history import History
from featrace.training.tracker.thumbnails import SHOWN, thumbnails


@dataclass(frozen=True)
class Description:
    """What the user said of their samples, and the settings to record."""

    classes: Sequence[str] | None
    groups: pd.Series | None
    images: Any
    settings: Mapping[str, object]
    seed: int


def group_names(groups: Any) -> pd.Series | None:
    """Names by id, from a mapping, a Series, or a sequence whose positions are the ids."""
    if groups is None:
        return None
    if not isinstance(groups, Mapping | pd.Series):
        groups = groups.tolist() if hasattr(groups, "tolist") else list(groups)
    names = pd.Series(groups, dtype=object).dropna().map(str)
    return names[~names.index.duplicated()]


def samples_of(history: History, about: Description) -> tuple[pd.DataFrame, float | None]:
    samples, threshold = tables.samples_table(
        history.statistics, about.classes, judge=findings.above_chance(history)
    )
    if about.groups is not None:
        samples["group"] = about.groups.reindex(samples["id"]).to_numpy()
    return samples, threshold


def build_run(history: History, about: Description) -> Run:
    samples, threshold = samples_of(history, about)
    race = tables.race_table(history, samples)
    found = findings.findings(history, samples, race, threshold)
    verdicts = [] if found["failure"] else group_verdicts(history, samples)
    found["group_verdicts"] = verdicts
    suspects = samples[samples["suspect"]].sort_values("suspicion", ascending=False, kind="stable")
    suspects = suspects.drop(columns="suspect").round(4).reset_index(drop=True)
    if "group" in samples and (ungrouped := samples["group"].isna().sum()):
        found["notes"].append(f"{ungrouped:,} of {len(samples):,} ids are in none of the groups.")
    arrays = {}
    if about.images is not None and len(suspects):
        try:
            arrays["suspect_images"] = thumbnails(about.images, suspects["id"].to_numpy()[:SHOWN])
        except Exception as error:  # The user's code: a gallery is not worth their training.
            found["notes"].append(f"The suspects' images could not be read: {error!r}.")
    return new_run(
        "tracker",
        settings=about.settings,
        seed=about.seed,
        findings=found,
        tables={
            "race": race,
            "curve": tables.curve_table(history),
            "samples": samples,
            "suspects": suspects,
        },
        arrays=arrays,
    )
