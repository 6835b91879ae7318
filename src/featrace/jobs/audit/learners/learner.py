"""What an audit asks of a learner."""

from typing import Literal, Protocol

from featrace.arrays import Array
from featrace.cues.cue import Cue
from featrace.jobs.audit.learners.model import Arm, Effort
from featrace.jobs.audit.measure.examiner import Examiner
from featrace.jobs.audit.measure.variants import Variants
from featrace.jobs.audit.remedies.offer import Remedy

Kind = Literal["network", "probe", "given"]


class Learner(Protocol):
    """`held_out` are the rows that its models can be scored on: the split's `score`, or more.

    `trains_on` are the rows that its models learn from, and that a remedy's sampling weighs.
    `variants` makes edited images into its inputs. It is None where the features cannot be redone.
    """

    kind: Kind
    device: str
    trains_on: Array
    held_out: Array
    effort: Effort
    variants: Variants | None

    def train(self, remedy: Remedy, examiner: Examiner, traced: list[Cue]) -> Arm | None:
        """The race follows the `traced` cues. None: this learner cannot take the remedy."""
