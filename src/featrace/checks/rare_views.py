"""Does the model only memorise a group that the user named?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from featrace.checks.base import Check, CheckResult, Context
from featrace.data.dataset import TRAIN, VALIDATION
from featrace.issues.issue import NEVER, Gallery, Issue, Scale, Statement, Step, scores_on, spread
from featrace.issues.words import percent, points, quoted

if TYPE_CHECKING:
    from featrace.evaluate.groups import Group
    from featrace.evaluate.study import Study


@dataclass(frozen=True)
class Limits:
    """Set on CIFAR-10 with a twentieth of the images turned upside down."""

    # What a mitigation must gain on the group to be advised in place of more samples.
    worthwhile_gain: float = 0.05


_LIMITS = Limits()


class RareViews(Check):
    name = "rare-views"
    requires = ("model",)

    def run(self, context: Context) -> CheckResult:
        study = context.study
        if study is None or study.named_groups is None:
            return CheckResult.skipped("No --groups were given.")
        return CheckResult.ran(
            [_issue(group, study) for group in study.groups if group.verdict == "memorised"],
            examined=[g.name for g in study.groups if g.reason != "too few samples"],
        )


def _issue(group: "Group", study: "Study") -> Issue:
    assert study.named_groups is not None and group.held_out_accuracy is not None
    dataset, members = study.evaluator.dataset, study.named_groups == group.name
    others = study.plain.answers.plain[~members[study.evaluator.rows]]
    loss, rows = float(others.mean()) - group.held_out_accuracy, dataset.rows_of(TRAIN, VALIDATION)
    step: Step = "recollect"
    action, after = f"Collect more {dataset.noun}s of this group.", group.held_out_with_remedy
    if after is not None and after - group.held_out_accuracy >= _LIMITS.worthwhile_gain:
        step = "augment"
        action = f"Train with {study.ranking.recommended}, which raises it to {percent(after)}."
    statement = Statement(
        title=f"The model memorises the group {quoted(group.name)}, and does not learn it",
        details=(
            f"It is right on {percent(group.train_accuracy or 0)} of the group's training "
            f"{dataset.noun}s, and on {percent(group.held_out_accuracy)} of "
            f"{group.n_held_out:,} that it has not seen."
        ),
        cost=f"On this group it is {points(loss)} less accurate than on the rest.",
        certainty="confirmed",
        step=step,
        action=action,
        accuracy_cost=loss,
        galleries=(
            Gallery(quoted(group.name), spread(rows[members[rows]])),
            Gallery("The rest", spread(rows[~members[rows]])),
        ),
    )
    return Issue(
        kind="rare-view",
        key=(group.name,),
        scores=scores_on(np.flatnonzero(members), len(dataset)),
        evidence=statement,
        scale=Scale(NEVER, NEVER),
        needs=(group.name,),
    )
