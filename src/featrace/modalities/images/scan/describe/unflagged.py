"""What is reported without a flag: an open question, and the clearest natural differences."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from featrace.issues.feature import Doubt
from featrace.modalities.images.pixels.statistics import columns
from featrace.modalities.images.scan.artefact import Artefact
from featrace.modalities.images.scan.candidate import Candidate
from featrace.modalities.images.scan.describe.describer import Describer
from featrace.modalities.images.scan.describe.processing import editors_for
from featrace.modalities.images.scan.description import Description
from featrace.modalities.images.scan.families import CAST, COLOUR, SHARPNESS, TONE
from featrace.modalities.images.scan.flag.model import DOUBTFUL
from featrace.modalities.images.scan.merge.candidates import needs_a_place
from featrace.stats.association import agreement

_NATURAL = {COLOUR: "overall colour", SHARPNESS: "sharpness", TONE: "brightness and contrast"}
_LEAST_NATURAL_EFFECT = 0.1
_NEAREST_MISSES = 3
_WIDE_GAP, _GAP_IF_APART, _MOST_OF_A_CLASS = 0.15, 0.5, 0.7
# How closely a statistic may follow an artefact: within its class, and across classes.
_MOVED_WITHIN, _MOVED_ACROSS = 0.25, 0.6
_LEAST_MIX = 0.05


def unflagged_artefacts(describer: Describer, flagged: list[Artefact]) -> Iterator[Artefact]:
    rest = [
        candidate
        for candidate in describer.survey.candidates
        if not candidate.flagged
        and not any(_moves(describer, artefact, candidate) for artefact in flagged)
    ]
    open_artefact = (
        None if flagged else _near_miss(describer, rest) or _whole_class(describer, rest)
    )
    if open_artefact:
        yield open_artefact
    yield from _natural(describer, rest, [open_artefact] if open_artefact else flagged)


def _near_miss(describer: Describer, rest: list[Candidate]) -> Artefact | None:
    near = [candidate for candidate in rest if candidate.probability > DOUBTFUL]
    for candidate in sorted(near, key=lambda own: -own.probability)[:_NEAREST_MISSES]:
        located = describer.locate(candidate, candidate)
        if located is not None or not needs_a_place(candidate):
            doubt: Doubt = "subject" if _parts_classes(candidate) else "evidence"
            artefact = located or describer.as_presence(candidate)
            return replace(
                artefact, looks="undetermined", doubt=doubt, probability=candidate.probability
            )
    return None


def _whole_class(describer: Describer, rest: list[Candidate]) -> Artefact | None:
    """A quality that parts whole classes, which their source or their subject may have done."""
    apart = [own for own in rest if own.family.of_sources and _parts_classes(own)]
    if not apart:
        return None
    best = min(apart, key=lambda own: own.evidence.gap)
    artefact = describer.as_presence(best)
    return replace(artefact, looks="undetermined", doubt="subject", probability=best.probability)


def _parts_classes(candidate: Candidate) -> bool:
    evidence = candidate.evidence
    # Few images cannot prove a wide gap, but can show that none overlap.
    apart = evidence.share == 1 and evidence.other_share == 0
    widest = _GAP_IF_APART if apart else _WIDE_GAP
    return candidate.shape.outer_gap < widest and evidence.excess > _MOST_OF_A_CLASS


def _natural(
    describer: Describer, rest: list[Candidate], reported: list[Artefact]
) -> Iterator[Artefact]:
    taken = {COLOUR if artefact.family is CAST else artefact.family for artefact in reported}
    if np.median(describer.survey.looks.table[:, columns()[1] == "greyness"]) > 0:
        taken.add(COLOUR)
    for family, name in _NATURAL.items():
        own = [c for c in rest if c.family is family and not c.blended]
        best = max(own, key=lambda c: c.evidence.effect, default=None)
        if best is None or best.evidence.effect <= _LEAST_NATURAL_EFFECT or family in taken:
            continue
        # A matter of degree has no affected images: show the images above the median.
        halved = replace(best.evidence, threshold=float(np.median(best.scores)))
        sample = describer.contrast(replace(best, evidence=halved))
        if len(sample.marked):
            yield replace(
                sample.artefact,
                description=Description("named", name),
                looks="natural",
                editors=editors_for(family, sample),
                gauge=best.scorer,
                probability=best.probability,
            )


def _moves(describer: Describer, artefact: Artefact, candidate: Candidate) -> bool:
    """Whether the candidate's statistic is moved by the artefact."""
    affected, own = artefact.affected[describer.survey.confirm], describer.labels == artefact.target
    if _LEAST_MIX < affected[own].mean() < 1 - _LEAST_MIX:
        return abs(agreement(candidate.scores[own], affected[own])) > _MOVED_WITHIN
    return abs(agreement(candidate.scores, affected)) > _MOVED_ACROSS
