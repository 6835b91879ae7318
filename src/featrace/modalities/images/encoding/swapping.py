"""The background swap for batches that no audit has seen: it finds their subjects as it goes."""

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional

from featrace.errors import InputError
from featrace.modalities.images.encoding.embedder import precision_on
from featrace.modalities.images.encoding.encoder import Encoder
from featrace.models.backbone import find_backbone
from featrace.training.augmentations import Transform
from featrace.training.backgrounds import swap_some_backgrounds


def swapping(name: str, size: int | None = None) -> Transform:
    """Each call costs a pass of the backbone `name`, on the device that the images are on."""
    backbone, encoders = find_backbone(name, size), dict[str, Encoder]()
    if not backbone.finds_subjects:
        raise InputError(f"{name} does not find subjects. background_swap needs a DINOv2 model.")

    def swap(images: Tensor, generator: Generator) -> Tensor:
        if len(images) < 2 or images.shape[1] not in (1, 3):
            raise InputError(
                "background_swap takes its backgrounds from the batch. Call it on a batch of two "
                "or more images, with one or three channels."
            )
        if (device := str(images.device)) not in encoders:
            encoders[device] = Encoder(backbone, device, precision_on(device))
        square = functional.interpolate(
            images.float(), (backbone.size,) * 2, mode="bilinear", antialias=True
        )
        pixels = (255 * square).round().byte().expand(-1, 3, -1, -1).permute(0, 2, 3, 1)
        masks = encoders[device](np.asarray(pixels.cpu()))["mask"]
        return swap_some_backgrounds(images, torch.tensor(masks.copy()), generator)

    return swap
