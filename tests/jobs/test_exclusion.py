"""The effect of a feature that is measured by leaving its samples out."""

import numpy as np
import pytest

from featrace.data.dataset import Dataset
from featrace.data.split import Split
from featrace.evaluate.evaluator import Evaluator
from featrace.evaluate.model import Budget
from featrace.issues.intervention import Exclusion
from featrace.issues.issue import Issue, Statement

ROWS = np.arange(400)
LABELS = ROWS % 2


class RightOnlyWith:
    """It knows the first class, and the affected samples of the second."""

    def __init__(self, affected):
        self.affected = affected

    def logits(self, rows, inputs=None):
        return np.eye(2)[self.affected[rows].astype(int)]


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_the_interval_ends_at_the_share_of_samples_however_few_groups_are_scored(share):
    affected = (LABELS == 1) & (share * 400 > ROWS)
    dataset = Dataset(("",) * 400, LABELS, ("a", "b"), np.full(400, "train"), ROWS, LABELS)
    issue = Issue(
        kind="shortcut",
        key=(),
        scores=affected - 0.5,
        evidence=Statement(title="", action=""),
        intervention=Exclusion(),
    )
    split = Split(*[ROWS[:0]] * 3, ROWS, ROWS[:0])
    evaluator = Evaluator(dataset, split, ROWS, [issue], None, Budget(400, 1, 24, 3), 0)
    model = RightOnlyWith(affected)
    loss = evaluator.effect(model, evaluator.answers(model), issue)
    assert loss.value == pytest.approx(share / 2)
    assert loss.interval == pytest.approx((-share / 2, share / 2))
