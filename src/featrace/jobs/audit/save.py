"""From an `Audit` to the run that is saved: its summary, its tables and its arrays."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.jobs.audit.browser import browser_table
from featrace.jobs.audit.galleries import (
    NO_PARTNER,
    excerpts_table,
    galleries_table,
    previews_table,
)
from featrace.jobs.audit.gate import Gate
from featrace.jobs.audit.manifest import tables_for_fix
from featrace.jobs.audit.runner import Audit
from featrace.jobs.audit.summary import summary_of
from featrace.jobs.audit.tables import tables_of
from featrace.modalities.sources import IN_PYTHON, Sources, absolute, is_path
from featrace.runs.embeddings import HeldEmbeddings
from featrace.runs.record import LAST_LAYER, Run, new_run
from featrace.runs.serialise import plain
from featrace.runs.source import Source

# These tables are also written as CSV.
CSV_TABLES = (
    "manifest",
    "carriers",
    "suspects",
    "duplicates",
    "predictions",
    "exceptions",
    "weights",
    "found_groups",
    "word_weights",
)
# These have one row for each sample, or for each of some, in the order that the user gave them.
_BY_SAMPLE = ("manifest", "browser", "predictions", "weights", "samples", "found_groups")
# These point to rows of the manifest.
_POINTING = ("finding_samples", "galleries", "thumbnails", "excerpts")
# Folders and tables with these names are told apart only by the folder that they are in.
_UNTELLING = {"data", "dataset", "images", "img", "labels", "metadata", "train", "training", "val"}


def to_run(
    audit: Audit, settings: dict[str, object], gate: Gate, sources: Sources, out: Path | None
) -> Run:
    tables = tables_of(audit)
    tables |= tables_for_fix(audit, tables["manifest"])
    tables["browser"] = browser = browser_table(audit, tables.get("samples"))
    tables["galleries"] = galleries = galleries_table(audit, browser)
    tables["thumbnails"] = previews_table(audit, browser, galleries, tables["finding_samples"])
    if audit.inputs.modality.has_excerpts:
        tables["excerpts"] = excerpts_table(audit, browser, galleries)
    inventory, places = audit.inputs.inventory, audit.inputs.places
    keys = [own.key for own in inventory.decisions.samples]
    tables["decisions"] = pd.DataFrame(keys, columns=["file", "decision", "label"], dtype=str)
    origin = replace(inventory.origin, run=absolute(out) if out else None)
    own, given = audit.inputs.modality.embeddings, {"data": sources.data, "test": sources.test}
    return new_run(
        "audit",
        settings=settings,
        seed=audit.inputs.modality.settings.seed,
        findings=vars(gate.judged(summary_of(audit, _name_of(settings)))),
        tables=_in_the_users_order(tables, places),
        arrays=_arrays(audit),
        embeddings=None if own is None else HeldEmbeddings(own.matrix, np.argsort(places)),
        source=Source(
            plain(origin), {role: data for role, data in given.items() if not is_path(data)}
        ),
    )


def _in_the_users_order(tables: dict[str, pd.DataFrame], places: Array) -> dict[str, pd.DataFrame]:
    places, tables = np.append(places, NO_PARTNER), dict(tables)
    for name in tables.keys() & _BY_SAMPLE:
        order = np.argsort(places[tables[name]["row"]])
        tables[name] = tables[name].iloc[order].drop(columns="row").reset_index(drop=True)
    for name in tables.keys() & _POINTING:
        pointers = tables[name].columns.intersection(["row", "partner"])
        tables[name] = tables[name].assign(**{own: places[tables[name][own]] for own in pointers})
    return tables


def _arrays(audit: Audit) -> dict[str, Array]:
    arrays = {
        f"cue{index}.{name}": array
        for index, feature in enumerate(audit.features.values())
        for name, array in feature.arrays.items()
    }
    if audit.trained is None:
        return arrays
    study = audit.trained.study
    # That of the best reweighting or swap of backgrounds, whether or not it is recommended.
    layers = {t.name: t.training.layer for t in study.trials if len(study.evaluator.against)}
    ranked = (layers.get(own.name) for own in study.ranking.mitigations if not own.failure)
    layer = next(filter(None, ranked), {})
    named = {f"{LAST_LAYER}.{name}": value for name, value in layer.items()}
    return arrays | audit.trained.inspection.arrays | named


def _name_of(settings: Mapping[str, object]) -> str:
    """What to call the dataset: the end of its path, or "" if it has none."""
    source = settings["images"] or settings["embeddings"]
    if not isinstance(source, str | os.PathLike) or source == IN_PYTHON:
        return ""
    path = Path(source).expanduser()
    if not path.exists():
        return os.fspath(source)
    path = Path(os.path.normpath(path.absolute()))
    return f"{path.parent.name}/{path.name}" if path.stem.lower() in _UNTELLING else path.name
