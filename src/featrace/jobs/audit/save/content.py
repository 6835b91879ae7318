"""What is saved of cues that have exceptions: the exceptions, the weights and a last layer."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.cues.content.groups import balanced_away, balancing_weights, group_names
from featrace.cues.cue import Cue
from featrace.data.dataset import TRAIN, VALIDATION
from featrace.jobs.audit.result import AuditResult
from featrace.runs.record import LAST_LAYER

_CURES_WITH_A_LAYER = ("refit", "rebalance", "background_swap")


def content_tables(result: AuditResult) -> dict[str, pd.DataFrame]:
    return {"exceptions": _exceptions(result), "weights": _weights(result)}


def last_layer(result: AuditResult) -> dict[str, Array]:
    """That of the best cure that has one, whether or not it is recommended."""
    if result.study is None:
        return {}
    layers = {trial.name: trial.layer for trial in result.study.trials if not trial.failure}
    for remedy in result.study.ranking.remedies:
        if remedy.name in _CURES_WITH_A_LAYER and (layer := layers.get(remedy.name)):
            return {f"{LAST_LAYER}.{name}": value for name, value in layer.items()}
    return {}


def described(cue: Cue, classes: tuple[str, ...]) -> dict[str, object] | None:
    if (content := cue.content) is None:
        return None
    naming = None
    if content.naming:
        words = {classes[label]: word for label, word in content.naming.words.items()}
        naming = asdict(content.naming) | {"words": words}
    return {
        "classes": [classes[label] for label in content.classes],
        "in_background": content.in_background,
        "signs": content.signs,
        "background": content.background,
        "naming": naming,
    }


def _exceptions(result: AuditResult) -> pd.DataFrame:
    """For each cue, its strongest exception first. Cues made of content come before columns."""
    dataset = result.dataset
    found: list[pd.DataFrame] = []
    known = dataset.rows_of(TRAIN, VALIDATION)
    for cue in sorted(result.cues, key=lambda cue: cue.content is None):
        if cue.exceptions is not None:
            rows = known[cue.exceptions[known] > 0]
            rows = rows[np.argsort(-cue.exceptions[rows], kind="stable")]
            names = dataset.class_names(dataset.labels[rows])
            columns = dataset.ids_of(rows), names, [cue.name] * len(rows), cue.exceptions[rows]
            found += zip(*columns, strict=True)
    return pd.DataFrame(found, columns=["file", "label", "cue", "score"])


def _weights(result: AuditResult) -> pd.DataFrame:
    """Empty unless a cue made of content is flagged."""
    dataset, cues = result.dataset, balanced_away(result.cues)
    rows, groups = dataset.rows_of(TRAIN), group_names(cues, dataset)
    if groups is None:
        return pd.DataFrame({"file": [], "weight": [], "group": []})
    weights = balancing_weights(cues, dataset.labels, rows)
    return pd.DataFrame({"file": dataset.ids_of(rows), "weight": weights, "group": groups[rows]})
