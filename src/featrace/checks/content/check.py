"""Finds fast features and backgrounds that give the class away, weighs them and names them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, logit

from featrace.arrays import Array
from featrace.checks.base import PLACE, Check, CheckResult, Context
from featrace.checks.content.background import BackgroundBaseline, Backgrounds, examine
from featrace.checks.content.evidence import Content
from featrace.checks.content.naming import Naming, name_of
from featrace.checks.content.search import LEAST_PER_CLASS, Weighed, search
from featrace.checks.content.sides import Rule, Sides
from featrace.checks.content.signs import Signs
from featrace.checks.content.space import space_of
from featrace.checks.content.weighing import FLAGGED, SHOWN
from featrace.data.dataset import HIDDEN
from featrace.issues.feature import flagged_features
from featrace.issues.intervention import CounterExamples, Edit, Reweighting
from featrace.issues.issue import NEVER, Issue, Precedence, Scale
from featrace.progress import stage
from featrace.stats.association import agreement
from featrace.stats.columns import within_classes


@dataclass(frozen=True)
class Limits:
    """Set on Waterbirds, BAR, Flowers, and correlations built in PACS and CelebA."""

    # What a confirmed name, and a background that alone shows it, add to the log of its odds.
    for_a_name: float = 1.0
    for_the_background: float = 3.0
    # How surely backgrounds alone must tell the class to be flagged with a name, and with none.
    # Flowers reach 0.52, and the places of the actions in BAR 0.72 or more.
    tells: float = 0.6
    gives_away: float = 0.68
    # The AUROC from which a part of the samples shows a feature.
    shows: float = 0.9
    # The correlation from which two features are on the same samples.
    same_samples: float = 0.6
    # A further feature halves the groups that are weighed, so two classes need so many against it.
    least_on_a_side: int = 8
    # A feature that is not the subject moves the counter-examples of each class in opposite ways.
    # Noise lowers that cosine where they are few, and subclasses raise it where they are many, so
    # the bar rises with their share. A name or a background that confirms it lowers the bar.
    least_mirrored: float = 0.45
    mirrored_by_share: float = 1.6
    lower_if_confirmed: float = 0.2
    least_if_confirmed: float = 0.6
    many_classes: int = 20
    confirmed: float = 0.9


_LIMITS = Limits()
_MOST_WORDS = 4


@dataclass(frozen=True, eq=False)
class _Candidate:
    rule: Rule
    sides: Sides
    classes: Array
    signs: Signs | None = None
    probability: float | None = None
    flagged: bool = False
    in_background: bool = False
    naming: Naming | None = None


class ContentFeatures(Check):
    name = "content"
    requires = ("embeddings",)

    def run(self, context: Context) -> CheckResult:
        dataset, labels = context.dataset, context.dataset.labels
        rows = _learnable_rows(context, labels)
        if not len(rows):
            return CheckResult.too_few(LEAST_PER_CLASS)
        with stage("Checking for spurious correlations", 1) as advance:
            fast = [_candidate(found, context) for found in _search(context, labels)]
            advance(1)
        subjects, backgrounds = context.samples.subjects(rows), None
        if subjects is not None:
            backgrounds = examine(labels, dataset.distinct(rows), subjects, context.seed)
        marks = [own for own in context.issues if _is_an_exact_edit(own)]
        found, explained = [], False
        for one in fast:
            if _may_be_spurious(one) and not any(_within(one, mark, labels) for mark in marks):
                one, in_backgrounds = _weighed(one, backgrounds, context)
                found.append(one)
                explained |= in_backgrounds and _is_broad(one, len(np.unique(labels[rows])))
        if backgrounds and backgrounds.baseline.least_skill >= _LIMITS.tells and not explained:
            one = _background_alone(backgrounds, rows, context)
            if not any(_across(one, mark) for mark in marks):
                found.insert(0, one)
        further = [one for one in found if one.flagged][1:]
        found = [one for one in found if one not in further or _is_two_sided(one, labels)]
        found = [one for one in found if one.flagged]
        baseline = backgrounds.baseline if backgrounds else None
        swap = subjects.swap if subjects else None
        return CheckResult.ran(
            [_issue(one, index, baseline, swap, context) for index, one in enumerate(found)],
            examined=["backgrounds"] if subjects else [],
            too_small=context.too_small(rows),
            baselines={"background": baseline.accuracy} if baseline else {},
        )


def _learnable_rows(context: Context, labels: Array) -> Array:
    """Those of the classes that are large enough, if there are two."""
    rows = np.flatnonzero(labels != HIDDEN)
    large = np.flatnonzero(np.bincount(labels[context.dataset.distinct(rows)]) >= LEAST_PER_CLASS)
    return rows[np.isin(labels[rows], large) & (len(large) > 1)]


def _features(context: Context) -> Array:
    assert context.embeddings is not None
    return context.embeddings.view("mean")


def _search(context: Context, labels: Array) -> list[Weighed]:
    features, rows = _features(context), _learnable_rows(context, labels)
    if not len(rows) or not np.ptp(features[rows], axis=0).any():
        return []
    return search(space_of(features, labels, context.dataset.clusters, rows, context.seed))


def _candidate(found: Weighed, context: Context) -> _Candidate:
    rule = partial(found.feature.place, _features(context))
    classes = found.feature.space.classes
    return _Candidate(rule, rule(context.dataset.labels), classes, found.signs, found.probability)


def _search_again(first: _Candidate, context: Context, labels: Array) -> CounterExamples:
    """Of what a search on `labels` finds, the one that stands for `first`."""
    found = _search(context, labels)
    if not found:
        return lambda every: np.full(len(every), np.nan)
    same = max(found, key=lambda one: np.count_nonzero(first.sides.odd[one.counter_examples]))
    return lambda every: same.feature.place(_features(context), every).against


def _may_be_spurious(one: _Candidate) -> bool:
    assert one.signs is not None and one.probability is not None
    bar = _mirror_bar(one.signs)
    if_confirmed = max(bar - _LIMITS.lower_if_confirmed, _LIMITS.least_if_confirmed)
    return one.probability >= SHOWN and one.signs.mirrored >= min(bar, if_confirmed)


def _mirror_bar(signs: Signs) -> float:
    return _LIMITS.least_mirrored + _LIMITS.mirrored_by_share * signs.share


def _weighed(
    one: _Candidate, backgrounds: Backgrounds | None, context: Context
) -> tuple[_Candidate, bool]:
    """With what the backgrounds and the namer say of it, and whether the backgrounds show it."""
    assert one.signs is not None and one.probability is not None
    shown = alone = False
    if backgrounds is not None:
        parts = backgrounds.show(one.sides, context.dataset.labels)
        shown = parts["background"] >= _LIMITS.shows
        # Masks are coarse, so a subject keeps some of its background.
        alone = shown and 1 - parts["subject"] > 2 * (1 - parts["background"]) + 0.01
    naming = _naming(replace(one, in_background=alone), context)
    lift = _LIMITS.for_the_background * alone + _LIMITS.for_a_name * (naming is not None)
    probability = float(expit(logit(one.probability) + lift))
    in_background = alone or (shown and naming is not None and naming.facet == PLACE)
    supported = lift > 0 or one.signs.mirrored >= _mirror_bar(one.signs)
    weighed = replace(one, probability=probability, flagged=supported and probability >= FLAGGED)
    return replace(weighed, in_background=in_background, naming=naming), shown


def _background_alone(backgrounds: Backgrounds, rows: Array, context: Context) -> _Candidate:
    """More of the subject, such as a flower behind a flower, can also make a background tell."""
    dataset = context.dataset
    rule = backgrounds.rule(dataset, rows, context.seed)
    one = _Candidate(rule, rule(dataset.labels), np.unique(dataset.labels[rows]))
    naming = _naming(one, context)
    flagged = naming is not None or backgrounds.baseline.least_skill >= _LIMITS.gives_away
    return replace(one, flagged=flagged, in_background=True, naming=naming)


def _naming(one: _Candidate, context: Context) -> Naming | None:
    if (namer := context.samples.namer()) is None:
        return None
    return name_of(one.sides, one.signs is None, one.in_background, context.dataset, namer)


def _is_broad(one: _Candidate, n_classes: int) -> bool:
    """A few classes' feature leaves the other backgrounds unmeasured."""
    return one.flagged and len(one.classes) > min(n_classes, _LIMITS.many_classes) / 2


def _is_two_sided(one: _Candidate, labels: Array) -> bool:
    counts = np.bincount(labels[one.sides.odd])
    return bool(np.sum(counts >= _LIMITS.least_on_a_side) >= 2)


def _is_an_exact_edit(issue: Issue) -> bool:
    own = issue.intervention
    return bool(issue.kind) and isinstance(own, Edit) and own.mitigate and own.exact


def _shared(one: _Candidate, other: Issue) -> tuple[Array, Array, Array]:
    """The rows that both examined, which are on the side of `other`, and which it affects."""
    rows = one.sides.examined[~np.isnan(other.scores[one.sides.examined])]
    return rows, np.isin(one.sides.side[rows], other.classes[:1]), other.affected[rows]


def _across(one: _Candidate, other: Issue) -> bool:
    return agreement(*_shared(one, other)[1:]) >= _LIMITS.same_samples


def _within(one: _Candidate, other: Issue, labels: Array) -> bool:
    """Whether, within the classes, `other` sets apart the counter-examples."""
    rows, *masks = _shared(one, other)
    centred = [within_classes(mask, labels[rows]) for mask in masks if len(rows)]
    return bool(centred) and abs(agreement(*centred)) >= _LIMITS.same_samples


def _follows(one: _Candidate, other: Issue) -> bool:
    """Whether, among the counter-examples, `other` goes with the side and not with the class."""
    rows, there, affected = _shared(one, other)
    gaps = []
    for kind in (one.sides.odd[rows], ~one.sides.odd[rows]):
        parts = [affected[kind & side] for side in (there, ~there)]
        gaps.append(parts[0].mean() - parts[1].mean() if all(map(len, parts)) else 0)
    return bool(gaps[0] > gaps[1] / 3 > 0)


def _same_cause(one: _Candidate, context: Context) -> tuple[Sequence[Issue], Precedence]:
    """A style brings its palette with it. Without a name, content explains nothing."""
    others = [i for i, _ in flagged_features(context.issues) if i.kind and not i.only_if_used]
    if one.naming or one.in_background:
        return [own for own in others if _follows(one, own)], Precedence.NAMED_CONTENT
    same = [own for own in others if _within(one, own, context.dataset.labels)]
    return same, Precedence.UNNAMED_CONTENT


def _issue(
    one: _Candidate,
    index: int,
    baseline: BackgroundBaseline | None,
    swap: Edit | None,
    context: Context,
) -> Issue:
    labels = context.dataset.labels
    target = int(min(one.classes, key=lambda label: np.count_nonzero(labels == label)))
    name = "the background" if one.in_background else "something in the content"
    if one.naming is not None:
        order = sorted(one.naming.words, key=lambda label: label != target)
        words = " against ".join(
            list(dict.fromkeys(one.naming.words[k] for k in order))[:_MOST_WORDS]
        )
        name = f"{name}: {words}" if one.in_background else words
    feature = Content(
        name=name if one.naming or not index else f"{name} ({index + 1})",
        predicate="",
        source="content",
        family="content",
        action="",
        certainty="confirmed" if (one.probability or 0) >= _LIMITS.confirmed else "likely",
        probability=one.probability,
        may_be_subject=True,
        rule=one.rule,
        classes=one.classes,
        target=target,
        signs=one.signs,
        background=baseline,
        in_background=one.in_background,
        naming=one.naming,
    )
    again: Callable[[Array], CounterExamples] = partial(_search_again, one, context)
    reweighting = Reweighting(
        feature.counter_examples,
        search_again=again if one.signs else None,
        edit=None if one.signs else swap,
        swap=swap if one.in_background else None,
    )
    same_cause, precedence = _same_cause(one, context)
    return Issue(
        kind="shortcut",
        # Its name depends on the words at hand, and its classes on which others there are.
        key=("content", str(index + 1)),
        scores=feature.presence(None, labels),
        evidence=feature,
        classes=tuple(one.classes.tolist()),
        intervention=reweighting,
        scale=Scale(0, NEVER),
        needs=() if one.signs else ("backgrounds",),
        same_cause=tuple(same_cause),
        precedence=precedence,
    )
