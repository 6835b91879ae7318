"""A name for a feature: chosen on half of a sample, and confirmed on the other half."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from featrace.arrays import Array
from featrace.checks.base import OWN, PLACE, Namer
from featrace.checks.content.sides import Sides
from featrace.data.dataset import Dataset
from featrace.stats.association import auroc, auroc_error

_MOST_CLASSES, _MOST_IMAGES = 6, 96
_MOST_OF_A_KIND = 16
# Models of this kind are trained to be read at about this scale.
_SHARPNESS = 100
_CONFIRMED, _CLEAR_OF_CHANCE = 0.8, 2.5
# A colour goes with most things, and says less than the thing does.
_PREFERENCE = {"colour": 0.5, "material": 0.7, "light": 0.8, OWN: 1.25}
_TINY = 1e-9


@dataclass(frozen=True)
class Naming:
    """`words` by class. The AUROCs are from samples that did not choose the words.

    for_the_cue: how well they tell the sides apart. by_class_names: the classes' own names.
    """

    facet: str
    words: dict[int, str] = field(hash=False)
    for_the_cue: float
    by_class_names: float


@dataclass(frozen=True, eq=False)
class _Sample:
    """`across`: it has no counter-examples, so the classes are compared with each other."""

    labels: Array
    sides: Array
    across: bool

    def comparisons(self, within_side: bool = False) -> Iterator[tuple[int, int, Array, Array]]:
        """Two sides, and images that should lean to the first more than some others do."""
        typical = self.sides == self.labels
        for side in np.unique(self.sides).tolist():
            for label in np.setdiff1d(self.labels, side).tolist():
                odd = (self.labels == label) & (self.sides == side)
                own, theirs = (typical & (self.labels == k) for k in (label, side))
                first, second = (theirs, odd) if within_side else (odd, own)
                if self.across:
                    first = theirs
                if first.any() and second.any():
                    yield side, label, first, second


def name_of(
    sides: Sides, across: bool, in_background: bool, dataset: Dataset, namer: Namer
) -> Naming | None:
    """None unless the words fit the feature better than they fit the class.

    `across` compares the classes' backgrounds, for a feature with hardly any counter-examples.
    """
    labels = dataset.labels
    rows = _sampled(sides, labels, across)
    facets = {n: own for n, own in namer.vocabulary.items() if n in (PLACE, OWN) or not across}
    shown = np.unique(np.r_[labels[rows], sides.side[rows]])
    own_names = [f"a photo of {dataset.classes[label].replace('_', ' ')}" for label in shown]
    phrases = [*own_names, *(prompt for facet in facets.values() for prompt in facet.values())]
    if (likeness := namer.likeness(rows, phrases, across)) is None:
        return None
    scores = _SHARPNESS * likeness
    edges = np.cumsum([len(shown), *map(len, facets.values())])
    by_class_name, *by_facet, _ = np.split(scores, edges, axis=1)
    choosing, confirming = (
        _Sample(labels[rows[half::2]], sides.side[rows[half::2]], across) for half in (0, 1)
    )
    options = []
    for name, values in zip(facets, by_facet, strict=True):
        chosen = _words(values[::2], choosing.sides)
        preference = 2 if in_background and name == PLACE else _PREFERENCE.get(name, 1)
        options.append((preference * _effect(values[::2], chosen, choosing), name, chosen, values))
    _, facet, chosen, values = max(options, key=lambda option: option[0])
    # Words that most sides share are only the nearest ones to something that has no name here.
    if 2 * len(set(chosen.values())) < len(chosen):
        return None
    fit, error = _fit(values[1::2], chosen, confirming)
    columns = {int(label): index for index, label in enumerate(shown)}
    classes_fit = _fit(by_class_name[1::2], columns, confirming)[0]
    if fit < max(_CONFIRMED, 0.5 + _CLEAR_OF_CHANCE * error):
        return None
    # Backgrounds with no subject in them cannot be named for the subject.
    if not across and fit <= max(classes_fit, _fit(values[1::2], chosen, confirming, True)[0]):
        return None
    spelled = list(facets[facet])
    return Naming(facet, {side: spelled[word] for side, word in chosen.items()}, fit, classes_fit)


def _sampled(sides: Sides, labels: Array, across: bool) -> Array:
    """Each kind of sample in a run of its own, so that every second row makes a fair half."""
    rows = np.random.default_rng(0).permutation(sides.examined)
    odd = sides.odd[rows]
    sizes = np.bincount(labels[rows], odd != across)
    classes = np.intersect1d(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES], labels[rows])
    count = min(_MOST_OF_A_KIND, _MOST_IMAGES // len(classes) // (1 if across else 2))
    chosen = []
    for label in classes:
        own = labels[rows] == label
        chosen.append(rows[own & ~odd][:count])
        if not across:
            against = rows[own & odd]
            chosen.append(against[np.argsort(-sides.against[against], kind="stable")[:count]])
    return np.concatenate(chosen)


def _words(values: Array, sides: Array) -> dict[int, int]:
    """For each side, the word that is most often the best there, and not on the other sides."""
    known = np.unique(sides)
    shares = np.stack([softmax(values[sides == side], axis=1).mean(axis=0) for side in known])
    best = (shares * (shares - shares.min(axis=0))).argmax(axis=1)
    return dict(zip(known.tolist(), best.tolist(), strict=True))


def _leanings(
    values: Array, words: dict[int, int], sample: _Sample, within_side: bool = False
) -> Iterator[tuple[Array, Array]]:
    for side, label, first, second in sample.comparisons(within_side):
        if side in words and label in words:
            lead = values[:, words[side]] - values[:, words[label]]
            yield lead[first], lead[second]


def _effect(values: Array, words: dict[int, int], sample: _Sample) -> float:
    """In standard deviations, which still rank words that all have an AUROC of 1."""
    effects = [
        (first - second.mean()) / (np.hypot(first.std(), second.std()) + _TINY)
        for first, second in _leanings(values, words, sample)
    ]
    return float(np.concatenate(effects).mean()) if effects else 0.0


def _fit(
    values: Array, words: dict[int, int], sample: _Sample, within_side: bool = False
) -> tuple[float, float]:
    """The AUROC over all comparisons, and its standard error if the words told nothing."""
    pairs = list(_leanings(values, words, sample, within_side))
    if not pairs:
        return 0.5, 0.5
    fit = np.average([auroc(*pair) for pair in pairs], weights=[len(pair[0]) for pair in pairs])
    typical = int(np.count_nonzero(sample.sides == sample.labels))
    others = typical if sample.across else len(sample.sides) - typical
    return float(fit), auroc_error(others, typical)
