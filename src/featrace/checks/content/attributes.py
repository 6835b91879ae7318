"""Does a named attribute explain the early probe's mistakes, and is it other than the class?"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from featrace.arrays import Array
from featrace.checks.base import Namer
from featrace.checks.content.fast import FastFeature
from featrace.checks.content.naming import Naming, Survey
from featrace.checks.content.signs import learnable
from featrace.data.dataset import Dataset
from featrace.stats.association import agreement, auroc
from featrace.stats.columns import within_classes


@dataclass(frozen=True)
class Limits:
    """Set on correlations built in CelebA and PACS, and on the guard's ordinary sets."""

    most_classes: int = 4
    most_mistakes: int = 16
    # So many mistakes must have the value of the class that they were taken for, and such a share.
    least_explained: int = 2
    least_share: float = 0.25
    # That must be more than a random sample has, at this level.
    level: float = 0.02
    # From this correlation within the classes, the attribute says what the class names say.
    restates: float = 0.7
    # AUROCs for the class among samples that share a value, less so many standard errors.
    by_names: tuple[float, float] = (0.55, 1)
    by_learning: tuple[float, float] = (0.6, 2)


_LIMITS = Limits()


@dataclass(frozen=True, eq=False)
class Explanation:
    """`mistakes` were shown to the namer, and the attribute `explains` some of those rows.

    beside_the_subject: these still show their own class, so the attribute is not that class.
    """

    naming: Naming
    survey: Survey
    mistakes: Array
    explains: Array
    beside_the_subject: bool


def explanation(
    fast: FastFeature, likely: bool, rows: Array, dataset: Dataset, namer: Namer
) -> Explanation | None:
    """`rows` may be sampled, and are in random order.

    If the feature is `likely` spurious by its own signs, the question is only what it is. Its
    counter-examples are then compared with its typical samples, which shows a weak correlation too.
    """
    labels, odd = dataset.labels, np.isin(rows, fast.space.rows[fast.sides != fast.space.labels])
    mistakes, taken_for = _worst_mistakes(fast, rows[odd] if likely else rows, labels)
    rows = rows[~odd] if likely else rows
    if len(mistakes) < _LIMITS.least_explained:
        return None
    classes = np.union1d(labels[mistakes], taken_for)
    survey, options = Survey.of(namer, labels, rows[np.isin(labels[rows], classes)]), []
    for selected in survey.selected():
        asked, explained = _explained(selected, survey, mistakes, taken_for)
        if explained.sum() >= max(_LIMITS.least_explained, _LIMITS.least_share * asked.sum()):
            options.append((explained.sum(), selected))
    for _, selected in sorted(options, key=lambda option: -option[0]):
        if (naming := survey.confirmed(selected)) is None or _restates(naming, survey, dataset):
            continue
        asked, explained = _explained(naming, survey, mistakes, taken_for)
        chance = binom.sf(explained.sum() - 1, asked.sum(), _share_with_another(naming, survey))
        if chance < _LIMITS.level and explained.sum() >= _LIMITS.least_explained:
            odd, sides = mistakes[explained], taken_for[explained]
            beside = _told_by_names(odd, sides, survey, dataset) or _learned(odd, sides, fast)
            return Explanation(naming, survey, mistakes, odd, beside)
    return None


def _worst_mistakes(fast: FastFeature, rows: Array, labels: Array) -> tuple[Array, Array]:
    """Among the classes of the very worst: their rows, and the class that each was taken for."""
    space, depth = fast.space, fast.positions.max(axis=1)
    order = np.argsort(-depth, kind="stable")
    order = order[(depth[order] > 0) & np.isin(space.rows[order], rows)]
    mistakes, taken_for = space.rows[order], space.classes[fast.positions[order].argmax(axis=1)]
    pairs = np.c_[labels[mistakes], taken_for]
    involved = np.bincount(pairs[: _LIMITS.most_mistakes].ravel(), minlength=1)
    classes = np.argsort(-involved, kind="stable")[: _LIMITS.most_classes]
    kept = np.flatnonzero(np.isin(pairs, classes).all(axis=1))[: _LIMITS.most_mistakes]
    return mistakes[kept], taken_for[kept]


def _explained(
    naming: Naming, survey: Survey, mistakes: Array, taken_for: Array
) -> tuple[Array, Array]:
    """Which mistakes the attribute could explain, and which have the other class's value."""
    own, theirs = (_values_of(naming, k) for k in (survey.labels[mistakes], taken_for))
    asked = (own != theirs) & (own != "") & (theirs != "")
    return asked, asked & (
        survey.logits(naming.facet, mistakes).idxmax(axis=1) == theirs
    ).to_numpy()


def _values_of(naming: Naming, labels: Array) -> Array:
    return np.array([naming.words.get(label, "") for label in labels.tolist()], object)


def _share_with_another(naming: Naming, survey: Survey) -> float:
    """How often a random sample has the value of one other class, by the rule of succession."""
    values = survey.logits(naming.facet, survey.rows).idxmax(axis=1).to_numpy()
    labels, found = survey.labels[survey.rows], []
    for pair in naming.pairs():
        found += [values[labels == own] == naming.words[other] for own, other in (pair, pair[::-1])]
    every = np.concatenate(found)
    return float((every.sum() + 1) / (len(every) + 2))


def _restates(naming: Naming, survey: Survey, dataset: Dataset) -> bool:
    """As snow restates "winter": the same samples lean to the value and to the class's name."""
    logits, found = survey.logits(naming.facet, survey.rows), []
    labels = survey.labels[survey.rows]
    for pair in naming.pairs():
        by_name = _lead_by_names(survey, survey.rows, pair, dataset)
        own = np.isin(labels, pair)
        leads = naming.lead(logits, *pair)[own], by_name[own]
        found.append(agreement(*(within_classes(lead, labels[own]) for lead in leads)))
    return bool(np.mean(found) >= _LIMITS.restates)


def _lead_by_names(survey: Survey, rows: Array, pair: tuple[int, int], dataset: Dataset) -> Array:
    logits = survey.namer.likeness(rows, [dataset.classes[label] for label in pair])
    return np.asarray(logits[:, 0] - logits[:, 1])


def _told_by_names(odd: Array, sides: Array, survey: Survey, dataset: Dataset) -> bool:
    """Whether the class names tell counter-examples from the class that they were taken for."""
    others, areas = np.setdiff1d(survey.rows, odd), []
    for pair in np.unique(np.c_[survey.labels[odd], sides], axis=0).tolist():
        own = odd[(survey.labels[odd] == pair[0]) & (sides == pair[1])]
        rows = np.concatenate([own, others[survey.labels[others] == pair[1]]])
        leads = np.split(_lead_by_names(survey, rows, tuple(pair), dataset), [len(own)])
        areas += [float(auroc(*leads))] * len(own)
    return _clears(float(np.mean(areas)), len(odd), _LIMITS.by_names)


def _learned(odd: Array, sides: Array, fast: FastFeature) -> bool:
    """For classes whose names say nothing. Wrong labels cannot be learned."""
    space, every = fast.space, fast.space.labels.copy()
    every[np.searchsorted(space.rows, odd)] = np.searchsorted(space.classes, sides)
    return _clears(learnable(space, every), len(odd), _LIMITS.by_learning)


def _clears(area: float, count: int, limit: tuple[float, float]) -> bool:
    return bool(area - limit[1] / np.sqrt(12 * count) >= limit[0])
