"""Candidates that have a place: in the image, or in its spectrum."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from featrace.arrays import Array
from featrace.modalities.images.pixels.batch import ImageBatch, flat, high_pass
from featrace.modalities.images.pixels.maps import MAPS
from featrace.modalities.images.scan.candidate import Candidate
from featrace.modalities.images.scan.description import Description
from featrace.modalities.images.scan.families import FREQUENCY, PATTERN, family_named
from featrace.modalities.images.scan.flag.traits import Context

_PLACES = 3
_LEAST_Z = 3.5
_LUMA_AND_COLOUR = np.array([[1, 0, 0], [0, 1, 1]]).reshape(2, 3, 1, 1)


@dataclass(frozen=True, eq=False)
class Template:
    """A weighted sum over one of the maps, of the whole frame or of its centre at full size."""

    family: str
    weights: Array
    in_centre: bool = False

    def __call__(self, batch: ImageBatch) -> Array:
        seen = batch.centre if self.in_centre else batch
        return np.asarray(flat(MAPS[self.family](seen)) @ self.weights.ravel())


class ClassMaps:
    """Each class's mean of one map, and the variance within classes, gathered batch by batch."""

    def __init__(
        self, family: str, shape: tuple[int, ...], n_classes: int, in_centre: bool = False
    ) -> None:
        self.family, self.in_centre = family_named(family), in_centre
        blank = MAPS[family](ImageBatch(np.zeros((1, *shape), np.uint8)))[0]
        self._sums = np.zeros((n_classes, *blank.shape), np.float32)
        self._squares = np.zeros(blank.shape)
        self._counts = np.zeros(n_classes)

    def add(self, batch: ImageBatch, labels: Array) -> None:
        values = MAPS[self.family.name](batch)
        self._squares += np.square(values).sum(axis=0)
        for label in np.unique(labels):
            self._sums[label] += values[labels == label].sum(axis=0)
            self._counts[label] += np.count_nonzero(labels == label)

    def propose(self, targets: Iterable[int]) -> Iterator[Candidate]:
        count, total = self._counts.sum(), self._sums.sum(axis=0)
        variance = np.maximum(self._squares / count - (total / count) ** 2, 0) + 1e-2
        for target in targets:
            size = self._counts[target]
            own, others = self._sums[target] / size, (total - self._sums[target]) / (count - size)
            z = (own - others) / np.sqrt(variance * (1 / size + 1 / (count - size)))
            # A mark or a wave belongs to the class that has it, not to the one that lacks it.
            if self.family is PATTERN:
                z *= np.abs(own) > np.abs(others)
            elif self.family is FREQUENCY:
                z *= z > 0
            # Apart, since a coloured mark fills the colours' spectra and would hide a wave.
            parts = [z * own for own in _LUMA_AND_COLOUR] if self.family is FREQUENCY else [z]
            whole = self.family is not FREQUENCY
            for part, support in ((p, place) for p in parts for place in _places(p, whole)):
                strength = np.sign(part) * np.maximum(np.abs(part) - 1.5, 0) * support
                weights = (strength / np.sqrt(variance)).astype(np.float32)
                yield Candidate(
                    family=self.family,
                    description=Description("named", self.family.name),
                    target=target,
                    scorer=Template(self.family.name, weights, self.in_centre),
                    promise=float(np.tanh(np.linalg.norm(strength) / np.sqrt(size))),
                    support=support,
                    context=Context(crispness=self._crispness(own - others, others, support)),
                )

    def _crispness(self, detail: Array, usual: Array, support: Array) -> float:
        """How much of a pattern outlasts a second high pass, beyond what the `usual` mean has.

        About 0.3 of a subject's outline does, 0.6 of a step, and 2 of noise.
        """
        if self.family is not PATTERN:
            return 0.0
        finest = np.square(high_pass(detail)[:, support]).mean()
        floor = np.square(high_pass(usual)).mean() * 4
        return float(finest / (np.square(detail[:, support]).mean() + floor + 1e-9))


def _places(z: Array, whole: bool) -> Iterator[Array]:
    """The strongest connected places of a (3, H, W) map of z scores, as (H, W) masks."""
    strength = np.abs(z).max(axis=0)
    strong = strength > max(_LEAST_Z, strength.max() / 3)
    places, count = ndimage.label(ndimage.binary_dilation(strong, np.ones((3, 3))))
    weight = ndimage.sum_labels(strength**2 * strong, places, np.arange(1, count + 1))
    for index in np.argsort(-weight)[:_PLACES]:
        yield places == index + 1
    if whole and strength.max() > 2:
        yield np.ones_like(strong)
