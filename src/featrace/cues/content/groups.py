"""The groups that cues made of content divide each class into: typical samples and exceptions."""

from collections.abc import Sequence

import numpy as np

from featrace.arrays import Array
from featrace.cues.cue import Cue
from featrace.data.dataset import Dataset
from featrace.stats.accuracy import Sample

# A group counts as this many samples more than it has, so that one image never carries a class.
_DAMPING = 2
# Classes with fewer exceptions than this among the scored rows are scored together.
_LEAST_ALONE = 5


def balanced_away(cues: Sequence[Cue]) -> list[Cue]:
    """The cues that a model should do without, and that only their exceptions can price."""
    return [cue for cue in cues if cue.content and cue.flagged]


def patterns(cues: Sequence[Cue], labels: Array) -> Array:
    """For each sample, a bit for each cue that it goes against."""
    odd = [cue.content.odd(labels) for cue in cues if cue.content]
    return np.asarray(sum((mask << bit for bit, mask in enumerate(odd)), np.zeros_like(labels)))


def group_names(cues: Sequence[Cue], dataset: Dataset) -> Array:
    pairs, index = np.unique(
        np.c_[dataset.labels, patterns(cues, dataset.labels)], axis=0, return_inverse=True
    )
    names = [f"{dataset.classes[label]}: {_in_words(bits, len(cues))}" for label, bits in pairs]
    return np.asarray(np.array(names)[index.ravel()])


def balancing_weights(cues: Sequence[Cue], labels: Array, rows: Array) -> Array:
    """For `rows`: the same total for each class and, nearly, for its groups. Their mean is 1."""
    groups = np.unique(
        np.c_[labels, patterns(cues, labels)][rows], axis=0, return_inverse=True
    )[1].ravel()
    weights = 1 / (np.bincount(groups) + _DAMPING)[groups]
    weights /= np.bincount(labels[rows], weights)[labels[rows]]
    return np.asarray(weights / weights.mean())


def even_sample(cues: Sequence[Cue], dataset: Dataset, rows: Array, odds: float = 1) -> Sample:
    """`rows`, weighed as if each class had `odds` exceptions to each typical sample."""
    labels, bits = dataset.labels[rows], patterns(cues, dataset.labels)[rows]
    groups, index, sizes = np.unique(
        np.c_[labels, bits], axis=0, return_inverse=True, return_counts=True
    )
    shares = odds ** np.array([int(own).bit_count() for own in groups[:, 1]], float)
    shares /= np.bincount(groups[:, 0], shares)[groups[:, 0]]
    groups[(sizes < _LEAST_ALONE) & (groups[:, 1] > 0), 0] = -1
    strata = np.unique(groups, axis=0, return_inverse=True)[1].ravel()
    sample = Sample.of(strata[index.ravel()], dataset.clusters[rows])
    return sample.weighed(np.bincount(strata, shares))


def _in_words(bits: int, n_cues: int) -> str:
    if not bits:
        return "typical"
    numbers = [str(bit + 1) for bit in range(n_cues) if bits >> bit & 1]
    return "exceptions" if n_cues == 1 else f"exceptions to cue {' and '.join(numbers)}"
