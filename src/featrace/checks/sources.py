"""Does a class come wholly from a source of its own?"""

from dataclasses import dataclass, replace

import numpy as np

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.dataset import Dataset
from featrace.data.split import LEAST_PER_CLASS
from featrace.issues.feature import (
    WHOLE_CLASS,
    Feature,
    class_shares,
    examined_rows,
    feature_of,
    flagged_features,
)
from featrace.issues.intervention import Exclusion
from featrace.issues.issue import Gallery, Issue, Precedence, Scale, Statement, spread
from featrace.issues.words import class_list
from featrace.stats.association import agreement


@dataclass(frozen=True)
class Limits:
    """Set on the white blood cells of two laboratories, and on Bhuvaji's brain MRI."""

    # A trace of the source may be faint, but is correlated this much with the classes that have it.
    trace: float = 0.5


_LIMITS = Limits()


class Sources(Check):
    """A subject cannot cause a file's header or a site. It can cause a colour or a texture."""

    name = "sources"

    def run(self, context: Context) -> CheckResult:
        if not len(context.split.selection):
            return CheckResult.too_few(LEAST_PER_CLASS)
        labels, rows = context.dataset.labels, context.split.train
        divided = [
            (issue, feature, classes)
            for issue, feature in flagged_features(context.issues)
            if feature.names_a_source and (classes := _set_apart(issue, labels, rows))
        ]
        if not divided:
            return CheckResult.ran()
        # Three classes from three sources are one fault, with one fix.
        lead, feature, classes = min(divided, key=lambda own: own[0].precedence)
        traces = [
            issue
            for issue in context.issues
            if feature_of(issue)
            and not issue.only_if_used
            and any(_follows(issue, apart, labels, rows) for _, _, apart in divided)
        ]
        issue = Issue(
            kind="confounded",
            key=("source", *lead.key),
            scores=lead.scores,
            evidence=_OwnSource(lead, feature),
            classes=classes,
            # An edit takes out the traces that were found, and a source leaves others.
            intervention=Exclusion(),
            scale=Scale(0, 0),
            same_cause=(lead, *(trace for trace in traces if trace is not lead)),
            precedence=Precedence.SOURCE,
        )
        return CheckResult.ran([issue])


@dataclass(frozen=True, eq=False)
class _OwnSource:
    issue: Issue
    feature: Feature

    def explain(self, issue: Issue, dataset: Dataset) -> Statement:
        seen, names = self.feature.explain(self.issue, dataset), class_list(issue.classes, dataset)
        rows = examined_rows(issue.scores, dataset)
        own = np.isin(dataset.labels[rows], issue.classes)
        subject = f"The classes {names} come" if issue.classes[1:] else f"The class {names} comes"
        return replace(
            seen,
            title=f"{subject} from another source than the rest",
            details=f"{seen.title}.",
            cost=(
                "No accuracy on these data can be trusted: a model that knows only the source "
                "scores as well, and may do no better than chance elsewhere."
            ),
            certainty="confirmed",
            step="recollect",
            action="Collect every class from every source, since no augmentation fixes this.",
            rows=rows[own],
            galleries=(
                Gallery(names, spread(rows[own])),
                Gallery("The other classes", spread(rows[~own])),
            ),
        )


def _set_apart(issue: Issue, labels: Array, rows: Array) -> tuple[int, ...]:
    """The classes that have the feature, or the fewer that lack it, if no class is in between."""
    sizes = np.bincount(labels[rows], ~np.isnan(issue.scores[rows]))
    shares, judged = class_shares(issue.scores, labels, rows, len(sizes)), sizes >= LEAST_PER_CLASS
    having, lacking = judged & (shares >= WHOLE_CLASS), judged & (shares <= 1 - WHOLE_CLASS)
    if not having.any() or not lacking.any() or ((having | lacking) != judged).any():
        return ()
    return tuple(np.flatnonzero(min(having, lacking, key=np.count_nonzero)).tolist())


def _follows(issue: Issue, classes: tuple[int, ...], labels: Array, rows: Array) -> bool:
    rows = rows[~np.isnan(issue.scores[rows])]
    return abs(agreement(issue.affected[rows], np.isin(labels[rows], classes))) > _LIMITS.trace
