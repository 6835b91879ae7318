"""The table behind the report's sample browser: each sample, and the model's answer to it."""

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import TEST
from featrace.jobs.audit.layout import layout
from featrace.jobs.audit.runner import Audit

HELD_OUT = "held_out"
_MOST_COLUMNS, _MOST_VALUES = 4, 12


def browser_table(audit: Audit, samples: pd.DataFrame | None) -> pd.DataFrame:
    """One row for each sample.

    `predicted` is empty unless the model answered without having been trained on the sample.
    `split` has the names of the table `predictions`. `x` and `y` are its place on the map.
    """
    dataset, study = audit.dataset, audit.study
    count, split = len(dataset), dataset.parts.astype(object)
    split[audit.split.score if study is None else study.evaluator.rows] = HELD_OUT
    predicted = np.full(count, "", object)
    confidence, suspicion = np.full((2, count), np.nan)
    if study is not None:
        answers, plain = study.predictions(), study.plain
        predicted[answers >= 0] = dataset.class_names(answers[answers >= 0])
        confidence[study.evaluator.rows] = plain.answers.top.confidence
        confidence[audit.split.test] = plain.test_confidence
    if samples is not None and "suspicion" in samples:
        suspicion[samples["row"]] = samples["suspicion"]
    sizes, places = audit.inputs.modality.sizes(count), _places(audit)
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
            "suggested": _suggested(audit),
            "x": places[:, 0],
            "y": places[:, 1],
            "width": sizes[:, 0],
            "height": sizes[:, 1],
            **_short_columns(dataset.metadata),
            "row": np.arange(count),
        }
    )


def _places(audit: Audit) -> Array:
    """A table's columns stand in for an embedding. Raw pixels or words would only mislead."""
    modality = audit.inputs.modality
    if modality.embeddings is None and modality.name != "table":
        return np.full((len(audit.dataset), 2), np.nan, np.float32)
    return layout(modality.sketch(), modality.settings.seed).astype(np.float32)


def _suggested(audit: Audit) -> Array:
    """The class that each suspect of a wrong label seems to be of, and "" for other samples."""
    dataset, suggested = audit.dataset, np.full(len(audit.dataset), "", object)
    suspects = audit.tables.get("suspects")
    for issue in audit.issues:
        if issue.kind == "labels" and suspects is not None:
            by_file = dict(zip(suspects["file"], suspects["suggested"], strict=True))
            rows = np.flatnonzero(issue.affected)
            suggested[rows] = [by_file.get(file, "") for file in dataset.ids_of(rows)]
    return suggested.astype(str)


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
