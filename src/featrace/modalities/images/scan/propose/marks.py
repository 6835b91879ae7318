"""Candidates for a mark that may lie anywhere."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from featrace.arrays import Array, Pixels
from featrace.modalities.images.pixels.batch import high_pass
from featrace.modalities.images.pixels.descriptors import inks, shapes, whitening
from featrace.modalities.images.pixels.local_contrast import best_match, local_contrast, window
from featrace.modalities.images.pixels.spots import SORTS, groups_of
from featrace.modalities.images.pixels.viewer import Looks
from featrace.modalities.images.scan.candidate import Candidate
from featrace.modalities.images.scan.description import Description
from featrace.modalities.images.scan.detectors import Detector, Ink, Stamp, ink_features
from featrace.modalities.images.scan.families import MARK
from featrace.modalities.images.scan.flag.traits import Context
from featrace.modalities.images.scan.propose.inks import ink_weights
from featrace.modalities.images.scan.propose.seeds import Seeds
from featrace.modalities.images.scan.propose.splits import split_merit
from featrace.modalities.images.scan.propose.stamps import templates
from featrace.stats.cuts import best_cuts

# A class of fewer images than this on the first half could not confirm a mark.
LEAST_IMAGES = 15
_MOST_IMAGES = 128
_BATCH = 16
_WHITENED_IMAGES = 32
_TRIAL, _PLAINEST = 32, 6
# The shapes of coarser spots place a template too roughly.
_FINE_GROUPS = 2 * SORTS
# The leading features of an ink are its levels and its colour.
_OF_COLOUR = 6


class MarkSearch:
    """`copy_of` gives the working copy of an image in `looks`. `first` are the discovering ones."""

    def __init__(
        self, looks: Looks, grids: tuple[int, ...], copy_of: Callable[[int], Pixels], first: Array
    ) -> None:
        self._looks, self._grids, self._copy_of = looks, grids, copy_of
        self._whitener = whitening(looks.patches[first[:: 1 + len(first) // _WHITENED_IMAGES]])
        self._described: dict[int, tuple[Array, Array]] = {}

    def propose(self, own: Array, others: Array, target: int) -> Iterator[Candidate]:
        own, others = own[:_MOST_IMAGES], others[: min(_MOST_IMAGES, 2 * len(own))]
        images, groups = np.concatenate([own, others]), groups_of(self._grids)
        shape, ink = self._describe(images)
        features = ink_features(ink)
        for weights in ink_weights(Seeds(ink, len(own), groups), features):
            scores = features @ weights
            highest = scores.max(axis=1)
            top = np.argsort(-highest[: len(own)])[: 2 * _PLAINEST]
            spread = ink[top, scores[top].argmax(axis=1), :_OF_COLOUR].std(axis=0).mean()
            context = Context(sameness=float(np.exp(-4 * spread)))
            detector = Ink(weights, np.array(self._grids))
            yield _candidate(detector, target, highest, len(own), context)
        contrast_of = cache(lambda index: local_contrast(self._copy_of(images[index])))
        seeds = Seeds(shape, len(own), groups[:_FINE_GROUPS])
        for template in templates(seeds, self._looks.places[images, :, :2], contrast_of):
            count = min(len(own), _TRIAL)
            tried = [*range(count), *range(len(own), min(len(images), len(own) + _TRIAL // 2))]
            found = np.array([best_match(contrast_of(index), template) for index in tried])
            windows = [
                window(contrast_of(index), *found[index, 1:].astype(int), *template.shape)
                for index in np.argsort(-found[:count, 0])[:_PLAINEST]
            ]
            context = _context_of(template, np.array(windows))
            yield _candidate(Stamp(template), target, found[:, 0], count, context)

    def _describe(self, images: Array) -> tuple[Array, Array]:
        """Shapes and inks. Those of the last class and its rivals are kept, for they recur."""
        known = {image: self._described[image] for image in images if image in self._described}
        missing = np.setdiff1d(images, list(known))
        for start in range(0, len(missing), _BATCH):
            part = missing[start : start + _BATCH]
            patches = self._looks.patches[part]
            both = shapes(patches, self._whitener), inks(patches, self._looks.places[part])
            known.update(zip(part, zip(*both, strict=True), strict=True))
        self._described = known
        shape, ink = zip(*(known[image] for image in images), strict=True)
        return np.array(shape), np.array(ink)


def _context_of(template: Array, windows: Array) -> Context:
    """A mark's matches are nearly the same pixel for pixel, and sharp. A subject's are neither."""
    values, pattern = windows[:, template != 0], template[template != 0]
    lengths = np.linalg.norm(values, axis=1) * np.linalg.norm(pattern) + 1e-9
    return Context(
        sameness=float(np.mean(values @ pattern / lengths)),
        crispness=float(np.square(high_pass(template)).sum() / (pattern @ pattern + 1e-9)),
    )


def _candidate(
    detector: Detector, target: int, scores: Array, count: int, context: Context
) -> Candidate:
    own, others = scores[:count, None], scores[count:, None]
    beyond = (own > np.quantile(others, 0.98)).mean()
    parted = split_merit(own, others, best_cuts(own)[1])[0]
    return Candidate(
        family=MARK,
        description=Description("moving_mark"),
        target=target,
        scorer=detector,
        promise=float(np.tanh(beyond * max(parted, 1) / 2)),
        context=context,
    )
