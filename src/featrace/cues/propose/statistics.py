"""Candidates from the bank of statistics: single ones, and the best blend of each family."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from featrace.arrays import Array
from featrace.cues.candidate import Candidate
from featrace.cues.description import Description
from featrace.cues.families import COMBINED, family_named
from featrace.cues.propose.rivals import class_means, lower_half
from featrace.represent.pixels import statistics
from featrace.represent.pixels.planes import Planes

ALL_FAMILIES = tuple(statistics.FAMILIES)
_SHRINKAGE = 0.03
_LEAST_EXCESS = 0.08
# A cut explains 0.64 of a bell curve's variance.
_CLEAR_CUT = 0.75


@cache
def columns() -> tuple[Array, Array]:
    """The family and the name of each column of the whole table."""
    pairs = [(family, name) for family in ALL_FAMILIES for name in statistics.names(family)]
    return np.array([pair[0] for pair in pairs]), np.array([pair[1] for pair in pairs])


@dataclass(frozen=True, eq=False)
class Blend:
    """A weighted sum of columns of the table."""

    weights: Array

    def of_table(self, table: Array) -> Array:
        return np.asarray(table @ self.weights)

    def __call__(self, planes: Planes) -> Array:
        families = columns()[0]
        needed = tuple(dict.fromkeys(families[self.weights != 0].tolist()))
        return np.asarray(
            statistics.table(planes, needed) @ self.weights[np.isin(families, needed)]
        )


def propose(table: Array, labels: Array, n_classes: int) -> Iterator[Candidate]:
    """Candidates for every class, from the whole table of the selecting half."""
    families, names = columns()
    table = table.astype(np.float64)
    members = {int(c): table[labels == c] for c in np.unique(labels)}
    quantiles = {c: np.quantile(rows, [0.02, 0.5, 0.98], axis=0) for c, rows in members.items()}
    scatter = {c: _scatter(rows) for c, rows in members.items()}
    total_scatter, total = np.sum(list(scatter.values()), axis=0), table.sum(axis=0)

    candidate = partial(_candidate, table, labels, n_classes)
    for target, own in members.items():
        low, middle, high = np.median([q for c, q in quantiles.items() if c != target], axis=0)
        # Shares of the class beyond the others' tail, and far beyond it: (2 reaches, 2 signs, F).
        beyond = np.array(
            [
                [
                    (own > high + far * (high - middle)).mean(0),
                    (own < low - far * (middle - low)).mean(0),
                ]
                for far in (0, 0.75)
            ]
        )
        others = len(table) - len(own)
        covariance = (total_scatter - scatter[target]) / others
        centre = (total - own.sum(axis=0)) / others
        for family in (*ALL_FAMILIES, COMBINED.name):
            chosen = (families == family) | (family == COMBINED.name)
            picks = [np.unravel_index((share * chosen).argmax(), share.shape) for share in beyond]
            picks = [pick for pick in dict.fromkeys(picks) if chosen[pick[1]]]
            for side, column in picks if family != COMBINED.name else ():
                weights = np.where(np.arange(len(names)) == column, 1.0 - 2 * side, 0)
                yield candidate(target, family, weights, int(column), 1 - 2 * int(side))
            offsets, spread = own[:, chosen] - centre[chosen], covariance[np.ix_(chosen, chosen)]
            fits = (_discriminant, _two_groups) if family == COMBINED.name else (_discriminant,)
            for fit in fits if picks else ():
                weights = np.zeros(len(names))
                weights[chosen] = fit(offsets, spread)
                if weights.any():
                    side, column = picks[0]
                    yield candidate(target, family, weights, int(column), 1 - 2 * int(side))


def propose_splits(table: Array, labels: Array, n_classes: int, target: int) -> Iterator[Candidate]:
    """For a class that its subject sets apart: each family's way of parting the class in two."""
    families, names = columns()
    table = table.astype(np.float64)
    own, others = table[labels == target], table[labels != target]
    clarity, cuts = _best_cuts(own)
    # The carriers are the part that the other classes lack.
    excess = (own > cuts).mean(axis=0) - (others > cuts).mean(axis=0)
    lopsided = np.abs(excess) > _LEAST_EXCESS
    # A clear cut that every class shares would draw any blend to itself.
    useful = lopsided | (clarity < _CLEAR_CUT)
    for family in ALL_FAMILIES:
        chosen = (families == family) & useful
        if not (chosen & lopsided).any():
            continue
        column = int(np.where(chosen & lopsided, clarity, -1).argmax())
        sign = float(np.sign(excess[column]))
        single = np.where(np.arange(len(names)) == column, sign, 0)
        for name, among in ((family, single != 0), (family, chosen), (COMBINED.name, useful)):
            weights = single.copy()
            if (count := int(among.sum())) > 1:
                weights[among] = _refit_groups(
                    own[:, among], np.zeros((count, count)), single[among]
                )
            proposed = _candidate(table, labels, n_classes, target, name, weights, column, sign)
            yield replace(proposed, promise=float(_best_cuts(own @ weights[:, None])[0][0]))


def _candidate(
    table: Array,
    labels: Array,
    n_classes: int,
    target: int,
    family: str,
    weights: Array,
    lead: int,
    sign: float,
) -> Candidate:
    scores = table @ weights
    reference = lower_half(class_means(scores, labels, n_classes), target)
    limit = np.quantile(scores[np.isin(labels, reference)], 0.98)
    return Candidate(
        family=family_named(family),
        description=Description("statistic", str(columns()[1][lead]), high=sign > 0),
        target=target,
        reference=reference,
        scorer=Blend(weights),
        promise=float((scores[labels == target] > limit).mean()),
        blended=bool(np.count_nonzero(weights) > 1),
    )


def _best_cuts(values: Array) -> tuple[Array, Array]:
    """For each column, the share of its variance that a cut in two explains, and that cut."""
    ordered, sizes = np.sort(values, axis=0), np.arange(1, len(values))[:, None]
    between = np.cumsum(ordered - ordered.mean(axis=0), axis=0)[:-1] ** 2 / (sizes * sizes[::-1])
    best, each = between.argmax(axis=0), np.arange(values.shape[1])
    cuts = (ordered[best, each] + ordered[best + 1, each]) / 2
    return between[best, each] / (values.var(axis=0) + 1e-6), cuts


def _scatter(rows: Array) -> Array:
    centred = rows - rows.mean(axis=0)
    return np.asarray(centred.T @ centred)


def _discriminant(offsets: Array, covariance: Array) -> Array:
    """Fisher's direction, refitted to the images that stand out: a cue may be on only a few."""
    inverse = np.linalg.inv(covariance + _floor(offsets, covariance))
    carriers = np.ones(len(offsets), bool)
    for _ in range(3):
        weights = inverse @ offsets[carriers].mean(axis=0)
        carriers = offsets @ weights > 2 * np.sqrt(max(weights @ covariance @ weights, 0))
        if carriers.sum() < 10:
            break
    return np.asarray(weights)


def _two_groups(offsets: Array, covariance: Array) -> Array:
    """The direction that best parts the class itself in two, where its subject cancels out."""
    return _refit_groups(offsets, covariance, _discriminant(offsets, covariance))


def _refit_groups(offsets: Array, covariance: Array, weights: Array) -> Array:
    scatter, floor = _scatter(offsets), _floor(offsets, covariance)
    for _ in range(6):
        scores = offsets @ weights
        upper = scores > _best_cuts(scores[:, None])[1]
        if min(upper.sum(), (~upper).sum()) < 10:
            break
        step = offsets[upper].mean(axis=0) - offsets[~upper].mean(axis=0)
        within = scatter / len(offsets) - upper.var() * np.outer(step, step)
        weights = np.linalg.solve((within + covariance) / 2 + floor, step)
    return weights


def _floor(offsets: Array, covariance: Array) -> Array:
    # The class's own spread keeps a statistic that is constant elsewhere from taking over.
    return np.diag(_SHRINKAGE * (np.diag(covariance) + 0.1 * offsets.var(axis=0)) + 1e-6)
