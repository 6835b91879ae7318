"""Ranks the remedies that were trained, and marks those that the data cannot tell apart."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from featrace.arrays import Array
from featrace.jobs.audit.measure.examiner import Examiner
from featrace.jobs.audit.measure.groups import LEAST_HELD_OUT
from featrace.jobs.audit.remedies.offer import NONE, SHUFFLE_AND_CROP
from featrace.jobs.audit.remedies.trial import Trial
from featrace.stats.accuracy import Estimate, Sample, accuracy, difference, unpaired_difference

Basis = Literal["worst_group", "without_cues", "validation"]

# Standard errors for 95% confidence on one side.
_ONE_SIDED = 1.645


@dataclass(frozen=True)
class Ranked:
    name: str
    score: float | None = None
    standard_error: float | None = None
    tied: bool = False
    validation_accuracy: float | None = None
    test_accuracy: float | None = None
    worst_group: str | None = None
    failure: str | None = None


@dataclass(frozen=True)
class Ranking:
    """`remedies` has the best first. Test accuracy plays no part."""

    remedies: list[Ranked]
    recommended: str | None
    basis: Basis


def rank(trials: list[Trial], examiner: Examiner, groups: Array | None) -> Ranking:
    """The best is recommended only if it is clearly better than no remedy."""
    judged = _judged_groups(examiner, groups)
    basis: Basis = "validation"
    if judged:
        basis = "worst_group"
    elif examiner.content or len(examiner.unwanted) > len(examiner.unavoidable):
        basis = "without_cues"
    failed = [Ranked(trial.name, failure=trial.failure) for trial in trials if trial.failure]
    scores = {trial: _score(trial, examiner, judged) for trial in trials if not trial.failure}
    if not scores:
        return Ranking(failed, None, basis)
    order = sorted(scores, key=lambda trial: -scores[trial][0].value)
    best, behind, ranked = order[0], {}, []
    for trial in order:
        score, worst = scores[trial]
        if judged:
            lead = unpaired_difference(scores[best][0], score)
        else:
            lead = difference(best.answers.fair, trial.answers.fair, examiner.fair_sample)
        behind[trial.name] = lead
        ranked.append(
            Ranked(
                name=trial.name,
                score=score.value,
                standard_error=score.error,
                tied=lead.interval[0] <= 0,
                validation_accuracy=accuracy(trial.answers.plain, examiner.sample).value,
                test_accuracy=trial.test_accuracy,
                worst_group=worst,
            )
        )
    return Ranking(ranked + failed, _recommended(best.name, behind, bool(examiner.content)), basis)


def _recommended(best: str, behind: dict[str, Estimate], one_sided: bool) -> str:
    """A cure for content is tried for a reason, so the only question is whether it gains."""
    if lead := behind.get(NONE):
        least = lead.value - _ONE_SIDED * lead.error if one_sided else lead.interval[0]
        if least <= 0:
            return NONE
    # It takes the cue out by construction, so a lead within the noise does not displace it.
    if (shuffle := behind.get(SHUFFLE_AND_CROP)) and shuffle.value < shuffle.error:
        return SHUFFLE_AND_CROP
    return best


def _judged_groups(examiner: Examiner, groups: Array | None) -> dict[str, Sample]:
    """The held-out samples of the groups that are large enough to rank by, if there are two."""
    if groups is None:
        return {}
    names, pooled = groups[examiner.rows], examiner.fair_sample.pooled()
    samples = {str(name): pooled.only(names == name) for name in np.unique(names)}
    large = {name: sample for name, sample in samples.items() if sample.size >= LEAST_HELD_OUT}
    return large if len(large) > 1 else {}


def _score(
    trial: Trial, examiner: Examiner, groups: dict[str, Sample]
) -> tuple[Estimate, str | None]:
    if not groups:
        return accuracy(trial.answers.fair, examiner.fair_sample), None
    scores = {name: accuracy(trial.answers.fair, sample) for name, sample in groups.items()}
    worst = min(scores, key=lambda name: scores[name].value)
    return scores[worst], worst
