"""The tidy tables of an audit's run. Until they are saved, `row` is a row of the dataset."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import TEST, TRAIN, Dataset
from featrace.evaluate.counter_examples import (
    balancing_weights,
    counter_example_scores,
    group_names,
)
from featrace.issues.feature import examined_rows
from featrace.jobs.audit.browser import HELD_OUT
from featrace.jobs.audit.manifest import manifest
from featrace.jobs.audit.pairs import pairs_table
from featrace.jobs.audit.runner import Audit

if TYPE_CHECKING:
    from featrace.evaluate.study import Study

BOX = ["left", "top", "right", "bottom"]


def tables_of(audit: Audit) -> dict[str, pd.DataFrame]:
    dataset, study = audit.dataset, audit.study
    weights, by_row = _weights(audit), np.ones(len(dataset))
    by_row[weights["row"]] = weights["weight"]
    tables = audit.tables | {
        "manifest": manifest(audit, by_row).assign(row=range(len(dataset))),
        "finding_samples": _finding_samples(audit),
        "pairs": pairs_table(audit),
        "carriers": _affected(audit),
        "exceptions": _counter_examples(audit),
        "weights": weights,
    }
    tables.setdefault("evidence", pd.DataFrame({"candidate": [], "flagged": np.zeros(0, bool)}))
    if study is None:
        return tables
    tables["remedies"] = pd.DataFrame([asdict(row) for row in study.ranking.mitigations])
    tables["predictions"] = _predictions(study)
    for name in ("race", "curve"):
        own = {trial.name: getattr(trial.training, name) for trial in study.trials}
        if parts := [table.assign(arm=arm) for arm, table in own.items() if table is not None]:
            tables[name] = pd.concat(parts, ignore_index=True)
    if (samples := tables.get("samples", study.plain.training.samples)) is not None:
        tables["samples"] = samples.assign(row=samples["id"], id=dataset.ids_of(samples["id"]))
    return tables


def _about(rows: Array, dataset: Dataset) -> pd.DataFrame:
    names = dataset.class_names(dataset.labels[rows])
    return pd.DataFrame({"file": dataset.ids_of(rows), "label": names}, dtype=str)


def _stacked(parts: list[pd.DataFrame], empty: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([part for part in parts if len(part)] or [empty], ignore_index=True)


def _boxes(boxes: Array | None, rows: Array) -> dict[str, Array]:
    own = np.full((len(rows), len(BOX)), np.nan) if boxes is None else boxes[rows]
    return dict(zip(BOX, own.T, strict=True))


def _finding_samples(audit: Audit) -> pd.DataFrame:
    def table(name: str, rows: Array, scores: Array, boxes: Array | None) -> pd.DataFrame:
        files = audit.dataset.ids_of(rows)
        own = {"finding": name, "row": rows, "file": files, "score": scores[rows].astype(float)}
        return pd.DataFrame(own | _boxes(boxes, rows)).astype({"finding": str, "file": str})

    parts = [
        table(own.id, own.rows, np.abs(own.issues[0].scores), own.statement.boxes)
        for own in audit.findings
    ]
    return _stacked(parts, table("", np.zeros(0, int), np.zeros(0), None))


def _affected(audit: Audit) -> pd.DataFrame:
    """Every sample that has a flagged feature, but for those of the test split, with its box."""
    dataset = audit.dataset
    boxes = {i: own.boxes for one in audit.checked for i, own in one.statements.items()}

    def table(name: str, scores: Array, own_boxes: Array | None) -> pd.DataFrame:
        rows = examined_rows(scores, dataset)
        rows = rows[scores[rows] > 0]
        return _about(rows, dataset).assign(cue=name, score=scores[rows], **_boxes(own_boxes, rows))

    parts = [
        table(feature.name, feature.presence(issue, dataset.labels), boxes.get(issue))
        for issue, feature in audit.features.items()
        if feature.flagged
    ]
    return _stacked(parts, table("", np.zeros(len(dataset)), None))


def _counter_examples(audit: Audit) -> pd.DataFrame:
    """For each feature, its strongest first."""
    dataset = audit.dataset

    def table(name: str, against: Array) -> pd.DataFrame:
        rows = examined_rows(against, dataset)
        rows = rows[np.argsort(-against[rows], kind="stable")[: np.sum(against[rows] > 0)]]
        return _about(rows, dataset).assign(cue=name, score=against[rows])

    parts = [
        table(feature.name, against)
        for feature in audit.features.values()
        if (against := feature.counter_examples(dataset.labels)) is not None
    ]
    return _stacked(parts, table("", np.zeros(len(dataset))))


def _weights(audit: Audit) -> pd.DataFrame:
    """Empty unless a reweighting was found."""
    dataset = audit.dataset
    against, rows = counter_example_scores(audit.issues, dataset.labels), dataset.rows_of(TRAIN)
    if (groups := group_names(against, dataset)) is None:
        return pd.DataFrame({"file": [], "weight": [], "group": [], "row": rows[:0]})
    weights = balancing_weights(against, dataset.labels, rows)
    own = {"file": dataset.ids_of(rows), "weight": weights, "group": groups[rows], "row": rows}
    return pd.DataFrame(own)


def _predictions(study: "Study") -> pd.DataFrame:
    dataset = study.evaluator.dataset
    rows = np.concatenate([study.evaluator.rows, study.split.test])
    table = _about(rows, dataset)
    table.insert(1, "split", np.where(dataset.parts[rows] == TEST, TEST, HELD_OUT))
    return table.assign(
        predicted=dataset.class_names(study.predictions()[rows]),
        predicted_with_remedy=dataset.class_names(study.predictions(study.recommended)[rows]),
        row=rows,
    )
