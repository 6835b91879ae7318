"""Finds attributes, fast features and backgrounds that give the class away, and weighs them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, logit

from featrace.arrays import Array
from featrace.checks.base import PLACE, Check, CheckResult, Context, Namer
from featrace.checks.content.attributes import Explanation, explanation
from featrace.checks.content.background import Backgrounds, examine
from featrace.checks.content.candidate import Candidate, is_an_exact_edit
from featrace.checks.content.carrying import carried
from featrace.checks.content.issue import issue_of
from featrace.checks.content.naming import Naming, Survey
from featrace.checks.content.search import LEAST_PER_CLASS, Weighed, search
from featrace.checks.content.signs import Signs, misled
from featrace.checks.content.space import Space, bounded, space_of
from featrace.checks.content.weighing import FLAGGED, SHOWN
from featrace.data.dataset import HIDDEN
from featrace.issues.intervention import CounterExamples
from featrace.issues.words import quoted
from featrace.progress import stage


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
    # A further feature halves the groups that are weighed, so two classes need so many against it.
    least_on_a_side: int = 8
    # A feature that is not the subject moves the counter-examples of each class in opposite ways.
    # Noise lowers that cosine where they are few, and subclasses raise it where they are many, so
    # the bar rises with their share. A name or a background that confirms it lowers the bar.
    least_mirrored: float = 0.45
    mirrored_by_share: float = 1.6
    lower_if_confirmed: float = 0.2
    least_if_confirmed: float = 0.6
    # Confusable subclasses reach 0.78, and correlations with 5% or 20% against them 0.94 or more.
    without_support: float = 0.9
    # Correlations mislead a trained probe on 0.27 to 0.8 of their counter-examples. Sessions and
    # subspecies that pass every other sign mostly stay under 0.2.
    least_misled: float = 0.25
    # Their cosines reach 0.82. Above this one, a feature counts though the probe overcomes it.
    clearly_mirrored: float = 0.88
    # The probability and the cosine from which the namer is asked. With 1% counter-examples they
    # are 0.18 and 0.46 or more.
    worth_naming: tuple[float, float] = (0.05, 0.35)
    many_classes: int = 20


_LIMITS = Limits()
_MOST_CLASSES_SURVEYED = 8


class ContentFeatures(Check):
    name = "content"
    requires = ("embeddings",)

    def run(self, context: Context) -> CheckResult:
        dataset, labels = context.dataset, context.dataset.labels
        rows = _learnable_rows(context, labels)
        if not len(rows):
            return CheckResult.too_few(LEAST_PER_CLASS)
        with stage("Checking for spurious correlations", 1) as advance:
            space = _space(context, labels)
            fast = [] if space is None else search(space)
            advance(1)
        subjects, backgrounds = context.samples.subjects(rows), None
        if subjects is not None:
            backgrounds = examine(
                labels, dataset.distinct(rows), subjects, _LIMITS.tells, context.seed
            )
        marks = list(filter(is_an_exact_edit, context.issues))
        found, notes = _users_attributes(rows, space, context)
        n_asked_for, explained = len(found), False
        for weighed in fast:
            one = _candidate(weighed, context)
            if not any(one.is_set_apart_by(mark, labels) for mark in marks):
                one, in_backgrounds = _weighed(one, weighed, backgrounds, context)
                if one.flagged and not any(map(one.repeats, found)):
                    found.append(one)
                explained |= in_backgrounds and _is_broad(one, len(np.unique(labels[rows])))
        if backgrounds and backgrounds.baseline.least_skill >= _LIMITS.tells and not explained:
            one = _background_alone(backgrounds, rows, context)
            if one.flagged and not any(map(one.goes_with, marks)):
                found.insert(n_asked_for, one)
        kept = max(n_asked_for, 1)
        found[kept:] = [one for one in found[kept:] if _is_two_sided(one, labels)]
        baseline = backgrounds.baseline if backgrounds else None
        swap, namer = subjects.swap if subjects else None, context.samples.namer()
        return CheckResult.ran(
            [
                issue_of(one, index, baseline, swap, partial(_search_again, one, context), context)
                for index, one in enumerate(found)
            ],
            examined=[*["backgrounds"] * bool(subjects), *(namer.asked_for if namer else ())],
            too_small=context.too_small(rows),
            notes=notes,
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


def _space(context: Context, labels: Array) -> Space | None:
    features = _features(context)
    rows = bounded(_learnable_rows(context, labels), labels, LEAST_PER_CLASS, context.seed)
    if not len(rows) or not np.ptp(features[rows], axis=0).any():
        return None
    return space_of(features, labels, context.dataset.clusters, rows, context.seed)


def _candidate(found: Weighed, context: Context) -> Candidate:
    rule = partial(found.feature.place, _features(context))
    sides, classes = rule(context.dataset.labels), found.feature.space.classes
    return Candidate("search", rule, sides, classes, found.signs, found.probability)


def _search_again(first: Candidate, context: Context, labels: Array) -> CounterExamples:
    """Of what a search on `labels` finds, the one that stands for `first`."""
    if (space := _space(context, labels)) is None or not (found := search(space)):
        return lambda every: np.full(len(every), np.nan)
    same = max(found, key=lambda one: np.count_nonzero(first.sides.odd[one.counter_examples]))
    return lambda every: same.feature.place(_features(context), every).against


def _may_be_spurious(found: Weighed) -> bool:
    bar = _mirror_bar(found.signs)
    if_confirmed = max(bar - _LIMITS.lower_if_confirmed, _LIMITS.least_if_confirmed)
    return found.probability >= SHOWN and found.signs.mirrored >= min(bar, if_confirmed)


def _mirror_bar(signs: Signs) -> float:
    return _LIMITS.least_mirrored + _LIMITS.mirrored_by_share * signs.share


def _stands_without_a_name(found: Weighed) -> bool:
    is_clear = found.signs.mirrored >= _LIMITS.clearly_mirrored
    return is_clear or misled(found.feature) >= _LIMITS.least_misled


def _weighed(
    one: Candidate, found: Weighed, backgrounds: Backgrounds | None, context: Context
) -> tuple[Candidate, bool]:
    """With what the namer and the backgrounds say of it, and whether the backgrounds show it."""
    why, likely = _explanation(found, context), _may_be_spurious(found)
    if why is not None and why.beside_the_subject and why.survey.is_of_the_majority(why.naming):
        one = _by_attribute(one, why, found.feature.space, context)
    elif not likely or (why is None and not _stands_without_a_name(found)):
        return one, False
    shown = alone = False
    if backgrounds is not None:
        parts = backgrounds.show(one.sides, context.dataset.labels)
        shown = parts["background"] >= _LIMITS.shows
        # Masks are coarse, so a subject keeps some of its background.
        alone = shown and 1 - parts["subject"] > 2 * (1 - parts["background"]) + 0.01
    naming = why.naming if why else None
    in_background = alone or (shown and naming is not None and naming.facet == PLACE)
    one = replace(one, in_background=in_background, naming=naming)
    if one.origin == "search":
        lift = _LIMITS.for_the_background * alone + _LIMITS.for_a_name * (naming is not None)
        probability = float(expit(logit(found.probability) + lift))
        by_itself = found.signs.mirrored >= _mirror_bar(found.signs)
        supported = lift > 0 or (by_itself and probability >= _LIMITS.without_support)
        flagged = one.flagged or (supported and probability >= FLAGGED)
        one = replace(one, probability=probability, flagged=flagged)
    return one, shown


def _namer(context: Context) -> Namer | None:
    namer = context.samples.namer()
    return namer if namer is not None and namer.is_available() else None


def _shuffled(rows: Array, context: Context) -> Array:
    """One of each set of duplicates. A sample's content settles its place, so the cache is hit."""
    rows = context.dataset.distinct(rows)
    return np.asarray(rows[np.argsort(context.dataset.digests[rows], kind="stable")])


def _explanation(found: Weighed, context: Context) -> Explanation | None:
    faint = (
        found.probability < _LIMITS.worth_naming[0]
        or found.signs.mirrored < _LIMITS.worth_naming[1]
    )
    if faint or (namer := _namer(context)) is None:
        return None
    rows = _shuffled(found.feature.space.rows, context)
    return explanation(found.feature, _may_be_spurious(found), rows, context.dataset, namer)


def _by_attribute(one: Candidate, why: Explanation, space: Space, context: Context) -> Candidate:
    """The attribute places the samples, unless the search has found a wider or a finer feature."""
    wider = len(one.classes) > len(why.naming.words) or why.naming.facet == PLACE
    if wider and (one.probability or 0) >= FLAGGED:
        return replace(one, flagged=True)
    return _carried(why.naming, why.survey, why.mistakes, space, context)


def _carried(
    naming: Naming, survey: Survey, seen: Array, space: Space, context: Context
) -> Candidate:
    rule = carried(naming, survey, seen, space, _features(context))
    sides, classes = rule(context.dataset.labels), np.array(sorted(naming.words))
    return Candidate("attribute", rule, sides, classes, flagged=True, naming=naming)


def _survey(rows: Array, namer: Namer, context: Context, backgrounds: bool = False) -> Survey:
    labels, rows = context.dataset.labels, _shuffled(rows, context)
    largest = np.argsort(-np.bincount(labels[rows]), kind="stable")[:_MOST_CLASSES_SURVEYED]
    return Survey.of(namer, labels, rows[np.isin(labels[rows], largest)], backgrounds)


def _users_attributes(
    rows: Array, space: Space | None, context: Context
) -> tuple[list[Candidate], list[str]]:
    """The user says that these are not the task, so to go with the class is enough."""
    namer = context.samples.namer()
    if namer is None or not namer.asked_for:
        return [], []
    survey = _survey(rows, namer, context)
    held = list(filter(None, map(survey.confirmed, survey.selected(namer.asked_for))))
    found = [_carried(own, survey, rows[:0], space, context) for own in held if space]
    count = len(np.unique(survey.labels[survey.selection]))
    return found, [
        f"No strong correlation of {quoted(name)} with the class was found, in a sample of "
        f"{count} classes."
        for name in namer.asked_for
        if name not in [own.facet for own in held]
    ]


def _background_alone(backgrounds: Backgrounds, rows: Array, context: Context) -> Candidate:
    """More of the subject, such as a flower behind a flower, can also make a background tell."""
    dataset, naming = context.dataset, None
    rule = backgrounds.rule(dataset, rows, context.seed)
    if (namer := _namer(context)) is not None:
        survey = _survey(rows, namer, context, backgrounds=True)
        naming = next(map(survey.confirmed, survey.selected([PLACE])), None)
    flagged = naming is not None or backgrounds.baseline.least_skill >= _LIMITS.gives_away
    one = Candidate("background", rule, rule(dataset.labels), np.unique(dataset.labels[rows]))
    return replace(one, flagged=flagged, in_background=True, naming=naming)


def _is_broad(one: Candidate, n_classes: int) -> bool:
    """A few classes' feature leaves the other backgrounds unmeasured."""
    return one.flagged and len(one.classes) > min(n_classes, _LIMITS.many_classes) / 2


def _is_two_sided(one: Candidate, labels: Array) -> bool:
    counts = np.bincount(labels[one.sides.odd])
    return bool(np.sum(counts >= _LIMITS.least_on_a_side) >= 2)
