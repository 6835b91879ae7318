"""What a probe is trained on. Its memory follows the rows, and not rows times classes."""

import numpy as np
from scipy import sparse

from featrace.arrays import Array
from featrace.data.blocks import Rows


class Examples:
    """`features` (N, D) and `targets` (N, classes), with each row's weight and cluster.

    The features are not copied. The targets may be dense or sparse, and are held sparse.
    """

    def __init__(
        self,
        features: Array | Rows,
        targets: Array | sparse.csr_array,
        weights: Array,
        clusters: Array,
    ) -> None:
        self.features, self.targets = Rows.of(features), sparse.csr_array(targets, dtype=float)
        self.weights, self.clusters = weights, clusters

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def n_classes(self) -> int:
        return int(self.targets.shape[1])

    @property
    def labels(self) -> Array:
        if (np.diff(self.targets.indptr) == 1).all():
            return np.asarray(self.targets.indices, int)
        return np.asarray(self.targets.argmax(axis=1))

    def take(self, rows: Array) -> "Examples":
        return Examples(
            self.features.take(rows), self.targets[rows], self.weights[rows], self.clusters[rows]
        )

    def balanced(self) -> "Examples":
        """With the same total weight for each class."""
        mass = self.weights @ self.targets
        weights = self.weights * (self.targets @ (1 / np.where(mass, mass, 1)))
        return Examples(self.features, self.targets, weights, self.clusters)


def one_hot(labels: Array, n_classes: int) -> sparse.csr_array:
    cells = np.ones(len(labels)), labels, np.arange(len(labels) + 1)
    return sparse.csr_array(cells, shape=(len(labels), n_classes))
