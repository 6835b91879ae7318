"""What the files say about themselves: size, mode, format and what wrote them."""

import numpy as np
import pandas as pd

from featrace.data.dataset import Dataset
from featrace.represent.representation import Column, Representation

# Header: its family and its name in words. Causes come before what follows from them.
_CATEGORIES = {
    "format": ("format", "file format"),
    "mode": ("mode", "colour mode"),
    "size": ("size", "image size"),
    "jpeg_quality": ("format", "JPEG quality"),
    "subsampling": ("format", "JPEG chroma subsampling"),
    "camera": ("metadata", "camera"),
    "software": ("metadata", "software"),
    "extension": ("format", "file extension"),
    "orientation": ("metadata", "EXIF orientation"),
    "icc_profile": ("metadata", "colour profile"),
    "dpi": ("metadata", "resolution tag"),
}
_AREA = Column("area", "size", ends=("larger images", "smaller images"))
ASPECT = Column("aspect ratio", "size", ends=("wider images", "taller images"))
_QUALITY = Column("JPEG quality", "format", ends=("higher JPEG quality", "lower JPEG quality"))
# Other formats lose nothing, so they rank above the best JPEG.
_LOSSLESS = 101


def headers(dataset: Dataset) -> Representation | None:
    table = dataset.images.headers if dataset.images else None
    if table is None:
        return None
    width, height, quality = (
        table[name].to_numpy(float) for name in ("width", "height", "jpeg_quality")
    )
    text = table.assign(
        size=[f"{w:.0f} x {h:.0f}" for w, h in zip(width, height, strict=True)],
        jpeg_quality=pd.Series(quality).map("{:.0f}".format).replace("nan", ""),
    )
    values = {}
    for header, (family, words) in _CATEGORIES.items():
        codes, levels = pd.factorize(text[header].fillna("").astype(str))
        values[Column(words, family, tuple(levels))] = codes
    values[_AREA], values[ASPECT] = np.log(width * height), np.log(width / height)
    values[_QUALITY] = np.nan_to_num(quality, nan=_LOSSLESS)
    return Representation("headers", np.column_stack(list(values.values())), "file", tuple(values))
