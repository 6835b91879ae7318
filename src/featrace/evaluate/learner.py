"""What an audit asks of a learner."""

from typing import Literal, Protocol, runtime_checkable

from featrace.arrays import Array
from featrace.evaluate.evaluator import Evaluator
from featrace.evaluate.model import Budget, Editor, Mitigation, Training
from featrace.issues.issue import Issue

LearnerKind = Literal["network", "probe", "boosting", "given"]


class Learner(Protocol):
    """`held_out` are the rows that its models can be scored on: the split's `score`, or more.

    `trains_on` are the rows that its models learn from, and that a mitigation's weights are for.
    `editor` is None where edited samples cannot be turned into its inputs.
    """

    kind: LearnerKind
    trains_on: Array
    held_out: Array
    budget: Budget
    editor: Editor | None

    def train(
        self, mitigation: Mitigation, evaluator: Evaluator, traced: list[Issue]
    ) -> Training | None:
        """The race follows the `traced` issues. None: this learner cannot take the mitigation."""


@runtime_checkable
class CrossFittable(Protocol):
    """A learner that scores its training rows only on request, since it must train again."""

    def crossed_answers(self) -> tuple[Array, Array]:
        """Rows, and the class that each is given by a model that never saw its cluster."""
