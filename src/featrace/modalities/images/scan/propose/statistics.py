"""Candidates from the bank of statistics: single ones, and blends of each family and of several."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from featrace.arrays import Array
from featrace.modalities.images.pixels import statistics
from featrace.modalities.images.pixels.batch import ImageBatch
from featrace.modalities.images.pixels.statistics import columns, in_the_frame
from featrace.modalities.images.scan.candidate import Candidate
from featrace.modalities.images.scan.description import Description
from featrace.modalities.images.scan.families import COMBINED, Family, family_named
from featrace.modalities.images.scan.flag.traits import Context
from featrace.modalities.images.scan.propose.splits import best_splits


@dataclass(frozen=True)
class Limits:
    """Set on artefacts planted in CIFAR-10 and in eight domains of photographs."""

    shrinkage: float = 0.03
    tail: float = 0.02
    least_standing_out: int = 10
    # A class of fewer images than this in the selection half has too few to show two parts.
    least_to_split: int = 20
    # Of a blend of several families.
    splits: int = 3


_LIMITS = Limits()
_OF_LIGHT = ("tone", "colour", "cast", "shading", "extremes")


@dataclass(frozen=True, eq=False)
class Blend:
    """A weighted sum of columns of the table, each held within `low` and `high`."""

    weights: Array
    low: Array | float = -np.inf
    high: Array | float = np.inf

    @property
    def needs_the_grain(self) -> bool:
        return bool(self.weights[~in_the_frame()].any())

    def of_table(self, table: Array) -> Array:
        return np.asarray(table.clip(self.low, self.high) @ self.weights)

    def __call__(self, batch: ImageBatch) -> Array:
        families = columns()[0]
        needed = tuple(dict.fromkeys(families[self.weights != 0].tolist()))
        table = np.zeros((len(batch.pixels), len(families)))
        table[:, np.isin(families, needed)] = statistics.table(batch, needed)
        return self.of_table(table)


def propose(own: Array, others: Array, target: int) -> Iterator[Candidate]:
    """Candidates for one class, from its rows of the table and from a sample of the others'."""
    own, others = own.astype(np.float64), others.astype(np.float64)
    low, median, high = np.quantile(others, [_LIMITS.tail, 0.5, 1 - _LIMITS.tail], axis=0)
    own_low, own_high = np.quantile(own, [_LIMITS.tail, 1 - _LIMITS.tail], axis=0)
    # A few odd images would otherwise steer every blend.
    limits = np.minimum(low, own_low), np.maximum(high, own_high)
    held, others_held = own.clip(*limits), others.clip(*limits)
    # Shares of the class beyond the others' tail, and far beyond it: (2 reaches, 2 signs, F).
    beyond = np.array(
        [
            [own > high + far * (high - median), own < low - far * (median - low)]
            for far in (0, 0.75)
        ]
    ).mean(axis=2)

    both, of_light = np.concatenate([held, others_held]), np.isin(columns()[0], _OF_LIGHT)
    both -= both.mean(axis=0)

    def candidate(family: Family, blend: Blend, side: int, lead: int) -> Candidate:
        scores = both @ blend.weights
        limit = np.sort(scores[len(own) :])[int((1 - _LIMITS.tail) * (len(others) - 1))]
        # These add up to the score's variance.
        parts = (scores @ both) * blend.weights
        return Candidate(
            family=family,
            description=Description("statistic", str(columns()[1][lead]), high=side == 0),
            target=target,
            scorer=blend,
            promise=float((scores[: len(own)] > limit).mean()),
            context=Context(light=float(np.clip(parts @ of_light / (parts.sum() + 1e-9), 0, 1))),
            blended=bool(np.count_nonzero(blend.weights) > 1),
        )

    for family, chosen in _groups():
        picks = [divmod(int((share * chosen + chosen).argmax()), len(chosen)) for share in beyond]
        for side, column in dict.fromkeys(picks) if family is not COMBINED else ():
            single = np.where(np.arange(len(chosen)) == column, 1.0 - 2 * side, 0)
            yield candidate(family, Blend(single), side, column)
        tables = held[:, chosen], others_held[:, chosen]
        fits = _discriminant(*tables)
        if len(own) >= _LIMITS.least_to_split:
            fits += best_splits(*tables, most=_LIMITS.splits if family is COMBINED else 1)
        for fitted in fits:
            weights = np.zeros(len(chosen))
            weights[chosen] = fitted
            yield candidate(family, Blend(weights, *limits), *picks[0])


@cache
def _groups() -> list[tuple[Family, Array]]:
    """The sets of columns that are blended."""
    families, frame = columns()[0], in_the_frame()
    several = (np.isin(families, _OF_LIGHT), frame, ~frame, frame | ~frame)
    each = [(family_named(name), families == name) for name in statistics.FAMILIES]
    return [*each, *((COMBINED, chosen) for chosen in several)]


def _discriminant(own: Array, others: Array) -> list[Array]:
    """Fisher's direction, refitted to the images that stand out: only a few may be affected."""
    offsets, centred = own - others.mean(axis=0), others - others.mean(axis=0)
    covariance = centred.T @ centred / len(others)
    # The class's own spread keeps a statistic that is constant elsewhere from taking over.
    shrinkage = _LIMITS.shrinkage + 0.2 * len(covariance) / len(others)
    floor = np.diag(shrinkage * (np.diag(covariance) + 0.1 * offsets.var(axis=0)) + 1e-6)
    inverse, affected = np.linalg.inv(covariance + floor), np.ones(len(own), bool)
    for _ in range(3):
        weights = inverse @ offsets[affected].mean(axis=0)
        affected = offsets @ weights > 2 * np.sqrt(max(weights @ covariance @ weights, 0))
        if affected.sum() < _LIMITS.least_standing_out:
            break
    return [weights] if weights.any() else []
