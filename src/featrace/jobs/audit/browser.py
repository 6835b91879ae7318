"""The table behind the report's sample browser: each sample, and the model's answer to it."""

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import TEST, TRAIN
from featrace.jobs.audit.runner import Audit

_MOST_COLUMNS, _MOST_VALUES = 4, 12


def browser_table(audit: Audit, samples: pd.DataFrame | None) -> pd.DataFrame:
    """One row for each sample.

    `predicted` is empty unless the model answered without having been trained on the sample.
    """
    dataset, study = audit.dataset, audit.study
    count, split = len(dataset), dataset.parts.astype(object)
    split[np.intersect1d(audit.split.score, dataset.rows_of(TRAIN))] = "held out"
    predicted = np.full(count, "", object)
    confidence, suspicion = np.full((2, count), np.nan)
    if study is not None:
        answers, plain = study.predictions(), study.plain
        predicted[answers >= 0] = dataset.class_names(answers[answers >= 0])
        confidence[study.evaluator.rows] = plain.answers.top.confidence
        confidence[audit.split.test] = plain.test_confidence
    if samples is not None and "suspicion" in samples:
        suspicion[samples["row"]] = samples["suspicion"]
    sizes = audit.inputs.modality.sizes(count)
    return pd.DataFrame(
        {
            "file": dataset.ids,
            "label": dataset.class_names(dataset.labels),
            "split": split.astype(str),
            "cluster": np.where(
                split == TEST, audit.inputs.dataset.clusters + count, dataset.clusters
            ),
            "predicted": predicted.astype(str),
            "confidence": confidence,
            "suspicion": suspicion,
            "width": sizes[:, 0],
            "height": sizes[:, 1],
            **_short_columns(dataset.metadata),
            "row": np.arange(count),
        }
    )


def _short_columns(metadata: pd.DataFrame) -> dict[str, Array]:
    """Columns with a few values, such as the site, by which the report breaks accuracy down."""
    short = [name for name in metadata if 1 < metadata[name].nunique() <= _MOST_VALUES]
    return {
        f"column:{name}": metadata[name].map(_as_text).to_numpy(str)
        for name in short[:_MOST_COLUMNS]
    }


def _as_text(value: object) -> str:
    if pd.isna(value):
        return ""
    return f"{value:g}" if isinstance(value, float) else str(value)


def failures(browser: pd.DataFrame) -> pd.DataFrame:
    """The wrong answers, the most confident first."""
    wrong = browser[(browser["predicted"] != "") & (browser["predicted"] != browser["label"])]
    return wrong.sort_values("confidence", ascending=False, kind="stable")
