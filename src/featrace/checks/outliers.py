"""Are some samples unlike all the rest: off-topic, or broken?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.blocks import blocks
from featrace.data.dataset import TRAIN, VALIDATION
from featrace.data.split import LEAST_PER_CLASS
from featrace.data.wording import counted
from featrace.issues.issue import NEVER, Gallery, Issue, Scale, Statement, scores_on, spread
from featrace.stats.device import product
from featrace.stats.held_out_groups import standardiser


@dataclass(frozen=True)
class Limits:
    """Set on the guard's datasets, with and without images from the other sets."""

    # Robust standard deviations above the usual distance of the sample's class, in logarithms.
    far: float = 5.0
    least_ratio: float = 1.25
    # Outliers may resemble each other, up to this share of the data. More are a part of it.
    most: float = 0.05


_LIMITS = Limits()
_MOST_COMPARED, _LEAST_NEIGHBOURS = 2000, 5


class Outliers(Check):
    """Distances are to samples of any class, so a wrong label makes no outlier."""

    name = "outliers"
    requires = ("embeddings", "all labels")

    def run(self, context: Context) -> CheckResult:
        assert context.embeddings is not None
        dataset, rows = context.dataset, context.dataset.rows_of(TRAIN, VALIDATION)
        compared, labels = spread(dataset.distinct(rows), _MOST_COMPARED), dataset.labels[rows]
        if len(compared) < 2 * LEAST_PER_CLASS:
            return CheckResult.too_few(LEAST_PER_CLASS)
        half_a_class = np.median(np.bincount(labels[compared])) / 2
        rank = int(max(min(_LIMITS.most * len(compared), half_a_class), _LEAST_NEIGHBOURS))
        reach = _reach(context.embeddings.matrix[: len(rows)], compared, rank)
        logarithms = pd.Series(np.log(reach + 1e-9))
        excess = (logarithms - logarithms.groupby(labels).transform("median")).to_numpy()
        bar = _LIMITS.far * median_abs_deviation(excess, scale="normal")
        far = np.flatnonzero(excess > max(bar, np.log(_LIMITS.least_ratio)))
        known = [own.affected for own in context.issues if own.kind == "outliers"]
        far = far[~np.any([np.zeros(len(dataset), bool), *known], axis=0)[far]]
        if not 0 < len(far) <= _LIMITS.most * len(rows):
            return CheckResult.ran()
        far = far[np.argsort(-excess[far], kind="stable")]
        statement = Statement(
            title=(
                f"{counted(len(far), dataset.noun)} {'are' if far[1:].size else 'is'} "
                "unlike the rest of the data"
            ),
            details="Such samples are off-topic, broken, or a rare view of their class.",
            cost="A model can only memorise them.",
            step="drop",
            action="Look at them, and leave out those that no label fits.",
            rows=far,
            galleries=(
                Gallery("Unlike the rest", far),
                Gallery("Typical", spread(np.flatnonzero(excess <= 0))),
            ),
        )
        scores, scale = scores_on(far, len(dataset), excess[far]), Scale(0.02, NEVER)
        return CheckResult.ran(
            [Issue(kind="outliers", key=(), scores=scores, evidence=statement, scale=scale)]
        )


def _reach(features: Array, compared: Array, rank: int) -> Array:
    """Each row's standardised distance to its neighbour of that `rank` among the `compared`."""
    standardise, reach = standardiser(features), np.empty(len(features))
    others = standardise(features[compared])
    squares, others = np.einsum("nd,nd->n", others, others), -2 * others.T
    for block in blocks(len(features), len(compared), "Looking for outliers"):
        points = standardise(features[block])
        partial = product(points, others)
        partial += squares
        partial.partition(rank, axis=1)
        reach[block] = partial[:, rank] + np.einsum("nd,nd->n", points, points)
    return np.asarray(np.sqrt(reach.clip(0)))
