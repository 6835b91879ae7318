"""Images as other libraries hold them, to a batch of float tensors and back to the same form."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.training.batches import as_float

AnyImages = Tensor | Array | Image.Image

_MOST_CHANNELS = 4
_KEPT_MODES = ("L", "RGB", "F", "I;16", "I;16L", "I;16B")
_FORMS = (
    "Give a tensor (N, C, H, W) or (C, H, W), an array (N, H, W, C), (H, W, C) or (H, W), "
    "or a PIL image."
)


@dataclass(frozen=True, eq=False)
class Unpacked:
    """`batch` is (N, C, H, W) in 0..1. `restore` gives a changed batch the form that came in."""

    batch: Tensor
    is_batch: bool
    restore: Callable[[Tensor], AnyImages]


def unpack(images: object) -> Unpacked:
    if isinstance(images, Tensor):
        return _from_tensor(images)
    if isinstance(images, np.ndarray):
        return _from_array(images)
    if isinstance(images, Image.Image):
        own = _from_array(np.asarray(_grey_or_rgb(images)))
        return Unpacked(own.batch, False, lambda x: Image.fromarray(np.asarray(own.restore(x))))
    raise InputError(f"An augmentation cannot take a {type(images).__name__}. {_FORMS}")


def _from_tensor(images: Tensor) -> Unpacked:
    if images.ndim not in (3, 4) or images.shape[-3] > _MOST_CHANNELS:
        raise InputError(f"The shape {tuple(images.shape)} is not that of images. {_FORMS}")

    def restore(changed: Tensor) -> Tensor:
        if images.dtype == torch.uint8:
            changed = (255 * changed).round().clamp(0, 255).to(torch.uint8)
        return changed.reshape(images.shape).contiguous()

    is_batch = images.ndim == 4
    return Unpacked(as_float(images if is_batch else images[None]), is_batch, restore)


def _from_array(images: Array) -> Unpacked:
    if images.dtype.kind == "f":
        white = 1
    elif images.dtype.kind == "u" and images.dtype.itemsize <= 2:
        white = np.iinfo(images.dtype).max
    else:
        raise InputError(
            f"Pixels of type {images.dtype} have no known white. Give uint8, uint16, or floats "
            "in 0..1."
        )
    with_channels = images[..., None] if images.ndim == 2 else images
    if with_channels.ndim not in (3, 4):
        raise InputError(f"The shape {images.shape} is not that of images. {_FORMS}")
    axis = -1 if with_channels.shape[-1] <= _MOST_CHANNELS else -3
    own = _from_tensor(torch.from_numpy(np.moveaxis(with_channels, axis, -3).astype("f4") / white))

    def restore(changed: Tensor) -> Array:
        values = np.moveaxis(np.asarray(own.restore(changed)), -3, axis)
        if white > 1:
            values = np.rint(white * values.clip(0, 1))
        return np.ascontiguousarray(values, images.dtype).reshape(images.shape)

    return Unpacked(own.batch, own.is_batch, restore)


def _grey_or_rgb(image: Image.Image) -> Image.Image:
    """Transparency is laid on white, as an audit reads it."""
    if image.mode in _KEPT_MODES:
        return image
    if image.mode == "I":
        return image.convert("I;16")
    mode = "L" if image.mode in ("1", "LA") else "RGB"
    if not image.has_transparency_data:
        return image.convert(mode)
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert(mode)
