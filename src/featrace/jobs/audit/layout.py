"""The map: a layout of the samples' features in two dimensions.

t-SNE lays out a bounded random sample, and the rest are placed among their nearest neighbours in
it, as in Kobak and Berens, "The art of using t-SNE for single-cell transcriptomics" (2019).
"""

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from featrace.arrays import Array


@dataclass(frozen=True)
class Limits:
    """Set by cost: t-SNE takes about a millisecond for each sample that it is fitted on."""

    # It is fitted on this share of the samples, but on no fewer and no more than these.
    fitted_share: float = 0.02
    fitted: tuple[int, int] = (1000, 2000)
    most_placed: int = 100_000
    least_distinct: int = 10


LIMITS = Limits()
_COMPONENTS, _NEIGHBOURS, _BATCH = 40, 5, 5000
_PERPLEXITY, _LEARNING_RATE, _ITERATIONS, _ANGLE = 20, 60, 350, 0.8
# In standard deviations, so that one column's long tail does not set every distance.
_CLIPPED_AT = 5


def layout(features: Array, seed: int) -> Array:
    """(N, 2), between 0 and 1 on one scale. It is NaN for the rows that were not placed."""
    count, generator = len(features), np.random.default_rng(seed)
    places = np.full((count, 2), np.nan)
    rows = generator.permutation(count)[: LIMITS.most_placed]
    size = int(np.clip(LIMITS.fitted_share * count, *LIMITS.fitted))
    sample = np.unique(np.asarray(features[rows[:size]], float), axis=0)
    if len(sample) < LIMITS.least_distinct:
        return places
    mean, spread = sample.mean(axis=0), sample.std(axis=0)

    def scaled(matrix: Array) -> Array:
        scores = (matrix - mean) / np.where(spread > 0, spread, np.inf)
        return np.asarray(scores.clip(-_CLIPPED_AT, _CLIPPED_AT), np.float32)

    reduction = PCA(min(_COMPONENTS, *sample.shape), random_state=0).fit(scaled(sample))
    reduced = reduction.transform(scaled(sample))
    anchors, index = _tsne(reduced, generator), NearestNeighbors(algorithm="brute").fit(reduced)
    for batch in np.array_split(np.sort(rows), len(rows) // _BATCH + 1):
        found = index.kneighbors(reduction.transform(scaled(features[batch])), _NEIGHBOURS)
        places[batch] = _among(anchors, *found)
    places -= np.nanmin(places, axis=0)
    return np.asarray(places / np.nanmax(places))


def _tsne(points: Array, generator: np.random.Generator) -> Array:
    # The first two components, as usual. The noise stands in for a second where there is none.
    start = generator.normal(scale=1e-6, size=(len(points), 2))
    start[:, : points.shape[1]] += 1e-4 * points[:, :2] / points[:, 0].std()
    # scikit-learn's own least learning rate would scatter a small set.
    perplexity, rate = min(_PERPLEXITY, len(points) / 4), min(_LEARNING_RATE, len(points) / 12)
    model = TSNE(
        perplexity=perplexity, learning_rate=rate, max_iter=_ITERATIONS, angle=_ANGLE, init=start
    )
    # Threads would sum in another order each time, and t-SNE amplifies the difference.
    with threadpool_limits(1, "openmp"):
        return np.asarray(model.fit_transform(points), float)


def _among(anchors: Array, distances: Array, neighbours: Array) -> Array:
    """A neighbour counts less the further it is on the map from the nearest one.

    A plain mean would put a sample in the empty space between two clusters.
    """
    near = anchors[neighbours]
    apart = np.square(near - near[:, :1]).sum(axis=2)
    weights = 1 / (np.square(distances, dtype=float) + 1e-12) / (1 + apart)
    return np.asarray(np.einsum("nk,nkd->nd", weights / weights.sum(axis=1, keepdims=True), near))
