"""Each image at 6 x 6: its colours and their arrangement, whichever model is trained."""

import numpy as np
from PIL import Image

from featrace.data.dataset import Images
from featrace.represent.representation import Representation

_SIDE = 6
# Most of an image's overall brightness is taken out, or it would outweigh the arrangement.
_BRIGHTNESS_REMOVED = 0.7


def layout(images: Images) -> Representation:
    thumbnails = [
        Image.fromarray(image.transpose(1, 2, 0)).resize((_SIDE, _SIDE), Image.Resampling.BOX)
        for image in images.small
    ]
    matrix = np.array(thumbnails, np.float32).reshape(len(thumbnails), -1)
    matrix -= _BRIGHTNESS_REMOVED * matrix.mean(axis=1, keepdims=True)
    return Representation("layout", matrix, "pixels")
