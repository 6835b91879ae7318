"""The manifest: what to do with each file in the next training. The files are never touched."""

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import TEST, TRAIN, VALIDATION
from featrace.data.split import split_dataset
from featrace.jobs.audit.result import AuditResult

_IN_ORDER = (TRAIN, VALIDATION, TEST)
_REMEDIES_THAT_WEIGH = ("rebalance", "refit")


def manifest(result: AuditResult, weights: pd.DataFrame | None, seed: int) -> pd.DataFrame:
    """One row for each sample, in the dataset's order."""
    dataset = result.dataset
    reasons = np.full(len(dataset), "", object)
    for finding in reversed(result.findings):
        reasons[finding.drop] = finding.id
    return pd.DataFrame(
        {
            "file": dataset.ids,
            "label": dataset.class_names(dataset.labels),
            "cluster": pd.factorize(dataset.clusters)[0],
            "given_split": dataset.parts,
            "split": without_leaks(_parts(result, seed), dataset.clusters, reasons != ""),
            "weight": _weights(result, weights),
            "drop": reasons != "",
            "reason": reasons.astype(str),
        }
    )


def without_leaks(parts: Array, clusters: Array, dropped: Array) -> Array:
    """Each cluster goes whole to the earliest split that holds a kept sample of it.

    So where the training copies of a test image are dropped, the test set stays as it was.
    """
    order = pd.Series(pd.Index(_IN_ORDER).get_indexer(parts))
    last_resort = order + len(_IN_ORDER) * dropped
    earliest = last_resort.groupby(clusters).transform("min") % len(_IN_ORDER)
    return np.asarray(np.array(_IN_ORDER)[earliest])


def _parts(result: AuditResult, seed: int) -> Array:
    """The user's splits, with the audit's held-out rows for validation if they gave none."""
    held_out = result.split.score
    if not len(held_out):
        held_out = split_dataset(result.dataset, "train", seed).score
    parts = result.dataset.parts.astype(object)
    parts[held_out] = VALIDATION
    return parts


def _weights(result: AuditResult, table: pd.DataFrame | None) -> Array:
    """All are 1 unless weighing proved itself, since it can also do harm."""
    dataset, weights = result.dataset, np.ones(len(result.dataset))
    recommended = result.study.ranking.recommended if result.study else None
    if table is not None and recommended in _REMEDIES_THAT_WEIGH:
        rows = dataset.rows_of(TRAIN, VALIDATION)
        by_file = table.drop_duplicates("file").set_index("file")["weight"]
        weights[rows] = by_file.reindex(dataset.ids_of(rows)).fillna(1)
    return weights
