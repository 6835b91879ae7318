"""The scan of content: fast features and telling backgrounds, weighed, named and made into cues."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from featrace.arrays import Array
from featrace.cues.content.background import (
    Backgrounds,
    EmbedPart,
    by_background,
    examine,
    have_subjects,
)
from featrace.cues.content.content import NOT_EXAMINED, Content, Naming
from featrace.cues.content.groups import SAME_SAMPLES, balanced_away, go_together
from featrace.cues.content.search import LEAST_PER_CLASS, Weighed, search
from featrace.cues.content.space import space_of
from featrace.cues.content.vocabulary import PLACE
from featrace.cues.content.weighing import FLAGGED, SHOWN
from featrace.cues.cue import Cue
from featrace.cues.description import Description
from featrace.cues.families import CONTENT
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.data.split import Split
from featrace.progress import stage
from featrace.represent.representation import Representation
from featrace.stats.association import agreement

# A cue's content and its exceptions' scores in, and a name out if one holds.
Namer = Callable[[Content, Array], Naming | None]

# What a confirmed name, and a background that shows the cue alone, add to the log of its odds.
_FOR_A_NAME, _FOR_THE_BACKGROUND = 1.0, 3.0
# How surely backgrounds alone must tell the class to be a cue, and to be flagged with no name.
# Flowers reach 0.52, and the places of the actions in BAR 0.72 or more.
_TELLS, _GIVES_AWAY = 0.6, 0.68
# The AUROC from which a part of the images shows a cue.
_SHOWS, _CLEARLY_LESS = 0.9, 0.01
_MOST_WORDS = 4
_LEAST_ON_A_SIDE, _LEAST_MIRRORED, _MANY_CLASSES = 8, 0.15, 20


@dataclass(frozen=True, eq=False)
class ContentScan:
    """`nearest` divides the classes by the fastest feature, though that may be no cue at all."""

    cues: list[Cue]
    nearest: Cue | None = None
    has_subject: bool = True


def scan_content(
    dataset: Dataset,
    split: Split,
    features: Representation,
    known: Sequence[Cue],
    seed: int,
    embed_part: EmbedPart | None = None,
    namer: Namer | None = None,
) -> ContentScan:
    """Fitted on the training rows alone. A `known` cue that is a mark keeps what it explains."""
    labels, independent = dataset.labels, dataset.distinct(split.train)
    large = np.flatnonzero(np.bincount(labels[independent]) >= LEAST_PER_CLASS)
    fitted = split.train[np.isin(labels[split.train], large)]
    if len(large) < 2 or not np.ptp(features.view("mean")[fitted], axis=0).any():
        return ContentScan([])
    scored = np.setdiff1d(dataset.rows_of(TRAIN, VALIDATION), fitted)
    with stage("Looking for fast features", 1) as advance:
        space = space_of(features.view("mean"), labels, dataset.clusters, fitted, scored, seed)
        fast = [_cue_of(found, dataset) for found in search(space)]
        advance(1)
    has_subject, backgrounds = features.masks is None or have_subjects(features.masks[fitted]), None
    if embed_part is not None and has_subject:
        backgrounds = examine(dataset, independent, embed_part, seed)
    marks = [cue for cue in known if cue.unwanted and _is_exact(cue)]
    cues, explained = [], False
    for cue in fast:
        if (cue.probability or 0) >= SHOWN and not any(go_together(cue, m, labels) for m in marks):
            cue, in_backgrounds = _with_backgrounds(cue, backgrounds, labels)
            cues.append(_named(cue, namer, in_backgrounds))
            explained |= in_backgrounds and _explains_backgrounds(cues[-1], len(large))
    if backgrounds is not None and backgrounds.telling.least_skill >= _TELLS and not explained:
        content, against = by_background(dataset, fitted, scored, backgrounds, seed)
        if not any(_shows_the_mark(content, mark) for mark in marks):
            cues.insert(0, _judged_background(_named(_cue(content, against, None, dataset), namer)))
    further = balanced_away(cues)[1:]
    cues = [_if_two_sided(cue, labels) if cue in further else cue for cue in cues]
    return ContentScan(_numbered(cues), fast[0] if fast else None, has_subject)


def _explains_backgrounds(cue: Cue, n_classes: int) -> bool:
    """A few classes' feature, or one class's odd kind, leaves the other backgrounds unpriced."""
    assert cue.content and cue.content.signs
    broad = len(cue.content.classes) > min(n_classes, _MANY_CLASSES) / 2
    return cue.flagged and broad and cue.content.signs.mirrored >= _LEAST_MIRRORED


def _if_two_sided(cue: Cue, labels: Array) -> Cue:
    """A further cue halves the groups that a cure weighs, so two classes must have exceptions."""
    assert cue.content is not None
    if np.count_nonzero(np.bincount(labels, cue.content.odd(labels)) >= _LEAST_ON_A_SIDE) < 2:
        return replace(cue, looks="undetermined", doubt="evidence")
    return cue


def _judged_background(cue: Cue) -> Cue:
    """More of the subject, such as a flower behind a flower, can also make a background tell."""
    assert cue.content and cue.content.background
    if cue.content.naming or cue.content.background.least_skill >= _GIVES_AWAY:
        return cue
    return replace(cue, looks="undetermined", doubt="subject")


def _is_exact(cue: Cue) -> bool:
    return cue.own_shuffle is not None or cue.boxes is not None or bool(cue.description.places)


def _shows_the_mark(content: Content, mark: Cue) -> bool:
    rows = (content.sides != NOT_EXAMINED) & ~np.isnan(mark.scores)
    return agreement(content.sides[rows] == mark.target, mark.carriers[rows]) >= SAME_SAMPLES


def _cue_of(found: Weighed, dataset: Dataset) -> Cue:
    space = found.feature.space
    sides, against = np.full(len(dataset), NOT_EXAMINED), np.full(len(dataset), np.nan)
    sides[space.rows] = space.classes[found.feature.sides]
    against[space.rows] = found.feature.against
    return _cue(Content(space.classes, sides, found.signs), against, found.probability, dataset)


def _cue(content: Content, against: Array, probability: float | None, dataset: Dataset) -> Cue:
    """Its carriers are the samples on the side of its smallest class."""
    sizes = np.bincount(dataset.labels[dataset.rows_of(TRAIN)], minlength=len(dataset.classes))
    target = int(content.classes[sizes[content.classes].argmin()])
    cue = Cue(
        description=Description("named"),
        family=CONTENT,
        looks="artificial",
        target=target,
        scores=np.where(content.sides == target, 1, -1) * np.abs(against),
        evidence=None,
        source="content",
        exceptions=against,
        content=content,
        probability=probability,
    )
    return _reweighed(cue, 0)


def _reweighed(cue: Cue, log_odds: float) -> Cue:
    if cue.probability is None:
        return cue
    probability = float(expit(logit(cue.probability) + log_odds))
    if probability >= FLAGGED:
        return replace(cue, probability=probability, looks="artificial", doubt=None)
    return replace(cue, probability=probability, looks="undetermined", doubt="subject")


def _with_backgrounds(cue: Cue, backgrounds: Backgrounds | None, labels: Array) -> tuple[Cue, bool]:
    """The cue with what the backgrounds say of it, and whether they show it."""
    assert cue.content is not None and cue.exceptions is not None
    if backgrounds is None:
        return cue, False
    parts = backgrounds.show(cue.content, labels, cue.exceptions)
    shown = parts["background"] >= _SHOWS
    # Masks are coarse, so a subject keeps some of its background.
    alone = shown and 1 - parts["subject"] > 2 * (1 - parts["background"]) + _CLEARLY_LESS
    content = replace(cue.content, background=backgrounds.telling, in_background=alone)
    return _reweighed(replace(cue, content=content), _FOR_THE_BACKGROUND * alone), shown


def _named(cue: Cue, namer: Namer | None, in_backgrounds: bool = False) -> Cue:
    assert cue.content is not None and cue.exceptions is not None
    naming = namer(cue.content, cue.exceptions) if namer else None
    # Coarse masks leave some background on the subject, so a place's name settles it too.
    place = in_backgrounds and naming is not None and naming.facet == PLACE
    content = replace(cue.content, naming=naming, in_background=cue.content.in_background or place)
    name = "the background" if content.in_background else "something in the content"
    if naming is not None:
        order = sorted(naming.words, key=lambda label: label != cue.target)
        words = list(dict.fromkeys(naming.words[label] for label in order))
        name = " against ".join(words[:_MOST_WORDS])
        name = f"the background: {name}" if content.in_background else name
    cue = replace(cue, description=Description("named", name), content=content)
    return _reweighed(cue, _FOR_A_NAME * (naming is not None))


def _numbered(cues: list[Cue]) -> list[Cue]:
    names = [cue.name for cue in cues]
    return [
        replace(cue, description=replace(cue.description, ordinal=1 + names[:k].count(cue.name)))
        for k, cue in enumerate(cues)
    ]
