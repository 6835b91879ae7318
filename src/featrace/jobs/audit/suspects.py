"""The labels that an audit doubts."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.cues.cue import Cue
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.represent.wrong_labels import judge_labels

if TYPE_CHECKING:
    from featrace.jobs.audit.study import Study

# A model that takes a shortcut is sure of itself on the rare views that go against it.
_SUSPECT_IF_RARE = 0.8
_SUREST = 1e-9


@dataclass(frozen=True, eq=False)
class Suspects:
    """`table` has the columns of the table of samples, the likeliest wrong first. `id` is the row.

    n_judged: the samples that could have been listed.
    n_excused: those that were not, since they go against a cue and so are rare views.
    """

    table: pd.DataFrame
    n_judged: int
    n_excused: int = 0

    @property
    def rows(self) -> Array:
        return np.asarray(self.table["id"], int)


def find_suspects(
    dataset: Dataset, copies: Array, features: Array | None, cues: list[Cue], study: "Study | None"
) -> "tuple[Suspects | None, Study | None]":
    """From `features`, or else from a network's training. The study's samples are made to agree."""
    samples = None if study is None else study.samples
    if features is not None:
        judged = _judged(dataset, copies, features)
        if samples is not None:
            own = samples.drop(columns=judged.columns.drop("id"), errors="ignore")
            judged = judged.merge(own, on="id", how="left")
    elif samples is not None:
        judged = samples.copy()
    else:
        return None, study
    rare = np.zeros(len(dataset), bool)
    for cue in cues:
        if cue.exceptions is not None and cue.flagged:
            rare |= cue.exceptions > 0
    excused = judged["suspect"] & rare[judged["id"]]
    if "probability" in judged:
        excused &= judged["probability"] < _SUSPECT_IF_RARE
    judged["suspect"] &= ~excused
    if study is not None and samples is not None:
        agreeing = judged.set_index("id").loc[samples["id"]].reset_index()
        kept = samples.dtypes.drop("suspicion", errors="ignore").to_dict()
        study = replace(study, samples=agreeing.astype(kept))
    table = judged[judged["suspect"]].sort_values("suspicion", ascending=False, kind="stable")
    n_judged = int(judged.get("probability", judged["suspicion"]).count())
    return Suspects(table.drop(columns="suspect"), n_judged, int(excused.sum())), study


def _judged(dataset: Dataset, copies: Array, features: Array) -> pd.DataFrame:
    """Held-out samples are judged too. Those of the test split are only ever scored."""
    rows = dataset.rows_of(TRAIN, VALIDATION)
    judgement = judge_labels(features[: len(rows)], dataset.labels[rows], copies[rows])
    wrong = np.nan_to_num(judgement.wrong).clip(_SUREST, 1 - _SUREST)
    return pd.DataFrame(
        {
            "id": rows,
            "label": dataset.class_names(dataset.labels[rows]),
            "suggested": dataset.class_names(judgement.suggested),
            "probability": judgement.wrong,
            "suspicion": np.log(wrong / (1 - wrong)),
            "suspect": judgement.suspect,
        }
    )
