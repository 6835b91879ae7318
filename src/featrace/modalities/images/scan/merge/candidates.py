"""From the many flagged candidates that one artefact sets off to one match for each artefact."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from featrace.arrays import Array
from featrace.modalities.images.pixels.maps import COMPACT
from featrace.modalities.images.scan.artefact import Artefact
from featrace.modalities.images.scan.candidate import Candidate
from featrace.modalities.images.scan.detectors import Ink
from featrace.modalities.images.scan.families import FREQUENCY, MARK, PATTERN, REGION
from featrace.modalities.images.scan.flag.traits import SHARED_LAYOUT
from featrace.stats.association import agreement, auroc

_SAME = 0.7
_ALIKE = 0.5
_RELATED = 0.3
_SURE_EFFECT = 1.8
_SHARP = 0.25


@dataclass(eq=False)
class Match:
    """`seen_by` says what the artefact is; `marker` best tells which images have it."""

    seen_by: Candidate
    marker: Candidate
    # The artefact, if it proved to be a wave or a mark.
    located: Artefact | None = None
    # Matches whose affected images the marker cannot tell from this one's.
    apart_from: tuple["Match", ...] = ()


def merge(
    candidates: list[Candidate],
    labels: Array,
    locate: Callable[[Candidate, Candidate], Artefact | None],
) -> list[Match]:
    """`labels` are the confirming half's. `locate` portrays a wave or a mark, if it is one."""
    flagged = sorted((d for d in candidates if d.flagged), key=_precedence)
    matches: list[Match] = []
    for family in (FREQUENCY, PATTERN, MARK, REGION):
        for candidate in flagged:
            if candidate.family is family and not _is_absence(candidate):
                _add_located(matches, candidate, flagged, labels, locate)
    # A catch-all sees the images of two artefacts as one set, so those that cover a match wait.
    general = [d for d in flagged if not needs_a_place(d)]
    for last_pass in (False, True):
        for candidate in general:
            covered = [m for m in matches if _covers(candidate, m, labels)]
            if (covered or _is_absence(candidate)) and not last_pass:
                continue
            if not _unexplained(candidate, matches, labels):
                continue
            if not covered or (len(covered) == 1 and _is_whole(covered[0], candidate, labels)):
                matches.append(Match(candidate, candidate, apart_from=tuple(covered)))
            elif len(covered) == 1 and (candidate.has_gap or not covered[0].marker.has_gap):
                # The earlier statistic caught only the clearest cases of this same artefact.
                covered[0].marker = candidate
    return matches


def _precedence(candidate: Candidate) -> tuple[bool, bool, bool, bool, float]:
    """Sharp before vague, exclusive before shared, and specific before catch-all."""
    evidence = candidate.evidence
    shared = evidence.other_share > 0.1 * evidence.share
    everywhere = candidate.support is not None and bool(candidate.support.all())
    vague = everywhere or isinstance(candidate.scorer, Ink)
    return not candidate.has_gap, shared, candidate.family.catch_all, vague, evidence.gap


def needs_a_place(candidate: Candidate) -> bool:
    """Whether it is only a subject's texture or outline, if it proved to be no wave or mark."""
    aligned = candidate.context.alignment > SHARED_LAYOUT
    return candidate.family in (FREQUENCY, MARK) or (candidate.family is PATTERN and aligned)


def _is_absence(candidate: Candidate) -> bool:
    """A class that has all of something, of which the others have much, only lacks theirs."""
    return candidate.evidence.other_share > 1.08 - candidate.evidence.share


def _is_whole(match: Match, wider: Candidate, labels: Array) -> bool:
    """Whether a match has all of its artefact's images, so that `wider` sees another one too."""
    if match.located is not None:
        return True
    marker = match.marker
    own = (labels == marker.target) & ~marker.affected
    extra, rest = marker.scores[own & wider.affected], marker.scores[own & ~wider.affected]
    if marker.family.clips or not marker.has_gap or min(len(extra), len(rest)) < 10:
        return False
    return bool(auroc(extra, rest) < 0.65)


def _add_located(
    matches: list[Match],
    candidate: Candidate,
    flagged: list[Candidate],
    labels: Array,
    locate: Callable[[Candidate, Candidate], Artefact | None],
) -> None:
    marker = _best_marker(candidate, flagged)
    if marker is None:
        return
    support, family = candidate.support, candidate.family
    compact = support is not None and support.mean() < COMPACT
    if any(_repeats(candidate, marker, match) for match in matches):
        return
    # Marks and waves are told apart by their place, even on the very same images.
    explained = not _unexplained(candidate, matches, labels)
    if explained and not (compact and family is not REGION):
        return
    artefact = locate(candidate, marker)
    if artefact is None or (explained and not artefact.description.places):
        return
    if explained and any(_lies_over(artefact, marker, match) for match in matches):
        return
    taken = [(m.located.description, m.marker.target) for m in matches if m.located]
    if (artefact.description, marker.target) not in taken:
        matches.append(Match(candidate, marker, artefact))


def _lies_over(artefact: Artefact, marker: Candidate, match: Match) -> bool:
    """A mark together with the usual strokes of the subject around it can pass for another."""
    if match.located is None or agreement(marker.affected, match.marker.affected) <= _RELATED:
        return False
    pairs = product(artefact.description.places, match.located.description.places)
    return any(_meet(a.rows, b.rows) and _meet(a.columns, b.columns) for a, b in pairs)


def _meet(first: tuple[int, int] | None, second: tuple[int, int] | None) -> bool:
    return bool(first and second and max(first[0], second[0]) <= min(first[1], second[1]))


def _best_marker(candidate: Candidate, flagged: list[Candidate]) -> Candidate | None:
    """What best tells the affected images. None for a side effect of an artefact seen better."""
    evidence = candidate.evidence
    clearer = [d for d in flagged if d.has_gap and d.evidence.gap < evidence.gap / 2]
    agreeing = {d: agreement(d.affected, candidate.affected) for d in clearer if not _is_absence(d)}
    if evidence.gap < _SHARP or not agreeing:
        return candidate
    closest = max(agreeing, key=agreeing.__getitem__)
    # A wave's portrait is a test of its own, so a looser match will do.
    wave = candidate.family is FREQUENCY
    if agreeing[closest] > (_ALIKE if wave else _SAME):
        return closest
    sure = wave or candidate.has_gap or evidence.effect >= _SURE_EFFECT
    return candidate if sure or agreeing[closest] <= _RELATED else None


def _repeats(candidate: Candidate, marker: Candidate, match: Match) -> bool:
    new, old = candidate, match.seen_by
    closeness = agreement(marker.affected, match.marker.affected)
    if new.family != old.family:
        # A wave in a fixed phase is a pattern too, but not a small one.
        template = match.located.template if match.located else None
        return closeness > _SAME and (template is not None or not candidate.has_gap)
    if new.support is None or old.support is None:
        return closeness > _RELATED
    return closeness > _SAME or (closeness > _RELATED and bool((new.support & old.support).any()))


def _unexplained(candidate: Candidate, matches: list[Match], labels: Array) -> bool:
    """Whether it is still flagged among the images that no earlier match affects."""
    if not matches:
        return True
    own = labels == candidate.target
    closeness = [agreement(candidate.affected, m.marker.affected) for m in matches]
    if np.abs(closeness).max() > _SAME and not _independent(candidate, matches, own):
        return False
    rest = ~np.any([match.marker.affected for match in matches], axis=0)
    return candidate.weighed(candidate.scores[rest], labels[rest]).flagged


def _independent(candidate: Candidate, matches: list[Match], own: Array) -> bool:
    """Whether, within its class, it affects images of its own that the others say nothing about."""
    others = [match.marker.affected[own] for match in matches]
    varies = 0.03 < candidate.affected[own].mean() < 0.97
    return varies and all(abs(agreement(candidate.affected[own], c)) < _RELATED for c in others)


def _covers(candidate: Candidate, match: Match, labels: Array) -> bool:
    earlier = match.marker.affected & (labels == match.marker.target)
    return bool(candidate.affected[earlier].mean() > 0.9)
