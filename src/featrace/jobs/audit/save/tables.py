"""The tidy tables of an audit's run."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.jobs.audit.columns import ties_table
from featrace.jobs.audit.leaks import duplicates_table
from featrace.jobs.audit.result import AuditResult

if TYPE_CHECKING:
    from featrace.jobs.audit.study import Study

_BOX = ("left", "top", "right", "bottom")
_NO_BOX = (np.nan,) * len(_BOX)


def tables_of(result: AuditResult) -> dict[str, pd.DataFrame]:
    tables = {"carriers": _carriers(result), "evidence": result.evidence}
    tables["duplicates"] = duplicates_table(result)
    if result.suspects is not None:
        suspects = _with_ids(result.suspects.table, result.dataset).rename(columns={"id": "file"})
        tables["suspects"] = suspects.round(4).reset_index(drop=True)
    if result.ties:
        tables["metadata"] = ties_table(result.ties, result.dataset)
    study, dataset = result.study, result.dataset
    if study is None or study.baseline is None:
        return tables
    tables["remedies"] = pd.DataFrame([asdict(row) for row in study.ranking.remedies])
    tables["predictions"] = _predictions(result, study)
    for name in ("race", "curve"):
        own = {trial.name: getattr(trial, name) for trial in study.trials}
        if parts := [table.assign(arm=arm) for arm, table in own.items() if table is not None]:
            tables[name] = pd.concat(parts, ignore_index=True)
    if study.samples is not None:
        tables["samples"] = _with_ids(study.samples, dataset)
    return tables


def _with_ids(samples: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    return samples.assign(id=dataset.ids_of(samples["id"].to_numpy()))


def _carriers(result: AuditResult) -> pd.DataFrame:
    """Every sample that carries a flagged cue, but for those of the test split, with its box."""
    dataset = result.dataset
    rows = dataset.rows_of(TRAIN, VALIDATION)
    found = [
        (
            dataset.ids[row],
            dataset.classes[dataset.labels[row]],
            cue.name,
            float(cue.scores[row]),
            *(_NO_BOX if cue.boxes is None else cue.boxes[row].tolist()),
        )
        for cue in result.cues
        if cue.flagged
        for row in rows[cue.carriers[rows]]
    ]
    return pd.DataFrame(found, columns=["file", "label", "cue", "score", *_BOX])


def _predictions(result: AuditResult, study: "Study") -> pd.DataFrame:
    dataset, test, plain = result.dataset, result.split.test, study.trials[0]
    rows = np.concatenate([study.rows, test])
    table = pd.DataFrame(
        {
            "file": dataset.ids_of(rows),
            "split": np.repeat(["held_out", "test"], [len(study.rows), len(test)]),
            "label": dataset.class_names(dataset.labels[rows]),
        }
    )
    trials = {"predicted": plain, "predicted_with_remedy": study.recommended or plain}
    for column, trial in trials.items():
        table[column] = dataset.class_names(
            np.concatenate([trial.answers.predicted, trial.on_test])
        )
    return table.iloc[np.argsort(rows)].reset_index(drop=True)
