"""The two halves of a scan of pixels: propose candidates on one, and weigh them on the other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from featrace.arrays import Array, Pixels
from featrace.modalities.images.pixels.batch import ImageBatch, Scorer, batches, flat, measure
from featrace.modalities.images.pixels.descriptors import inks
from featrace.modalities.images.pixels.maps import MAPS
from featrace.modalities.images.pixels.spots import working_copy
from featrace.modalities.images.pixels.viewer import Looks, Viewer
from featrace.modalities.images.scan.candidate import Candidate
from featrace.modalities.images.scan.confirm.context import Surroundings
from featrace.modalities.images.scan.detectors import Ink, Stamp, ink_features
from featrace.modalities.images.scan.families import FREQUENCY, PATTERN
from featrace.modalities.images.scan.flag.traits import SHARED_LAYOUT
from featrace.modalities.images.scan.propose import statistics
from featrace.modalities.images.scan.propose.maps import ClassMaps, Template
from featrace.modalities.images.scan.propose.marks import LEAST_IMAGES, MarkSearch
from featrace.modalities.images.scan.propose.rivals import class_means, lower_half
from featrace.modalities.images.scan.propose.statistics import Blend

# By the cost of scoring the confirming half.
_MOST_WEIGHED = {Blend: 300, Template: 200, Ink: 24, Stamp: 3}
_LEAST_PROMISE = 0.06
_RIVALS = (128, 1000)
_BATCH = 16


class Survey:
    """Every candidate in a set of images, with its evidence.

    `looks` are those of the rows of both halves, in order. All classes are searched, or `targets`.
    """

    def __init__(
        self,
        viewer: Viewer,
        looks: Looks,
        labels: Array,
        halves: tuple[Array, Array],
        generator: np.random.Generator,
        targets: Sequence[int] | None = None,
    ) -> None:
        self.viewer, self.looks, self.labels = viewer, looks, labels
        self.pixels, (discover, self.confirm) = viewer.images.small, halves
        self.rows = np.sort(np.concatenate(halves))
        self.n_classes = int(labels[self.rows].max()) + 1
        targets = np.unique(labels[discover]).tolist() if targets is None else targets
        proposed = list(self.propose(generator.permutation(discover), targets))
        self.surroundings = Surroundings(
            self.table(self.confirm), self.pixels[self.confirm], labels[self.confirm]
        )
        scores = self._scores_to_confirm(_most_promising(proposed))
        self.candidates = [self.weigh(candidate, own) for candidate, own in scores.items()]

    def index(self, rows: Array) -> Array:
        """Where searched `rows` are in `looks`."""
        return np.searchsorted(self.rows, rows)

    def copy_of(self, row: int) -> Pixels:
        """The working copy of any row."""
        index = min(int(np.searchsorted(self.rows, row)), len(self.rows) - 1)
        held = self.looks.copies[index] if self.rows[index] == row else None
        return working_copy(self.viewer.original(row)) if held is None else held

    def weigh(self, candidate: Candidate, scores: Array) -> Candidate:
        """With the evidence of `scores`, which are those of the confirming half."""
        labels = self.labels[self.confirm]
        reference = lower_half(class_means(scores, labels, self.n_classes), candidate.target)
        weighed = replace(candidate, reference=reference).weighed(scores, labels)
        return self.surroundings.around(weighed)

    @property
    def is_aligned(self) -> bool:
        """Whether the subjects stand at one place, as digits, faces and scans do."""
        return self.surroundings.alignment > SHARED_LAYOUT

    def table(self, rows: Array) -> Array:
        """The statistics of searched `rows`."""
        return np.asarray(self.looks.table[self.index(rows)])

    def reads_the_files(self, candidate: Candidate) -> bool:
        """Whether it needs more of an image than the shrunken one."""
        scorer = candidate.scorer
        if isinstance(scorer, Blend):
            return self.viewer.images.resized and scorer.needs_the_grain
        if isinstance(scorer, Template):
            return scorer.in_centre
        return self.viewer.images.resized

    def scores(self, candidate: Candidate) -> Array:
        """Of every image. Files are read only for the rows that were not searched."""
        scorer, scores = candidate.scorer, np.empty(len(self.labels))
        discover = np.setdiff1d(self.rows, self.confirm)
        scores[discover], scores[self.confirm] = (
            self._of_searched(scorer, discover),
            candidate.scores,
        )
        rest = np.setdiff1d(np.arange(len(scores)), self.rows)
        if len(rest) and not self.reads_the_files(candidate):
            scores[rest] = measure(scorer, self.pixels, rest)
        elif len(rest):
            scores[rest] = np.concatenate(list(self.viewer.map(scorer, rest)))
        return scores

    def propose(self, rows: Array, targets: Sequence[int]) -> Iterator[Candidate]:
        """`rows` come in random order, so that their first few are a fair sample."""
        yield from self.from_statistics(rows, targets)
        yield from self._from_spots(rows, targets)
        yield from self._from_maps(np.sort(rows), targets)

    def from_statistics(self, rows: Array, targets: Sequence[int]) -> Iterator[Candidate]:
        for own, others, target in self._against_the_rest(rows, targets):
            yield from statistics.propose(self.looks.table[own], self.looks.table[others], target)

    def _from_spots(self, rows: Array, targets: Sequence[int]) -> Iterator[Candidate]:
        def copy_at(index: int) -> Pixels:
            return self.copy_of(self.rows[index])

        marks = MarkSearch(self.looks, self.viewer.grids, copy_at, self.index(rows))
        for own, others, target in self._against_the_rest(rows, targets):
            if min(len(own), len(others)) >= LEAST_IMAGES:
                yield from marks.propose(own, others, target)

    def _against_the_rest(
        self, rows: Array, targets: Sequence[int]
    ) -> Iterator[tuple[Array, Array, int]]:
        """Where each class, and a sample of the others, are in `looks`."""
        labels, indices = self.labels[rows], self.index(rows)
        for target in targets:
            own = indices[labels == target]
            yield own, indices[labels != target][: np.clip(2 * len(own), *_RIVALS)], target

    def _from_maps(self, rows: Array, targets: Sequence[int]) -> Iterator[Candidate]:
        for in_centre in (False, True) if self.looks.centres is not None else (False,):
            families = (PATTERN.name, FREQUENCY.name) if in_centre else tuple(MAPS)
            shape = next(self._batches(rows[:1], in_centre)).pixels.shape[1:]
            maps = [ClassMaps(family, shape, self.n_classes, in_centre) for family in families]
            done = 0
            for batch in self._batches(rows, in_centre):
                for class_maps in maps:
                    class_maps.add(batch, self.labels[rows[done : done + len(batch.pixels)]])
                done += len(batch.pixels)
            for class_maps in maps:
                yield from class_maps.propose(targets)

    def _batches(self, rows: Array, in_centre: bool) -> Iterator[ImageBatch]:
        if in_centre and self.looks.centres is not None:
            return batches(self.looks.centres, self.index(rows))
        return batches(self.pixels, rows)

    def _scores_to_confirm(self, candidates: list[Candidate]) -> dict[Candidate, Array]:
        """Candidates that read the same map, or the same spots, are scored together."""
        scores: dict[Candidate, Array] = {}
        by_view: dict[bool, dict[str, dict[Candidate, Array]]] = {}
        by_ink: dict[Candidate, Array] = {}
        for candidate in candidates:
            scorer = candidate.scorer
            if isinstance(scorer, Template):
                maps = by_view.setdefault(scorer.in_centre, {})
                maps.setdefault(scorer.family, {})[candidate] = scorer.weights.ravel()
            elif isinstance(scorer, Ink):
                by_ink[candidate] = scorer.weights
            else:
                scores[candidate] = self._of_searched(scorer, self.confirm)
        for in_centre, maps in by_view.items():
            matrices = {family: np.array(list(own.values())).T for family, own in maps.items()}
            found = [
                np.hstack([flat(MAPS[family](batch)) @ own for family, own in matrices.items()])
                for batch in self._batches(self.confirm, in_centre)
            ]
            in_order = [candidate for own in maps.values() for candidate in own]
            scores.update(zip(in_order, np.concatenate(found).T.astype(float), strict=True))
        if by_ink:
            of_inks = self._of_inks(np.array(list(by_ink.values())).T, self.confirm)
            scores.update(zip(by_ink, of_inks.T, strict=True))
        return scores

    def _of_searched(self, scorer: Scorer, rows: Array) -> Array:
        if isinstance(scorer, Blend):
            return scorer.of_table(self.table(rows))
        if isinstance(scorer, Ink):
            return self._of_inks(scorer.weights, rows)
        if isinstance(scorer, Stamp):
            return np.concatenate([scorer.scores([self.copy_of(row)]) for row in rows])
        assert isinstance(scorer, Template)
        return np.concatenate([scorer(batch) for batch in self._batches(rows, scorer.in_centre)])

    def _of_inks(self, weights: Array, rows: Array) -> Array:
        parts = np.array_split(self.index(rows), -(-len(rows) // _BATCH))
        described = (inks(self.looks.patches[part], self.looks.places[part]) for part in parts)
        return np.concatenate([(ink_features(own) @ weights).max(axis=1) for own in described])


def _most_promising(candidates: list[Candidate]) -> list[Candidate]:
    """Single statistics of scenes stay in any case, since natural differences are told by them."""
    kept = [
        candidate
        for candidate in candidates
        if candidate.promise > _LEAST_PROMISE
        or (candidate.family.of_scenes and not candidate.blended)
    ]
    kept.sort(key=lambda candidate: -candidate.promise)
    return [
        candidate
        for kind, most in _MOST_WEIGHED.items()
        for candidate in [own for own in kept if isinstance(own.scorer, kind)][:most]
    ]
