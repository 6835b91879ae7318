"""Every spot of some of a class's images, tried as a seed against the spots of all the images."""

from collections.abc import Sequence

import numpy as np

from featrace.arrays import Array

_SEED_IMAGES = 32
# Of the mean squared length. Below this distance, two spots are simply the same.
_SAME = 0.05


class Seeds:
    """`spots` (images, spots, features) has the class's `count` images first.

    Only the spots of one of the `groups` are compared with each other.
    nearness: (images, seeds), minus the log squared distance to each image's nearest spot.
    """

    def __init__(self, spots: Array, count: int, groups: Sequence[slice]) -> None:
        self._spots, self._lengths, self.count = spots, np.vecdot(spots, spots), count
        self._floor = np.float32(_SAME * self._lengths.mean() + 1e-6)
        images = min(count, _SEED_IMAGES)
        self._origins = [
            (image, spot, group)
            for group in groups
            for image in range(images)
            for spot in range(group.start, group.stop)
        ]
        self.nearness = np.hstack([self._nearness(group, images) for group in groups])

    def nearness_of_spots(self, seed: int) -> Array:
        """(images, spots)."""
        image, spot, _ = self._origins[seed]
        products = self._spots @ self._spots[image, spot]
        return self._as_nearness(self._lengths - 2 * products + self._lengths[image, spot])

    def nearest(self, image: int, seed: int) -> int:
        """Which of an image's spots is nearest to a seed."""
        origin, spot, group = self._origins[seed]
        products = self._spots[image, group] @ self._spots[origin, spot]
        return int(group.start + np.argmin(self._lengths[image, group] - 2 * products))

    def _nearness(self, group: slice, images: int) -> Array:
        spots = self._spots[:, group]
        seeds = spots[:images].reshape(-1, spots.shape[2])
        # One more feature turns the product into a squared distance, less the seed's own length.
        layers = np.dstack([spots, self._lengths[:, group]]).swapaxes(0, 1)
        weights = np.vstack([-2 * seeds.T, np.ones(len(seeds), np.float32)])
        least = layers[0] @ weights
        for layer in layers[1:]:
            np.minimum(least, layer @ weights, out=least)
        return self._as_nearness(least + np.vecdot(seeds, seeds))

    def _as_nearness(self, squared_distance: Array) -> Array:
        return np.asarray(-np.log(np.maximum(squared_distance, 0) + self._floor))
