"""Is the model clearly worse on the user's test split than in validation?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.dataset import Dataset
from featrace.issues.issue import NEVER, Gallery, Issue, Scale, Statement, scores_on, spread
from featrace.issues.words import class_list, joined, percent, points, quoted
from featrace.stats.accuracy import Estimate, Sample, accuracy, unpaired_difference

if TYPE_CHECKING:
    from featrace.evaluate.study import Study


@dataclass(frozen=True)
class Limits:
    """Two splits of one source differ by a point or two, which a large set can tell from chance."""

    least_gap: float = 0.03


_LIMITS = Limits()
_CLASSES_SHOWN = 3


class Shift(Check):
    name = "shift"
    requires = ("model",)

    def run(self, context: Context) -> CheckResult:
        dataset, study, labels = context.dataset, context.study, context.dataset.labels
        assert study is not None
        shared = np.intersect1d(labels[study.evaluator.rows], labels[context.split.test])
        if not len(shared):
            return CheckResult.skipped("There is no test split.")
        sides = [
            rows[np.isin(labels[rows], shared)]
            for rows in (study.evaluator.rows, context.split.test)
        ]
        right = study.predictions() == labels
        held, tested = (_accuracy(right, rows, dataset) for rows in sides)
        gap = unpaired_difference(held, tested)
        if gap.value < _LIMITS.least_gap or gap.interval[0] <= 0 or _is_explained(tested, study):
            return CheckResult.ran()
        return CheckResult.ran([_issue(right, sides, gap, dataset)])


def _accuracy(right: Array, rows: Array, dataset: Dataset) -> Estimate:
    return accuracy(right[rows], Sample.of(dataset.labels[rows], dataset.clusters[rows]))


def _is_explained(tested: Estimate, study: "Study") -> bool:
    """A test split without the shortcut is meant to read lower, and that finding says so."""
    return bool(study.evaluator.unwanted) and tested.interval[1] >= study.clean_range[0]


def _issue(right: Array, sides: list[Array], gap: Estimate, dataset: Dataset) -> Issue:
    labels, (held, test) = dataset.labels, sides
    by_class = {
        label: [_accuracy(right, rows[labels[rows] == label], dataset) for rows in sides]
        for label in np.unique(labels[test]).tolist()
    }
    falls = {label: unpaired_difference(*pair) for label, pair in by_class.items()}
    worst = sorted(falls, key=lambda label: -falls[label].interval[0])[:_CLASSES_SHOWN]
    worst = [label for label in worst if falls[label].interval[0] > 0] or worst[:1]
    names = {label: quoted(dataset.classes[label]) for label in worst}
    changes = [
        f"{names[k]} from {percent(by_class[k][0].value)} to {percent(by_class[k][1].value)}"
        for k in worst
    ]
    missed, galleries = test[~right[test]], []
    for label in worst:
        galleries += [
            Gallery(f"{names[label]} in validation", spread(held[labels[held] == label])),
            Gallery(f"{names[label]}, missed in the test split", missed[labels[missed] == label]),
        ]
    before, after = (percent(_accuracy(right, rows, dataset).value) for rows in sides)
    low, high = (round(100 * end) for end in gap.interval)
    statement = Statement(
        title=(
            f"Accuracy falls from {before} in validation to {after} on the test split, "
            f"most for {class_list(worst, dataset)}"
        ),
        details=f"The largest falls: {joined(changes)}.",
        cost=f"Validation overstates the test accuracy by {points(gap.value)} ({low} to {high}).",
        accuracy_cost=gap.value,
        certainty="confirmed",
        action=(
            f"Compare the examples. Collect training {dataset.noun}s under the test split's "
            "conditions, and validate on whole sessions or sources."
        ),
        galleries=tuple(galleries),
    )
    return Issue(
        kind="shift",
        key=(),
        scores=scores_on(missed, len(dataset)),
        evidence=statement,
        classes=tuple(worst),
        scale=Scale(NEVER, NEVER),
    )
