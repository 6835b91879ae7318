"""Plant known artefacts in images, to test an audit or a model against them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from featrace.arrays import Array, Pixels, from_torch
from featrace.errors import InputError, nearest_names
from featrace.plant import patterns
from featrace.plant.fresh import FRESH
from featrace.plant.held_out import HELD_OUT
from featrace.plant.kinds import DEVELOPMENT
from featrace.plant.photographs import PHOTOGRAPHS

__all__ = ["KINDS", "choose", "inject", "paper_rows"]

_INJECTORS = DEVELOPMENT | HELD_OUT | PHOTOGRAPHS | FRESH
KINDS = tuple(_INJECTORS)


def choose(labels: ArrayLike, label: object, share: float, *, seed: int = 0) -> Array:
    """A mask of `share` of the images whose label is `label`."""
    labels = np.asarray(from_torch(labels))
    members = np.flatnonzero(labels == from_torch(label))
    if not len(members):
        raise InputError(f"No image has the label {label!r}.")
    if not 0 <= share <= 1:
        raise InputError(f"share is a fraction from 0 to 1, not {share}.")
    mask = np.zeros(len(labels), bool)
    mask[_generator(seed).permutation(members)[: round(share * len(members))]] = True
    return mask


def inject(
    images: ArrayLike, kind: str, where: ArrayLike | None = None, *, seed: int = 0
) -> Pixels:
    """A copy of uint8 RGB `images`, NHWC or NCHW, with the artefact on the rows in `where`."""
    if kind not in _INJECTORS:
        raise InputError(f"There is no kind of artefact {kind!r}. {nearest_names(kind, KINDS)}")
    result, planes = _copy(images)
    rows = np.ones(len(planes), bool) if where is None else np.asarray(from_torch(where))
    if rows.dtype != bool or rows.shape != (len(planes),):
        raise InputError(f"`where` takes True or False for each of the {len(planes)} images.")
    if rows.any():
        marked = _INJECTORS[kind](planes[rows].astype(np.float32), _generator(seed))
        planes[rows] = np.clip(np.rint(marked), 0, 255)
    return result


def paper_rows(
    images: ArrayLike,
    labels: ArrayLike,
    *,
    rows: Sequence[int] = (9, 22),
    share: float = 0.9,
    seed: int = 0,
) -> Pixels:
    """Section 5.1 of Shen et al.: one random row, at `rows[k]` in `share` of the k-th class."""
    result, planes = _copy(images)
    classes, index = np.unique(from_torch(labels), return_inverse=True)
    if index.shape != (len(planes),):
        raise InputError(f"Give one label for each of the {len(planes)} images.")
    if len(rows) != len(classes) or not all(0 <= row < planes.shape[2] for row in rows):
        raise InputError(
            f"Give one row from 0 to {planes.shape[2] - 1} for each of the {len(classes)} classes."
        )
    pattern = _generator(seed).normal(0, patterns.ROW_SIGMA, (int(planes.shape[3]),))
    where = np.any([choose(index, k, share, seed=seed + k) for k in range(len(rows))], axis=0)
    planes[where] = patterns.add_row(planes[where], np.asarray(rows)[index[where]], pattern)
    return result


def _generator(seed: int) -> np.random.Generator:
    if seed < 0:
        raise InputError(f"A seed is a whole number from 0 up, not {seed}.")
    return np.random.default_rng(seed)


def _copy(images: ArrayLike) -> tuple[Pixels, Pixels]:
    """A copy of the images, and a channels-first view of that copy."""
    result = np.asarray(from_torch(images)).copy()
    if result.dtype != np.uint8 or result.ndim != 4 or 3 not in (result.shape[1], result.shape[3]):
        raise InputError(
            "Give uint8 RGB images of shape (N, H, W, 3) or (N, 3, H, W), "
            f"not {result.dtype} of shape {result.shape}."
        )
    planes = result.transpose(0, 3, 1, 2) if result.shape[3] == 3 else result
    if min(planes.shape[2:]) < 16:
        raise InputError(f"Artefacts need images of at least 16 px a side, not {planes.shape[2:]}.")
    return result, planes
