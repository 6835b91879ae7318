"""Does the form of a text give its class away: boilerplate, markup, links, tags or case?

Words that predict the class are usually the task, so a plain word is never a candidate.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.columns import Column
from featrace.data.dataset import Dataset
from featrace.data.split import LEAST_PER_CLASS
from featrace.issues.feature import Feature
from featrace.issues.intervention import Edit, Exclusion
from featrace.issues.issue import Issue, Precedence, Scale, Statement
from featrace.issues.words import joined, quoted
from featrace.modalities.text.editor import Removal
from featrace.modalities.text.masking import Words, phrase_pattern
from featrace.stats.association import agreement
from featrace.stats.columns import Association, associations


@dataclass(frozen=True)
class Limits:
    """Set on ISOT, HatEval, TREC, SST-2 and Banking77. The first three are for lower bounds."""

    large_excess: float = 0.3
    small_excess: float = 0.03
    large_ratio: float = 5
    # A candidate is in this share of a class's texts, and so many times as common as elsewhere.
    least_share: float = 0.05
    least_share_of_a_tag: float = 0.004
    enriched: float = 8
    # Boilerplate stands within this many words of an end, in a text several times as long.
    end: int = 12
    long_text: int = 50
    at_an_end: float = 0.85
    same_texts: float = 0.6


_LIMITS = Limits()
_MOST_CANDIDATES, _MOST_FINDINGS, _LONGEST_PHRASE, _LEAST_COUNT, _MOST_NAMED = 40, 6, 5, 5, 4
_EXAMPLES = 100
_TAG = r"(?<!\w)[#@]\w+"
_FORMS = {
    "links": r"(?:https?://|www\.|pic\.twitter\.com/)\S+",
    "handles": r"(?<!\w)@\w+",
    "e-mail addresses": r"(?<![\w.+-])[\w.+-]+@[\w-]+\.[\w.]+",
    "HTML tags": r"</?[a-zA-Z][^<>]{0,200}>",
    "HTML entities": r"&(?:[a-z]+|#\d+);",
    "curly quotation marks": r"[\u2018\u2019\u201c\u201d]",
    "garbled characters": r"\ufffd|\u00e2\u20ac|\u00c3[\u0080-\u00bf]",
}
# These are not words that could be masked.
_WHOLE: dict[str, Callable[[str], bool]] = {
    "are in lower case throughout": str.islower,
    "are in upper case throughout": str.isupper,
    "have line breaks": lambda text: "\n" in text,
    "have double spaces": lambda text: "  " in text,
}
# A header, or a word in brackets.
_NOT_PROSE = re.compile(r"^[A-Z][\w-]+:$|^[(\[{].+[)\]}]$")


@dataclass(frozen=True, eq=False)
class _Candidate:
    name: str
    predicate: str
    key: str
    present: Array
    pattern: str | None = None
    phrase: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Wording(Feature):
    """`examples` are some of its matches, from which a user's own shuffle draws."""

    pattern: str | None
    examples: list[str]

    def explain(self, issue: Issue, dataset: Dataset) -> Statement:
        statement = super().explain(issue, dataset)
        unread = "It lies beyond the part that the audit's model reads, so its effect is unknown."
        return statement if self.visible else replace(statement, cost=f"{unread} {statement.cost}")

    def particulars(self, dataset: object) -> dict[str, object]:
        return {"words": self.pattern and {"pattern": self.pattern, "examples": self.examples}}


@dataclass(frozen=True, eq=False)
class Form(Check):
    """`fills_the_encoder` says whether the model would read nothing that follows a text."""

    texts: pd.DataFrame
    fills_the_encoder: Callable[[str], bool]
    name = "form"

    def run(self, context: Context) -> CheckResult:
        split, labels = context.split, context.dataset.labels
        if not len(split.selection):
            return CheckResult.too_few(LEAST_PER_CLASS)
        whole = [" ".join(fields) for fields in self.texts.to_numpy()]
        candidates = {own.name: own for own in _candidates(whole, context)}
        columns = [Column(n, "", ("", n), own.present.astype(int)) for n, own in candidates.items()]
        held = [own for own in associations(columns, labels, split) if _holds(own)]
        taken: list[tuple[_Candidate, Association]] = []
        for own in sorted(held, key=lambda own: _order(own, candidates[own.column.name])):
            one = candidates[own.column.name]
            # Several phrases of one piece of boilerplate are on the same texts.
            if not any(_repeats(one, other, split.train) for other, _ in taken):
                taken.append((one, own))
        issues = [
            _issue(one, own, whole, context, self._is_read(one, split.train))
            for one, own in taken[:_MOST_FINDINGS]
        ]
        return CheckResult.ran(issues, too_small=context.too_small(split.selection))

    def _is_read(self, one: _Candidate, rows: Array) -> bool:
        """Whether the model reaches it in most texts. If not, masking it would show no effect."""
        if one.pattern is None:
            return True
        texts = self.texts.iloc[rows[one.present[rows]][:_EXAMPLES]].to_numpy().ravel()
        matches = filter(None, map(re.compile(one.pattern).search, texts))
        beyond = [self.fills_the_encoder(own.string[: own.start()]) for own in matches]
        return 2 * sum(beyond) <= len(beyond)


def _holds(association: Association) -> bool:
    own = association.separation
    small = own.excess > _LIMITS.small_excess and own.ratio > _LIMITS.large_ratio
    return association.chosen.tolist() == [False, True] and (
        small or (own.excess > _LIMITS.large_excess)
    )


def _order(association: Association, one: _Candidate) -> tuple[bool, float]:
    """What can be masked comes first, since the case or the spacing may only follow from it."""
    return one.pattern is None, -association.separation.excess


def _repeats(one: _Candidate, other: _Candidate, rows: Array) -> bool:
    """Links and a phrase may be on the same texts, and must then both be masked."""
    replaceable = one.pattern is None or not {one.key, other.key} & _FORMS.keys()
    overlap = abs(agreement(one.present[rows], other.present[rows]))
    nested = one.phrase and other.phrase and (one.key in other.key or other.key in one.key)
    return one is other or nested or (replaceable and overlap > _LIMITS.same_texts)


def _candidates(texts: list[str], context: Context) -> Iterator[_Candidate]:
    def matching(name: str, predicate: str, key: str, pattern: str) -> _Candidate:
        search = re.compile(pattern).search
        present = np.array([search(text) is not None for text in texts])
        return _Candidate(name, predicate, key, present, pattern)

    rows, dataset = context.split.selection, context.dataset
    seen, labels = [texts[row] for row in rows], dataset.labels[rows]
    for name, pattern in _FORMS.items():
        yield matching(name, f"have {name}", name, pattern)
    for predicate, has in _WHOLE.items():
        present = np.array([has(text) for text in texts])
        yield _Candidate(
            predicate.partition(" ")[2].removeprefix("in "), predicate, predicate, present
        )
    for phrase in _boilerplate(seen, labels):
        name = quoted(phrase)
        found = matching(name, f"contain {name}", phrase.casefold(), phrase_pattern([phrase]))
        yield replace(found, phrase=True)
    tags = [{own.casefold() for own in re.findall(_TAG, text)} for text in seen]
    enriched = _enriched(tags, labels, _LIMITS.least_share_of_a_tag)
    for label in sorted({label for _, label in enriched}):
        own = [tag for tag, owner in enriched if owner == label]
        name = joined([quoted(tag) for tag in own], _MOST_NAMED)
        key = f"tags of {dataset.classes[label]}"
        yield matching(name, f"contain one of the tags {name}", key, phrase_pattern(own))


def _boilerplate(texts: list[str], labels: Array) -> list[str]:
    """Headers and bracketed words anywhere, and phrases that keep to an end of long texts."""
    tokens = [text.split() for text in texts]
    marked = [{own for own in words if _NOT_PROSE.match(own)} for words in tokens]
    found = [phrase for phrase, _ in _enriched(marked, labels, _LIMITS.least_share)]
    at_the_ends = [
        {phrase for end in (own[: _LIMITS.end], own[-_LIMITS.end :]) for phrase in _phrases(end)}
        if len(own) >= _LIMITS.long_text
        else set()
        for own in tokens
    ]
    spaced = [f" {' '.join(own)} " for own in tokens]
    for phrase, _ in _enriched(at_the_ends, labels, _LIMITS.least_share):
        anywhere = sum(f" {phrase} " in text for text in spaced)
        if sum(phrase in own for own in at_the_ends) >= _LIMITS.at_an_end * anywhere:
            found.append(phrase)
    return found


def _phrases(words: list[str]) -> Iterator[str]:
    for size in range(1, _LONGEST_PHRASE + 1):
        for start in range(len(words) - size + 1):
            # A dash beside a phrase is no part of it.
            if all(any(map(str.isalnum, words[k])) for k in (start, start + size - 1)):
                yield " ".join(words[start : start + size])


def _enriched(contents: list[set[str]], labels: Array, least: float) -> list[tuple[str, int]]:
    """What is common in one class and rare elsewhere, the commonest and then the longest first."""
    overall, found = Counter(item for own in contents for item in own), []
    for label in np.unique(labels).tolist():
        inside = np.flatnonzero(labels == label)
        for item, count in Counter(item for row in inside for item in contents[row]).items():
            share, elsewhere = (
                count / len(inside),
                (overall[item] - count) / np.sum(labels != label),
            )
            if count >= _LEAST_COUNT and share >= max(least, _LIMITS.enriched * elsewhere):
                found.append((-round(share, 2), -len(item), item, label))
    return [(item, label) for _, _, item, label in sorted(found)[:_MOST_CANDIDATES]]


def _issue(
    one: _Candidate, association: Association, texts: list[str], context: Context, is_read: bool
) -> Issue:
    rows, examples = context.split.train, []
    if one.pattern:
        for row in rows[one.present[rows]][:_EXAMPLES]:
            examples.append(" ".join(own[0] for own in re.finditer(one.pattern, texts[row])))
    feature = Wording(
        name=one.name,
        predicate=one.predicate,
        source="text",
        family="form",
        action="Take it out of every text, or collect and clean all classes in the same way.",
        step="re-encode",
        separation=association.separation,
        marks=(one.pattern,) if one.pattern else (),
        pattern=one.pattern,
        examples=examples,
        visible=is_read,
    )
    words = one.pattern and Words(one.pattern)
    intervention = Edit(words, Removal(words), exact=True) if words else Exclusion()
    return Issue(
        kind="shortcut",
        key=("form", one.key),
        scores=np.where(one.present, 1.0, -1.0),
        evidence=feature,
        classes=(association.target,),
        intervention=intervention if is_read else None,
        scale=Scale(0.1, 0.5),
        precedence=Precedence.USUAL if one.key in (*_FORMS, *_WHOLE) else Precedence.NAMED_CONTENT,
    )
