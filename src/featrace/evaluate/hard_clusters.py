"""Candidates for rare views that no one named: clusters of the samples that were learned last."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from featrace.arrays import Array

_LATE_SHARE = 0.12
_MOST_LATE = 1500
_LEAST_MEMBERS, _USUAL_MEMBERS = 8, 25
_CLUSTERS = (2, 6)
_DIMENSIONS = 8
_SHOWN = 4


@dataclass(frozen=True, eq=False)
class RareView:
    """`rows` are its members, the most typical first. The held-out samples are its look-alikes."""

    label: int
    rows: Array
    n_held_out: int
    held_out_accuracy: float | None


def candidate_views(
    features: Array, labels: Array, samples: pd.DataFrame, held_out: Array, right: Array, seed: int
) -> list[RareView]:
    """The clusters with the lowest margins in training."""
    learned_at = samples["learned_at"].fillna(np.inf)
    ordered = samples.assign(learned_at=learned_at).sort_values(
        ["learned_at", "margin"], ascending=[False, True]
    )
    count = min(int(_LATE_SHARE * len(ordered)), _MOST_LATE)
    late = ordered["id"][ordered["learned_at"] > learned_at.median()].to_numpy()[:count]
    # Under cross-fitting a member is held out too, but its answer is what made it one.
    scoring = ~np.isin(held_out, samples["id"])
    views = []
    for label in np.unique(labels[late]).tolist():
        own = scoring & (labels[held_out] == label)
        for rows, near in _clusters(features, late[labels[late] == label], held_out[own], seed):
            answers = right[own][near]
            held = float(answers.mean()) if len(answers) else None
            views.append(RareView(label, rows, len(answers), held))
    margins = samples.set_index("id")["margin"]
    return sorted(views, key=lambda view: margins[view.rows].mean())[:_SHOWN]


def _clusters(
    features: Array, rows: Array, unseen: Array, seed: int
) -> Iterator[tuple[Array, Array]]:
    """Each cluster's rows, and which of `unseen` lie as near its centre as half of them do."""
    if len(np.unique(features[rows], axis=0)) < 2 * _LEAST_MEMBERS:
        return
    basis = PCA(min(_DIMENSIONS, features.shape[1]), svd_solver="full").fit(features[rows])
    points, others = (
        (features[part] - basis.mean_) @ basis.components_.T for part in (rows, unseen)
    )
    count = int(np.clip(len(rows) // _USUAL_MEMBERS, *_CLUSTERS))
    clusters = KMeans(count, n_init=3, random_state=seed).fit(points)
    for index, centre in enumerate(clusters.cluster_centers_):
        members = clusters.labels_ == index
        if members.sum() >= _LEAST_MEMBERS:
            distance = cdist(points[members], centre[None])[:, 0]
            near = cdist(others, centre[None])[:, 0] <= np.median(distance)
            yield rows[members][distance.argsort()], near
