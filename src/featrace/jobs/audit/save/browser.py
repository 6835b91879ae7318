"""The table behind the report's sample browser: each sample, and the model's answer to it."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from featrace.arrays import Array
from featrace.jobs.audit.findings.words import file_sizes
from featrace.jobs.audit.result import AuditResult

_MOST_COLUMNS, _MOST_VALUES = 4, 12


def browser_table(result: AuditResult) -> pd.DataFrame:
    """One row for each sample, in the dataset's order.

    `predicted` is empty unless the model answered without having been trained on the sample.
    """
    dataset, study = result.dataset, result.study
    count = len(dataset)
    split = dataset.parts.astype(object)
    split[np.intersect1d(result.split.score, dataset.rows_of("train"))] = "held out"
    predicted = np.full(count, "", object)
    confidence, suspicion = np.full((2, count), np.nan)
    if study is not None and study.baseline is not None:
        plain = study.trials[0]
        predicted[study.rows] = dataset.class_names(plain.answers.predicted)
        predicted[result.split.test] = dataset.class_names(plain.on_test)
        confidence[study.rows] = softmax(plain.answers.logits.astype(float), axis=1).max(axis=1)
    if study is not None and study.samples is not None:
        suspicion[study.samples["id"].to_numpy()] = study.samples["suspicion"]
    sizes = np.full((count, 2), np.nan)
    if dataset.images is not None:
        sizes = file_sizes(dataset, np.arange(count))
    return pd.DataFrame(
        {
            "file": dataset.ids,
            "label": dataset.class_names(dataset.labels),
            "split": split.astype(str),
            "cluster": dataset.clusters,
            "predicted": predicted.astype(str),
            "confidence": confidence,
            "suspicion": suspicion,
            "width": sizes[:, 0],
            "height": sizes[:, 1],
            **_short_columns(dataset.metadata),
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
