"""The evidence that a feature of the samples is correlated with the class."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.issues.issue import Certainty, Gallery, Issue, Statement, Step, spread
from featrace.issues.words import class_list, joined, percent, quoted
from featrace.stats.separation import Separation

Looks = Literal["artificial", "undetermined", "natural"]
Doubt = Literal["evidence", "subject"]

# A class of which this share is affected has the feature throughout.
WHOLE_CLASS = 0.97
# A class has a feature if its share is at least this part of the largest share.
_COMMON = 1 / 3
_MOST_NAMED, _MOST_SHOWN = 5, 48


@dataclass(frozen=True, eq=False, kw_only=True)
class Feature:
    """Each is an entry of `cues` in the summary, and a line in the race.

    name: for tables and plots. in_words: for a sentence, if that differs.
    predicate: completes "80% of “dog” ...", as in "are blurred".
    source: where it was seen, such as "metadata". family: the sort of thing that it is there.
    doubt: why it `looks` undetermined: too little evidence, or the subject could cause it.
    visible: whether the model's input shows it. None if that cannot be told.
    names_a_source: only the origin of a sample can cause it, and not its subject.
    in_background: the background shows it, and the subject does not.
    marks: as in `Statement`. arrays: what the run keeps of it, by name.
    """

    name: str
    predicate: str
    source: str
    family: str
    action: str
    step: Step = "recollect"
    in_words: str = ""
    looks: Looks = "artificial"
    doubt: Doubt | None = None
    certainty: Certainty = "confirmed"
    probability: float | None = None
    separation: Separation | None = None
    visible: bool | None = True
    may_be_subject: bool = False
    names_a_source: bool = False
    in_background: bool = False
    marks: tuple[str, ...] = ()
    arrays: Mapping[str, Array] = field(default_factory=dict)

    @property
    def flagged(self) -> bool:
        return self.looks == "artificial"

    @property
    def words(self) -> str:
        return self.in_words or self.name

    def presence(self, issue: Issue, labels: Array) -> Array:
        """(N,), above zero where the feature is."""
        return issue.scores

    def counter_examples(self, labels: Array) -> Array | None:
        """(N,), above zero for the samples that go against it, if it says which class is which."""
        return None

    def particulars(self, dataset: Dataset) -> Mapping[str, object]:
        """The keys of its entry in the summary that only its source can fill."""
        return {}

    def explain(self, issue: Issue, dataset: Dataset) -> Statement:
        rows = examined_rows(issue.scores, dataset)
        labels, marked = dataset.labels[rows], issue.affected[rows]
        own, names = np.isin(labels, issue.classes), class_list(issue.classes, dataset, _MOST_NAMED)
        share, elsewhere = (marked[part].sum() / max(part.sum(), 1) for part in (own, ~own))
        others = np.unique(labels[~own]).tolist()
        rest = class_list(others, dataset) if len(others) == 1 else "the other classes"
        counts = [_count(marked[labels == k], quoted(dataset.classes[k])) for k in issue.classes]
        against = _count(marked[~own], rest)
        details = f"Found: {self.words}, in {joined(counts, _MOST_NAMED)}, against {against}."
        if self.may_be_subject:
            details += " The subject itself could look like this, so check the examples."
        galleries = {
            f"{names} with it": own & marked,
            "Other classes without it": ~own & ~marked,
            f"Counter-examples: {names} without it": own & ~marked,
            "Counter-examples: other classes with it": ~own & marked,
        }
        return Statement(
            title=(
                f"{percent(share).capitalize()} of {names} {self.predicate}, "
                f"against {percent(elsewhere)} of {rest}"
            ),
            details=details,
            action=self.action,
            step=self.step,
            certainty=self.certainty,
            cost="A model can use it in place of the subject, and fail where it is absent.",
            rows=rows[marked],
            marks=self.marks,
            extent=float(share - elsewhere),
            galleries=tuple(
                Gallery(title, _examples(rows[chosen], issue, dataset))
                for title, chosen in galleries.items()
                if chosen.any()
            ),
        )


def feature_of(issue: Issue) -> Feature | None:
    return issue.evidence if isinstance(issue.evidence, Feature) else None


def flagged_features(issues: tuple[Issue, ...] | list[Issue]) -> list[tuple[Issue, Feature]]:
    return [(i, own) for i in issues if (own := feature_of(i)) is not None and own.flagged]


def examined_rows(scores: Array, dataset: Dataset) -> Array:
    """The rows that a finding counts. Test rows are only ever scored."""
    rows = dataset.rows_of(TRAIN, VALIDATION)
    return np.asarray(rows[~np.isnan(scores[rows])])


def class_shares(scores: Array, labels: Array, rows: Array, n_classes: int) -> Array:
    """The fraction of each class's examined `rows` that is affected."""
    scores, labels = scores[rows], labels[rows]
    examined = np.bincount(labels, ~np.isnan(scores), n_classes)
    return np.asarray(np.bincount(labels, scores > 0, n_classes) / examined.clip(1))


def affected_classes(shares: Array, target: int) -> tuple[int, ...]:
    """`target` first, and the others in which it is common. One is left to compare them with."""
    order = [int(label) for label in np.argsort(-shares, kind="stable") if label != target]
    return (target, *(label for label in order[:-1] if shares[label] > _COMMON * shares[target]))


def _examples(rows: Array, issue: Issue, dataset: Dataset) -> Array:
    """Shuffled, with one of each class that the title names first."""
    rows = spread(rows, len(rows))
    firsts = [rows[dataset.labels[rows] == label][:1] for label in issue.classes[:_MOST_NAMED]]
    return np.asarray(pd.unique(np.concatenate([*firsts, rows[:_MOST_SHOWN]])))


def _count(marked: Array, name: str) -> str:
    share = percent(marked.sum() / max(len(marked), 1))
    return f"{share} of {name} ({marked.sum():,} of {len(marked):,})"
