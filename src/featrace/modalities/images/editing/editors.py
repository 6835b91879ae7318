"""Taking an artefact out of images, or giving each image the artefact of another.

Editors work on float32 (N, 3, H, W) in 0..255. Each holds a bank of *donors*: the artefact as it
stood in a sample of the data. Shuffling gives each image a random donor's, whatever its class, so
it stays as common as it was and no longer says anything. All fields are arrays, to fit in a run.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy import fft, ndimage, sparse
from scipy.sparse.linalg import splu

from featrace.arrays import Array
from featrace.modalities.images.editing.moving import MovingMark
from featrace.modalities.images.pixels.batch import OPPONENT, flat, mix_channels

DONORS = 256
_LARGEST_FILLER = 2**24


@dataclass(frozen=True, eq=False)
class Additive:
    """An artefact that is a sum of templates (k, 3, H, W), with amounts that `readers` read off."""

    templates: Array
    readers: Array
    neutral: Array
    bank: Array

    def edit(self, images: Array, donors: Array | None) -> Array:
        wanted = self.neutral if donors is None else self.bank[donors]
        change = wanted - flat(images) @ flat(self.readers).T
        return np.asarray(images + (change @ flat(self.templates)).reshape(images.shape))


@dataclass(frozen=True, eq=False)
class Region:
    """An artefact within `mask`, which is wiped in every image so that no trace of it can be left.

    A donor's `bank` (3, masked pixels) is laid over the wiped area, which shows through by `clear`.
    """

    mask: Array
    rim: Array
    filler: Array
    bank: Array
    clear: Array

    def edit(self, images: Array, donors: Array | None) -> Array:
        content = images[..., self.rim] @ self.filler
        if donors is not None:
            content = content * self.clear[donors] + self.bank[donors]
        edited = images.copy()
        edited[..., self.mask] = content
        return edited


@dataclass(frozen=True, eq=False)
class Spectrum:
    """An artefact in the strength of frequency `bands` (k, H, W), against that of `anchor`."""

    bands: Array
    anchor: Array
    neutral: Array
    bank: Array

    def edit(self, images: Array, donors: Array | None) -> Array:
        coefficients = cosine_transform(images)
        wanted = self.neutral if donors is None else self.bank[donors]
        # What a blur has erased cannot be brought back; amplifying its rounding errors would lie.
        gain = np.exp(wanted - band_levels(coefficients, self.bands, self.anchor)).clip(max=6)
        coefficients *= 1 + ((gain - 1) @ flat(self.bands)).reshape(images.shape)
        opponent = fft.idctn(coefficients, axes=(2, 3), norm="ortho")
        return mix_channels(np.linalg.inv(OPPONENT), opponent)


Editor = Additive | Region | Spectrum | MovingMark
_KINDS: dict[str, type[Editor]] = {
    "additive": Additive,
    "region": Region,
    "spectrum": Spectrum,
    "moving": MovingMark,
}


def apply_editors(editors: Sequence[Editor], images: Array, donors: Array | None) -> Array:
    """Remove the artefact, or with `donors` (N,) in 0..DONORS, give each image that donor's."""
    images = images.astype(np.float32, copy=False)
    for editor in editors:
        images = editor.edit(images, donors)
    return images.clip(0, 255)


def cosine_transform(images: Array) -> Array:
    return np.asarray(fft.dctn(mix_channels(OPPONENT, images), axes=(2, 3), norm="ortho"))


def band_levels(coefficients: Array, bands: Array, anchor: Array) -> Array:
    """(N, 3, k) log amplitudes, less that of luma in the anchor band if it has any frequency."""
    power = flat(coefficients, 2) ** 2
    levels = np.log(power @ flat(bands).T / flat(bands).sum(axis=1) + np.float32(0.05)) / 2
    if anchor.any():
        levels -= np.log(power[:, :1, anchor.ravel()].mean(axis=2, keepdims=True) + 1) / 2
    return np.asarray(levels)


def can_fill(mask: Array) -> bool:
    """Whether `mask` has a rim to be filled from, by a matrix of a size worth keeping."""
    rim = ndimage.binary_dilation(mask) & ~mask
    return bool(0 < mask.sum() * rim.sum() <= _LARGEST_FILLER)


def harmonic_filler(mask: Array) -> tuple[Array, Array]:
    """The pixels that touch `mask`, and the matrix that fills it smoothly from their values."""

    def path(length: int) -> sparse.csr_array:
        return sparse.diags_array([np.ones(length - 1)] * 2, offsets=(1, -1)).tocsr()

    neighbours = sparse.csr_array(sparse.kronsum(path(mask.shape[1]), path(mask.shape[0])))
    inside = mask.ravel()
    rim = (neighbours @ inside > 0) & ~inside
    links = neighbours[inside]
    laplacian = sparse.diags_array(links.sum(axis=1)) - links[:, inside]
    filler = splu(sparse.csc_matrix(laplacian)).solve(links[:, rim].toarray())
    filler[np.abs(filler) < 1e-12] = 0
    return rim.reshape(mask.shape), np.ascontiguousarray(filler.T, np.float32)


def to_arrays(editors: Sequence[Editor], prefix: str) -> dict[str, Array]:
    names = {kind: name for name, kind in _KINDS.items()}
    return {
        f"{prefix}.{index}.{names[type(editor)]}.{field.name}": getattr(editor, field.name)
        for index, editor in enumerate(editors)
        for field in fields(editor)
    }


def from_arrays(arrays: Mapping[str, Array], prefix: str) -> tuple[Editor, ...]:
    found: dict[tuple[int, str], dict[str, Array]] = {}
    for key, value in arrays.items():
        if key.startswith(f"{prefix}."):
            index, kind, field = key.removeprefix(f"{prefix}.").split(".")
            found.setdefault((int(index), kind), {})[field] = value
    return tuple(_KINDS[kind](**found[index, kind]) for index, kind in sorted(found))
