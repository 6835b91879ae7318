"""Does one field of a pair give the label without the other, as a hypothesis can?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.split import LEAST_PER_CLASS
from featrace.issues.issue import Gallery, Issue, Scale, Statement, scores_on, spread
from featrace.issues.words import joined, percent, quoted
from featrace.modalities.text.masking import phrase_pattern
from featrace.modalities.text.vocabulary import word_counts
from featrace.stats.accuracy import Estimate, Sample, accuracy


@dataclass(frozen=True)
class Limits:
    """Shares of the way from chance to certainty. Set on SNLI."""

    tells: float = 0.1
    scale: Scale = Scale(0.2, 0.6)  # noqa: RUF009
    # Where the other field tells this part as much, they are two parts of one text.
    both_tell: float = 0.5


_LIMITS = Limits()
_WORDS_A_CLASS, _MOST_CLASSES, _PRIOR = 4, 3, 10


@dataclass(frozen=True, eq=False)
class OneField(Check):
    """By a bag of words, which is a floor: a larger model finds more."""

    texts: pd.DataFrame
    name = "one-field"

    def run(self, context: Context) -> CheckResult:
        split, labels = context.split, context.dataset.labels
        if len(self.texts.columns) < 2:
            return CheckResult.skipped("The texts are not pairs.")
        if not len(split.selection):
            return CheckResult.too_few(LEAST_PER_CLASS)
        chance = 1 / len(np.unique(labels[split.selection]))
        bags = {name: word_counts(self.texts[name], 1) for name in self.texts}
        alone = {name: _accuracy(bag[0], context) for name, bag in bags.items()}
        skill = {name: (own.interval[0] - chance) / (1 - chance) for name, own in alone.items()}
        other, field = sorted(skill, key=skill.__getitem__)
        baselines = {f"{name} alone": own.value for name, own in alone.items()}
        if skill[field] < _LIMITS.tells or skill[other] > _LIMITS.both_tell * skill[field]:
            return CheckResult.ran(baselines=baselines)
        counts, words = bags[field]
        telling = _telling(counts[split.train], labels[split.train])
        said, galleries, marked = [], [], np.zeros(len(labels), bool)
        for label, columns in telling.items():
            name, has = quoted(context.dataset.classes[label]), counts[:, columns].toarray() > 0
            known = [labels[split.train[own[split.train]]] == label for own in has.T]
            each = zip(words[columns], known, strict=True)
            figures = [f"{quoted(word)} ({own.sum():,} of {len(own):,})" for word, own in each]
            said.append(f"For {name}: {joined(figures, _WORDS_A_CLASS)}.")
            marked |= has.any(axis=1)
            rows = np.flatnonzero(has.any(axis=1) & (labels == label))
            galleries.append(Gallery(f"{name}, with its telling words", spread(rows)))
        shown = [str(word) for columns in telling.values() for word in words[columns]]
        low, high = map(percent, alone[field].interval)
        statement = Statement(
            title=(
                f"{quoted(field)} alone gives the label {percent(alone[field].value)} of the time, "
                f"against {percent(chance)} by chance"
            ),
            details=f"The words that tell most, in training. {' '.join(said)}",
            cost=f"A model can score {low} to {high} without reading {quoted(other)}.",
            certainty="confirmed",
            action=f"Report this baseline beside your score, and pair each {quoted(field)} with "
            "several labels.",
            extent=skill[field],
            marks=(phrase_pattern(shown),),
            galleries=tuple(galleries),
        )
        scores = scores_on(np.flatnonzero(marked), len(labels))
        issue = Issue(
            kind="shortcut",
            key=("field", field),
            scores=scores,
            evidence=statement,
            scale=_LIMITS.scale,
        )
        return CheckResult.ran([issue], baselines=baselines)


def _accuracy(counts: sparse.csr_array, context: Context) -> Estimate:
    labels, scored = context.dataset.labels, context.split.confirmation
    fitted = np.setdiff1d(context.dataset.distinct(context.split.train), scored)
    right = np.zeros(len(scored), bool)
    if counts.shape[1]:
        model = LogisticRegression(C=0.5, class_weight="balanced", solver="newton-cg")
        right = model.fit(counts[fitted], labels[fitted]).predict(counts[scored]) == labels[scored]
    return accuracy(right, Sample.of(labels[scored]))


def _telling(counts: sparse.csr_array, labels: Array) -> dict[int, Array]:
    """For a few classes, the words that most surely predict them. Rare ones are shrunk."""
    classes = np.eye(labels.max() + 1)[labels]
    both, usual = counts.T @ classes, classes.mean(axis=0)
    lift = (both + _PRIOR * usual) / (both.sum(axis=1, keepdims=True) + _PRIOR) - usual
    order = np.argsort(-lift.max(axis=0), kind="stable")[:_MOST_CLASSES].tolist()
    return {label: np.argsort(-lift[:, label], kind="stable")[:_WORDS_A_CLASS] for label in order}
