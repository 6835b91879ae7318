"""Predictions from images at their own size, for a model that brings its own preprocessing.

An audit squashes each image to a square, and a Hugging Face processor may crop it instead. The two
views can give different answers, and only the second is what the model's user sees.
"""

from collections.abc import Callable

import numpy as np
from torch import nn

from featrace.arrays import Array, Pixels
from featrace.training.batches import predict
from featrace.training.prepared import Prepared


def resizes_itself(model: nn.Module) -> bool:
    """Whether a model from `load_model`, wrapped or not, takes images of any size and shape."""
    return any(isinstance(part, Prepared) and part.resizes for part in model.modules())


def predict_whole(model: nn.Module, read: Callable[[int], Pixels], rows: Array) -> Array:
    """Logits (rows, classes). `read(row)` gives that image as (H, W, 3), at its own size."""
    images = (read(int(row)).transpose(2, 0, 1)[None] for row in rows)
    return np.concatenate([predict(model, image) for image in images])
