"""Whether a model uses each cue, and when it learned it."""

from dataclasses import dataclass
from typing import Literal

from featrace.cues.cue import Cue
from featrace.jobs.audit.learners.model import SIGNAL, Arm
from featrace.jobs.audit.measure.examiner import Answers, Examiner
from featrace.stats.accuracy import Estimate, accuracy
from featrace.training.tracker.findings import feature_finding

Used = Literal["yes", "no", "undetermined"]

# In accuracy: reliance counts from the first, and is ruled out if it cannot reach the second.
_LEAST_USE, _NO_USE = 0.01, 0.03
_CLEAR_OF_NOISE = 3


@dataclass(frozen=True)
class Moment:
    step: int
    epoch: float


@dataclass(frozen=True)
class Use:
    reliance: Estimate | None = None
    used: Used = "undetermined"
    learned: Moment | None = None
    can_shuffle: bool = False
    shuffled_by_remedy: bool = False


def measure_use(cue: Cue, arm: Arm, answers: Answers, examiner: Examiner) -> Use:
    reliance = examiner.reliance(arm.model, answers, cue)
    above_chance = accuracy(answers.plain, examiner.sample).interval[0] > examiner.chance
    used = _used(reliance) if reliance and above_chance else "undetermined"
    return Use(
        reliance=reliance,
        used=used,
        learned=_learned(arm, cue.name, "cue") if used == "yes" else None,
        can_shuffle=examiner.can_edit(cue),
        shuffled_by_remedy=cue in examiner.editable,
    )


def signal_learned(arm: Arm) -> Moment | None:
    """When all but the unwanted cues was learned, unless a shortcut displaced it later."""
    if arm.race is None:
        return None
    last = arm.race[arm.race["kind"] == "signal"].iloc[-1]
    lasts = last["strength"] >= _CLEAR_OF_NOISE * last["standard_error"]
    return _learned(arm, SIGNAL, "signal") if lasts else None


def _used(reliance: Estimate) -> Used:
    low, high = reliance.interval
    if low > 0 and reliance.value > _LEAST_USE:
        return "yes"
    return "no" if high < _NO_USE else "undetermined"


def _learned(arm: Arm, feature: str, kind: str) -> Moment | None:
    if arm.race is None:
        return None
    rows = arm.race[(arm.race["feature"] == feature) & (arm.race["kind"] == kind)]
    if rows.empty or (step := feature_finding(rows)["learned_at_step"]) is None:
        return None
    return Moment(int(step), float(rows["epoch"][rows["step"] == step].iloc[0]))
