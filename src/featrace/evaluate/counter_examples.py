"""The groups that spurious features divide each class into: typical samples and counter-examples.

`against` (features, N) is above zero where a sample goes against a feature.
"""

import numpy as np

from featrace.arrays import Array
from featrace.data.dataset import Dataset
from featrace.issues.intervention import Reweighting
from featrace.issues.issue import Issue, explained
from featrace.stats.accuracy import Sample

# A group counts as this many samples more than it has, so that one sample never carries a class.
DAMPING = 2
# Classes with fewer counter-examples than this among the scored rows are scored together.
_LEAST_ALONE = 5
_MOST_CLASSES_NAMED = 4


def unwanted(issues: list[Issue]) -> list[Issue]:
    """Those that a model should do without. A trace of another goes when that one does."""
    traces = explained(issues)
    return [
        issue
        for issue in issues
        if issue.kind and issue.intervention and issue.intervention.mitigate and issue not in traces
    ]


def reweightings(issues: list[Issue]) -> dict[Issue, Reweighting]:
    return {i: i.intervention for i in unwanted(issues) if isinstance(i.intervention, Reweighting)}


def counter_example_scores(issues: list[Issue], labels: Array) -> Array:
    found = [own.counter_examples(labels) for own in reweightings(issues).values()]
    return np.reshape(found, (len(found), len(labels)))


def patterns(against: Array, labels: Array) -> Array:
    """For each sample, a bit for each feature that it goes against.

    Those that go against several, and are too few to be a group, count under the first.
    """
    bits = (against > 0).T @ (1 << np.arange(len(against)))
    cells = labels << len(against) | bits
    _, group, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    return np.asarray(np.where(sizes[group] < _LEAST_ALONE, bits & -bits, bits))


def group_names(against: Array, dataset: Dataset) -> Array | None:
    """Each sample's group. Many classes share theirs, or each would be too small to judge."""
    if not len(against):
        return None
    cells = np.c_[dataset.labels, patterns(against, dataset.labels)]
    pairs, index = np.unique(cells, axis=0, return_inverse=True)
    names = [_in_words(bits, len(against)) for bits in pairs[:, 1]]
    if len(dataset.classes) <= _MOST_CLASSES_NAMED:
        names = [
            f"{dataset.classes[k]}: {name}" for k, name in zip(pairs[:, 0], names, strict=True)
        ]
    return np.asarray(np.array(names)[index.ravel()])


def balancing_weights(against: Array, labels: Array, rows: Array) -> Array:
    """For `rows`: the same total for each class and, nearly, for its groups. Their mean is 1."""
    cells = np.c_[labels, patterns(against, labels)][rows]
    groups = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    weights = 1 / (np.bincount(groups) + DAMPING)[groups]
    weights /= np.bincount(labels[rows], weights)[labels[rows]]
    return np.asarray(weights / weights.mean())


def even_sample(against: Array, dataset: Dataset, rows: Array, odds: float = 1) -> Sample:
    """`rows`, weighed as if each class had `odds` counter-examples to each typical sample."""
    cells = np.c_[dataset.labels, patterns(against, dataset.labels)][rows]
    groups, index, sizes = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    shares = odds ** np.array([int(own).bit_count() for own in groups[:, 1]], float)
    shares /= np.bincount(groups[:, 0], shares)[groups[:, 0]]
    groups[(sizes < _LEAST_ALONE) & (groups[:, 1] > 0), 0] = -1
    strata = np.unique(groups, axis=0, return_inverse=True)[1].ravel()
    sample = Sample.of(strata[index.ravel()], dataset.clusters[rows])
    return sample.weighed(np.bincount(strata, shares))


def without_the_doubtful(against: Array, labels: Array) -> Array:
    """Which samples are typical, or in the plainer half of their class's counter-examples."""
    odd = against > 0
    kept = ~odd
    for label in np.unique(labels[odd]):
        own = odd & (labels == label)
        kept |= own & (against >= np.median(against[own]))
    return np.asarray(kept)


def _in_words(bits: int, n_features: int) -> str:
    # These names are values in the table of weights, which users' programs select by.
    if not bits:
        return "typical"
    numbers = [str(bit + 1) for bit in range(n_features) if bits >> bit & 1]
    return "exceptions" if n_features == 1 else f"exceptions to cue {' and '.join(numbers)}"
