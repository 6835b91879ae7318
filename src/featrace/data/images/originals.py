"""An audit's images found again without decoding them, to be copied or trained on."""

import io
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import tifffile
from PIL import Image

from featrace.arrays import Array, Pixels
from featrace.data import checksums
from featrace.data.images.content import Held, Picture, open_content, read_content
from featrace.data.images.decode import decode, fingerprint, on_white, resized
from featrace.data.images.depth import Scale
from featrace.data.images.formats import open_picture
from featrace.data.images.from_files import checksum_of_picture
from featrace.data.images.listing import Listing
from featrace.data.images.locate import Pending

# Arrays on these scales are 8-bit images that were stored as other numbers.
_EIGHT_BIT = (Scale(0, 1), Scale(0, 255))
_RGBA = 4


class Changed(Exception):
    """The sample is not what was audited, or is gone."""


@dataclass(frozen=True, eq=False)
class Original:
    """A file or a box in one, or an array (H, W, C). `scales` bring deep images to 8 bits."""

    source: Picture | Array
    checksum: int
    scales: Mapping[str, Scale]

    @property
    def path(self) -> str | None:
        """That of its file, if it has one to itself."""
        content = self.source.content if isinstance(self.source, Picture) else None
        return content if isinstance(content, str) else None

    def pixels(self, size: int | None) -> Pixels:
        """Upright RGB (H, W, 3), as the audit saw it: squashed to `size`, or at its own."""
        source = self._checked()
        if not isinstance(source, Picture):
            return resized(on_white(_as_image(self._shallow(source))), size)
        (result,) = decode([source], size, self.scales)
        if isinstance(result, str) or result.pixels is None:
            raise Changed
        return result.pixels

    def as_file(self) -> tuple[bytes, str]:
        """Its content and extension. A file is given byte for byte, and all else without loss."""
        source = self._checked()
        if isinstance(source, Picture):
            if source.region is not None:
                return _png(self.pixels(None)), ".png"
            content = read_content(source.content)
            if not source.raw:
                return content, source.extension or _extension_of(source)
            source = np.load(io.BytesIO(content), allow_pickle=False)
            if source.dtype != np.uint8:
                return _tiff(source), ".tif"
        elif source.dtype != np.uint8 and self.scales["array"] not in _EIGHT_BIT:
            return _tiff(source), ".tif"
        return _png(self._shallow(source)), ".png"

    def check(self) -> None:
        self._checked()

    def _checked(self) -> Picture | Array:
        """With its bytes in memory, so that what is used is what was checked."""
        if not isinstance(self.source, Picture):
            if fingerprint(self.source) != self.checksum:
                raise Changed
            return self.source
        try:
            data = read_content(self.source.content)
        except FileNotFoundError:
            raise Changed from None
        if checksum_of_picture(checksums.of_bytes(data), self.source) != self.checksum:
            raise Changed
        return self.source._replace(content=Held(data, len(data)))

    def _shallow(self, values: Array) -> Pixels:
        return values if values.dtype == np.uint8 else self.scales["array"].apply(values)


def sources_of(part: Pending) -> list[Picture | Array]:
    """For each of `part.files`."""
    if isinstance(part, Listing):
        return list(part.pictures)
    return [part.images[row] for row in part.rows]


def _extension_of(picture: Picture) -> str:
    """Loaders such as ImageFolder pass over a file that has none."""
    with open_content(picture.content) as file:
        name = open_picture(file, picture).header.format.lower()
    return "." + {"jpeg": "jpg", "mpo": "jpg", "dicom": "dcm"}.get(name, name)


def _as_image(values: Pixels) -> Image.Image:
    return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)


def _png(values: Pixels) -> bytes:
    buffer = io.BytesIO()
    _as_image(values).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def _tiff(values: Array) -> bytes:
    buffer, is_grey = io.BytesIO(), values.shape[2] == 1
    tifffile.imwrite(
        buffer,
        values[..., 0] if is_grey else values,
        photometric="minisblack" if is_grey else "rgb",
        extrasamples=["unassalpha"] if values.shape[2] == _RGBA else None,
    )
    return buffer.getvalue()
