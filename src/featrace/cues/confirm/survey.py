"""The two halves of a scan of pixels: propose candidates on one, and weigh them on the other."""

from collections.abc import Callable

import numpy as np

from featrace.arrays import Array
from featrace.cues.candidate import RISK, Candidate
from featrace.cues.families import COMBINED, LEVELS, TONE
from featrace.cues.propose.maps import ClassMaps, Template
from featrace.cues.propose.statistics import ALL_FAMILIES, Blend, propose, propose_splits
from featrace.cues.propose.subjects import Subjects
from featrace.represent.pixels import statistics
from featrace.represent.pixels.maps import MAPS
from featrace.represent.pixels.planes import Scorer, batches, flat, measure
from featrace.stats.association import agreement

_MOST_CANDIDATES = 600
# A gap this deep, with a fair part of the class on each side of it, needs no second witness.
_BEYOND_DOUBT, _FAIR_PART = 0.12, (0.2, 0.9)
_SAME = 0.8


class Survey:
    """Every candidate in a set of images, with its evidence."""

    def __init__(
        self,
        pixels: Array,
        labels: Array,
        discover: Array,
        confirm: Array,
        advance: Callable[[int], None],
    ) -> None:
        self.pixels, self.labels, self.confirm = pixels, labels, confirm
        self.rows = np.sort(np.concatenate([discover, confirm]))
        self.n_classes = int(labels[self.rows].max()) + 1
        subjects = Subjects(pixels, labels, discover, confirm)
        proposed, first = _propose(pixels, labels, self.n_classes, discover, subjects, advance)
        scores, second = _score(proposed, pixels, confirm, advance)
        # The bank's statistics, for the rows in the halves.
        self.table = np.full((len(labels), first.shape[1]), np.nan, np.float32)
        self.table[discover], self.table[confirm] = first, second
        self.risk = RISK / max(len(proposed), 1)
        self.candidates = _weigh_all(scores, labels[confirm], self.risk)

    def scores(self, scorer: Scorer) -> Array:
        """`scorer` on every image, from the table where that has them."""
        if not isinstance(scorer, Blend):
            return measure(scorer, self.pixels)
        scores = scorer.of_table(self.table)
        if (missing := np.flatnonzero(np.isnan(scores))).size:
            scores[missing] = measure(scorer, self.pixels, missing)
        return scores


def _weigh_all(scores: dict[Candidate, Array], labels: Array, risk: float) -> list[Candidate]:
    tried = {
        candidate: candidate.weighed(own, labels, risk, splits=True)
        for candidate, own in scores.items()
        if candidate.must_split
    }
    flagged = [split for split in tried.values() if split.flagged]
    splits = {c: split for c, split in tried.items() if split.flagged and _seconded(split, flagged)}
    return [splits.get(c) or c.weighed(own, labels, risk) for c, own in scores.items()]


def _seconded(split: Candidate, others: list[Candidate]) -> bool:
    """On a blank background one statistic can pile up at a value. A cue moves others with it."""
    least, most = _FAIR_PART
    if split.evidence.gap < _BEYOND_DOUBT and least < split.evidence.share < most:
        return True
    alike = {other.family for other in others if agreement(other.carriers, split.carriers) > _SAME}
    # Both read the ends of the histogram, so they are one witness.
    witnesses = {TONE if family is LEVELS else family for family in alike}
    return len(witnesses - {COMBINED}) > 1


def _propose(
    pixels: Array,
    labels: Array,
    n_classes: int,
    rows: Array,
    subjects: Subjects,
    advance: Callable[[int], None],
) -> tuple[list[Candidate], Array]:
    maps = [ClassMaps(family, pixels.shape[1:], n_classes) for family in MAPS]
    tables, done = [], 0
    for planes in batches(pixels, rows):
        count = len(planes.pixels)
        tables.append(statistics.table(planes, ALL_FAMILIES))
        for class_maps in maps:
            class_maps.add(planes, labels[rows[done : done + count]])
        done += count
        advance(count)
    table = np.concatenate(tables)
    candidates = list(propose(table, labels[rows], n_classes))
    candidates += [candidate for class_maps in maps for candidate in class_maps.propose()]
    candidates = [subjects.mark(candidate) for candidate in candidates]
    for target in sorted({c.target for c in candidates if c.must_split}):
        splits = propose_splits(table, labels[rows], n_classes, target)
        candidates += [split for split in map(subjects.mark, splits) if split.must_split]
    candidates.sort(key=lambda candidate: -candidate.promise)
    return candidates[:_MOST_CANDIDATES], table


def _score(
    candidates: list[Candidate], pixels: Array, rows: Array, advance: Callable[[int], None]
) -> tuple[dict[Candidate, Array], Array]:
    """All candidates' scores in one pass, which computes each map and statistic once."""
    templates: dict[str, dict[Candidate, Array]] = {}
    for candidate in candidates:
        if isinstance(candidate.scorer, Template):
            templates.setdefault(candidate.scorer.family, {})[candidate] = (
                candidate.scorer.weights.ravel()
            )
    matrices = {family: np.array(list(own.values())).T for family, own in templates.items()}
    tables = []
    projections: dict[str, list[Array]] = {family: [] for family in templates}
    for planes in batches(pixels, rows):
        tables.append(statistics.table(planes, ALL_FAMILIES))
        for family, matrix in matrices.items():
            projections[family].append(flat(MAPS[family](planes)) @ matrix)
        advance(len(planes.pixels))
    table = np.concatenate(tables).astype(np.float64)
    scores = {c: c.scorer.of_table(table) for c in candidates if isinstance(c.scorer, Blend)}
    for family, own in templates.items():
        scores.update(zip(own, np.concatenate(projections[family]).T, strict=True))
    return scores, table
