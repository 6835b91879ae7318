"""The manifest: what to do with each file in the next training. The files are never touched."""

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import PARTS, VALIDATION, join_clusters
from featrace.data.links import Links
from featrace.data.metadata import as_codes, as_text
from featrace.data.split import split_dataset
from featrace.evaluate.mitigations import REBALANCE, REFIT
from featrace.jobs.audit.runner import Audit


def manifest(audit: Audit, weights: Array) -> pd.DataFrame:
    """One row for each sample. `weights` (N,) undo the spurious features of the content."""
    dataset = audit.dataset
    reasons = np.full(len(dataset), "", object)
    for finding in reversed(audit.findings):
        for issue in finding.issues:
            reasons[issue.drop] = finding.id
    dropped = reasons != ""
    clusters = _clusters(audit, dropped)
    # Weighing can also do harm, so it is advised only where it proved itself.
    weighs = audit.study is not None and audit.study.ranking.recommended in (REBALANCE, REFIT)
    return pd.DataFrame(
        {
            "file": dataset.ids,
            "label": dataset.class_names(dataset.labels),
            "cluster": clusters,
            "given_split": dataset.parts,
            "split": splits_of(_parts(audit), clusters, dropped),
            "weight": weights if weighs else 1.0,
            "drop": dropped,
            "reason": reasons.astype(str),
        }
    )


def splits_of(parts: Array, clusters: Array, dropped: Array) -> Array:
    """A row that is kept stays where it is. A dropped one goes with its cluster's last split."""
    last = pd.Series(pd.Index(PARTS).get_indexer(parts)).groupby(clusters).transform("max")
    return np.where(dropped, np.array(PARTS)[last], parts).astype(str)


def _clusters(audit: Audit, dropped: Array) -> Array:
    """A doubtful pair across the user's splits is left as it is, so it is no cluster here."""
    dataset, duplicates = audit.dataset, audit.duplicates
    links = Links.joined(duplicates.links, duplicates.twins)
    confirmed = np.r_[duplicates.confirmed, np.zeros(len(duplicates.twins.first), bool)]
    same_part = dataset.parts[links.first] == dataset.parts[links.second]
    kept = links.only(confirmed | (same_part & ~links.touch(dropped)))
    groups = [as_codes(as_text(dataset.metadata[column])) for column in dataset.group_columns]
    return join_clusters(audit.inputs.dataset.clusters, kept.clusters(len(dataset)), *groups)


def _parts(audit: Audit) -> Array:
    """The user's splits, with the audit's held-out rows for validation if they gave none."""
    held_out = audit.split.score
    if not len(held_out):
        held_out = split_dataset(audit.dataset, "train", audit.inputs.modality.settings.seed).score
    parts = audit.dataset.parts.astype(object)
    parts[held_out] = VALIDATION
    return parts
