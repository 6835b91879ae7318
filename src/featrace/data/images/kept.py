"""Decoded images, kept so that the scan, the backbone and the thumbnails need not decode again."""

from threading import Lock

from PIL import Image

from featrace.arrays import Pixels
from featrace.data.images.decode import resized
from featrace.data.images.formats.pillow import is_drafted

# About 700 photographs of 500 x 375 px. In a larger set, most images are only embedded.
_MOST_BYTES = 3 * 2**27


class Kept:
    """Images at their own size, by row, for as long as there is room. A copy of it is empty."""

    def __init__(self) -> None:
        self._images: dict[int, Pixels] = {}
        self._room, self._lock = _MOST_BYTES, Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Kept, ()

    def add(self, row: int, image: Pixels) -> None:
        with self._lock:
            if image.nbytes <= self._room and row not in self._images:
                self._room -= image.nbytes
                self._images[row] = image

    def get(self, row: int, size: int | None) -> Pixels | None:
        """Exactly what its file would give at `size`, or None."""
        if (image := self._images.get(row)) is None or size is None:
            return image
        return None if is_drafted(image.shape[:2], size) else resized(Image.fromarray(image), size)
