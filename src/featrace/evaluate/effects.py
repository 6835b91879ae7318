"""Whether a model relies on each issue's feature, and when it learned it."""

from dataclasses import dataclass
from typing import Literal

from featrace.evaluate.evaluator import Answers, Evaluator
from featrace.evaluate.model import SIGNAL, Training
from featrace.evaluate.sequential import LEAST_USE, NO_USE
from featrace.issues.feature import feature_of
from featrace.issues.issue import Issue
from featrace.stats.accuracy import Estimate, accuracy
from featrace.training.tracker.findings import feature_finding

Used = Literal["yes", "no", "undetermined"]

_CLEAR_OF_NOISE = 3


@dataclass(frozen=True)
class Moment:
    step: int
    epoch: float


@dataclass(frozen=True)
class Effect:
    """`loss` is in balanced accuracy. It is None if too few held-out samples lack the feature.

    informative: the model is clearly above chance, so that a small loss means something.
    edited: an edit measured it, and not a choice of rows.
    """

    loss: Estimate | None = None
    used: Used = "undetermined"
    learned: Moment | None = None
    informative: bool = False
    edited: bool = False


def measure_effect(
    issue: Issue, training: Training, answers: Answers, evaluator: Evaluator
) -> Effect:
    loss = evaluator.effect(training.model, answers, issue)
    informative = accuracy(answers.plain, evaluator.sample).interval[0] > evaluator.chance
    used = _used(loss) if loss and informative else "undetermined"
    learned = _learned(training, race_name(issue), "cue") if used == "yes" else None
    return Effect(loss, used, learned, informative, evaluator.edit_of(issue) is not None)


def race_name(issue: Issue) -> str:
    feature = feature_of(issue)
    return feature.name if feature else " ".join(issue.key) or issue.id


def signal_learned(training: Training) -> Moment | None:
    """When all but the unwanted features was learned, unless a shortcut displaced it later."""
    if training.race is None:
        return None
    last = training.race[training.race["kind"] == "signal"].iloc[-1]
    lasts = last["strength"] >= _CLEAR_OF_NOISE * last["standard_error"]
    return _learned(training, SIGNAL, "signal") if lasts else None


def _used(loss: Estimate) -> Used:
    low, high = loss.interval
    if low > 0 and loss.value > LEAST_USE:
        return "yes"
    return "no" if high < NO_USE else "undetermined"


def _learned(training: Training, feature: str, kind: str) -> Moment | None:
    if (race := training.race) is None:
        return None
    rows = race[(race["feature"] == feature) & (race["kind"] == kind)]
    if rows.empty or (step := feature_finding(rows)["learned_at_step"]) is None:
        return None
    return Moment(int(step), float(rows["epoch"][rows["step"] == step].iloc[0]))
