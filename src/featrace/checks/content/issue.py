"""A flagged candidate as an issue, with the intervention that measures it."""

from collections.abc import Callable

import numpy as np

from featrace.arrays import Array
from featrace.checks.base import Context
from featrace.checks.content.background import BackgroundBaseline
from featrace.checks.content.candidate import Candidate
from featrace.checks.content.evidence import Content
from featrace.issues.intervention import CounterExamples, Edit, Reweighting
from featrace.issues.issue import NEVER, Issue, Scale

_MOST_WORDS = 4
# The probability from which the search's own signs confirm a feature.
_CONFIRMED = 0.9


def issue_of(
    one: Candidate,
    index: int,
    baseline: BackgroundBaseline | None,
    swap: Edit | None,
    again: Callable[[Array], CounterExamples],
    context: Context,
) -> Issue:
    """`again` repeats the search, for cross-fitting."""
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
        certainty="confirmed" if (one.probability or 0) >= _CONFIRMED else "likely",
        probability=one.probability,
        may_be_subject=True,
        origin=one.origin,
        rule=one.rule,
        classes=one.classes,
        target=target,
        signs=one.signs,
        background=baseline,
        in_background=one.in_background,
        naming=one.naming,
    )
    reweighting = Reweighting(
        feature.counter_examples,
        search_again=again if one.origin == "search" else None,
        edit=swap if one.origin == "background" else None,
        swap=swap if one.in_background else None,
    )
    same_cause, precedence = one.same_cause(context.issues, labels)
    namer = context.samples.namer()
    asked_for = [
        own for own in (namer.asked_for if namer else ()) if one.naming and own == one.naming.facet
    ]
    measurable = one.origin != "attribute" or one.sides.odd.any()
    return Issue(
        kind="shortcut",
        # Its name depends on the words at hand, and its classes on which others there are.
        key=("attribute", *asked_for) if asked_for else ("content", str(index + 1)),
        scores=feature.presence(None, labels),
        evidence=feature,
        classes=tuple(one.classes.tolist()),
        intervention=reweighting if measurable else None,
        scale=Scale(0, NEVER),
        needs=("backgrounds",) if one.origin == "background" else tuple(asked_for),
        same_cause=tuple(same_cause),
        precedence=precedence,
    )
