"""What is reported without a flag: an open question, and the plainest natural differences."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from featrace.cues.candidate import Candidate
from featrace.cues.cue import Cue
from featrace.cues.describe.portrayer import Portrayer
from featrace.cues.describe.statistics import portray_statistic
from featrace.cues.description import Description
from featrace.cues.families import CAST, COLOUR, SHARPNESS, TONE, family_named
from featrace.cues.merge.candidates import needs_a_place
from featrace.cues.propose.statistics import ALL_FAMILIES, Blend, columns
from featrace.stats.association import agreement

_NATURAL = {COLOUR: "overall colour", SHARPNESS: "sharpness", TONE: "brightness and contrast"}
_LEAST_NATURAL_EFFECT = 0.1
# A near miss would be flagged clearly if it were the only candidate.
_LENIENT_RISK, _CLEARLY = 0.3, 0.6
_LEAST_DIFFERENCE, _NEAREST_MISSES = 0.05, 8
_OF_SOURCES = tuple(name for name in ALL_FAMILIES if family_named(name).of_sources)
_WIDE_GAP, _MOST_OF_A_CLASS = 0.15, 0.7
# How closely a statistic may follow a cue: within its class, and across classes.
_MOVED_WITHIN, _MOVED_ACROSS = 0.25, 0.6
_LEAST_MIX = 0.05


def unflagged_cues(portrayer: Portrayer, flagged: list[Cue]) -> Iterator[Cue]:
    rest = [
        candidate
        for candidate in portrayer.survey.candidates
        if not candidate.flagged and not any(_moves(portrayer, cue, candidate) for cue in flagged)
    ]
    if flagged:
        yield from _natural(portrayer, rest, flagged)
    elif open_cue := _near_miss(portrayer, rest) or _whole_class(portrayer, rest):
        yield open_cue
        yield from _natural(portrayer, rest, [open_cue])
    else:
        yield from _natural(portrayer, rest, [])


def _near_miss(portrayer: Portrayer, rest: list[Candidate]) -> Cue | None:
    near = [c for c in rest if c.evidence.share - c.evidence.other_share > _LEAST_DIFFERENCE]
    near = [c for c in near if not c.must_split]
    for candidate in sorted(near, key=lambda c: c.evidence.gap)[:_NEAREST_MISSES]:
        lenient = candidate.weighed(candidate.scores, portrayer.labels, _LENIENT_RISK)
        if not lenient.flagged or lenient.evidence.gap >= _CLEARLY * lenient.limits.gap:
            continue
        located = portrayer.locate(lenient, lenient)
        if located is not None or not needs_a_place(lenient):
            cue = located or portrayer.describe(lenient)
            return replace(cue, looks="undetermined", doubt="evidence")
    return None


def _whole_class(portrayer: Portrayer, rest: list[Candidate]) -> Cue | None:
    """A quality that parts whole classes, which their source or their subject may have done."""
    apart = [c for c in rest if c.must_split and c.family.of_sources]
    best = min(apart, key=lambda c: c.evidence.gap, default=None)
    if best is None or best.evidence.gap > _WIDE_GAP or best.evidence.excess < _MOST_OF_A_CLASS:
        return None
    cue = portrayer.as_presence(best, among=_OF_SOURCES)
    return replace(cue, looks="undetermined", doubt="subject")


def _natural(portrayer: Portrayer, rest: list[Candidate], reported: list[Cue]) -> Iterator[Cue]:
    table = portrayer.survey.table
    taken = {COLOUR if cue.family is CAST else cue.family for cue in reported}
    if np.median(table[portrayer.rows][:, columns()[1] == "greyness"]) > 0:
        taken.add(COLOUR)
    for family, name in _NATURAL.items():
        own = [c for c in rest if c.family is family and not c.blended]
        best = max(own, key=lambda c: c.evidence.effect, default=None)
        if best is None or best.evidence.effect <= _LEAST_NATURAL_EFFECT or family in taken:
            continue
        assert isinstance(best.scorer, Blend)
        column = int(np.flatnonzero(best.scorer.weights)[0])
        # A matter of degree has no carriers: show the images above the median.
        halved = replace(best.evidence, threshold=float(np.median(best.scores)))
        sample = portrayer.contrast(replace(best, evidence=halved))
        if len(sample.marked):
            cue = portray_statistic(sample, table, column)
            description = Description("named", name)
            yield replace(cue, description=description, looks="natural", also=(cue.description,))


def _moves(portrayer: Portrayer, cue: Cue, candidate: Candidate) -> bool:
    """Whether the candidate's statistic is moved by the cue."""
    carriers, own = cue.carriers[portrayer.survey.confirm], portrayer.labels == cue.target
    if _LEAST_MIX < carriers[own].mean() < 1 - _LEAST_MIX:
        return abs(agreement(candidate.scores[own], carriers[own])) > _MOVED_WITHIN
    return abs(agreement(candidate.scores, carriers)) > _MOVED_ACROSS
