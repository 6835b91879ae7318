"""The copies of images that a run keeps for its report, within a budget of bytes.

The samples in galleries are read again, at a size at which a cue can be checked by eye. Many more
get a small copy from the pixels that are in memory anyway.
"""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from PIL import Image

from featrace.arrays import Array, Pixels
from featrace.data.dataset import Images
from featrace.errors import InputError
from featrace.jobs.audit.result import AuditResult
from featrace.jobs.audit.save.browser import failures
from featrace.jobs.audit.save.galleries import NO_PARTNER

_LARGE_SIDE, _SMALL_SIDE, _DETAIL_SIDE = 448, 96, 160
_LARGE_BYTES, _SMALL_BYTES, _MOST_SMALL = 6_000_000, 7_000_000, 5000
_LARGE_QUALITY, _SMALL_QUALITY = 85, 75
# Up to this side, a copy for a gallery is exact: JPEG would blur a mark of a few pixels.
_LOSSLESS_SIDE = 96
# The first of each finding and of the wrong answers get a small copy before any others do.
_FIRST_OF_EACH = 400
_BOX = ["left", "top", "right", "bottom"]


@dataclass(frozen=True)
class _Copy:
    """`detail` is a part of the file at its own resolution, if `image` had to be shrunk."""

    row: int
    large: bool
    image: bytes
    detail: bytes = b""


def thumbnails_table(
    result: AuditResult, browser: pd.DataFrame, galleries: pd.DataFrame, members: pd.DataFrame
) -> pd.DataFrame:
    """`members` is the table of the findings' samples. `mask` holds a square of bytes, or none."""
    copies: list[_Copy] = []
    if (images := result.dataset.images) is not None:
        shown = pd.unique(galleries[["row", "partner"]].to_numpy().ravel())
        shown = shown[shown != NO_PARTNER]
        centres = _places_to_magnify(result, browser, galleries, members)
        copies += _within(
            _LARGE_BYTES, shown, lambda row: _large(images, row, browser, centres.get(row))
        )
        rest = pd.unique(np.concatenate([shown, _by_interest(browser, members)]))
        rest = rest[~np.isin(rest, [copy.row for copy in copies])][:_MOST_SMALL]
        copies += _within(_SMALL_BYTES, rest, lambda row: _small(images, row))
    table = pd.DataFrame(map(vars, copies), columns=["row", "large", "image", "detail"])
    masks = [_mask(result.masks, copy.row) for copy in copies]
    return table.assign(mask=pd.Series(masks, dtype=object)).astype({"row": int, "large": bool})


def _within(budget: int, rows: Array, copy_of: Callable[[int], _Copy]) -> Iterator[_Copy]:
    for row in rows:
        copy = copy_of(int(row))
        budget -= len(copy.image) + len(copy.detail)
        if budget < 0:
            return
        yield copy


def _by_interest(browser: pd.DataFrame, members: pd.DataFrame) -> Array:
    ranked = members.sort_values("score", ascending=False, kind="stable")
    return np.concatenate(
        [
            failures(browser).index[:_FIRST_OF_EACH],
            ranked.groupby("finding").head(_FIRST_OF_EACH)["row"],
            browser["suspicion"].dropna().nlargest(_FIRST_OF_EACH).index,
            np.random.default_rng(0).permutation(len(browser)),
        ]
    ).astype(int)


def _places_to_magnify(
    result: AuditResult, browser: pd.DataFrame, galleries: pd.DataFrame, members: pd.DataFrame
) -> dict[int, Array]:
    """Shrinking hides small marks, noise and blur, so their examples keep a part at full size."""
    centres: dict[int, Array] = {}
    for finding in result.findings:
        if not any(cue.source in ("pixels", "file") for cue in finding.cues):
            continue
        boxes = members[members["finding"] == finding.id].drop_duplicates("row").set_index("row")
        for row in galleries["row"][galleries["section"] == finding.id]:
            box = boxes[_BOX].reindex([row]).to_numpy(float)[0]
            middle = browser[["width", "height"]].iloc[row].to_numpy(float) / 2
            centres.setdefault(row, middle if np.isnan(box).any() else (box[:2] + box[2:]) / 2)
    return centres


def _large(images: Images, row: int, browser: pd.DataFrame, centre: Array | None) -> _Copy:
    size = browser[["width", "height"]].iloc[row].to_numpy(float)
    shrunk, detail = size.max() > _LARGE_SIDE, b""
    try:
        whole = not shrunk or centre is not None
        image = Image.fromarray(images.reader.read(row, None if whole else _LARGE_SIDE))
    except InputError:
        # A file that has gone since it was audited must not cost the results.
        return _small(images, row)
    if shrunk:
        if centre is not None:
            detail = _encoded(_window(image, centre), "PNG")
        width, height = np.rint(size * _LARGE_SIDE / size.max()).clip(1).astype(int)
        image = image.resize((int(width), int(height)), Image.Resampling.LANCZOS)
    kind = "PNG" if size.max() <= _LOSSLESS_SIDE else "JPEG"
    return _Copy(row, True, _encoded(image, kind, quality=_LARGE_QUALITY), detail)


def _window(image: Image.Image, centre: Array) -> Image.Image:
    side = np.minimum(_DETAIL_SIDE, image.size)
    left, top = np.clip(centre - side / 2, 0, image.size - side).astype(int)
    return image.crop((left, top, left + side[0], top + side[1]))


def _small(images: Images, row: int) -> _Copy:
    """It stays squashed to a square. The page stretches it back."""
    pixels: Pixels = np.ascontiguousarray(images.small[row].transpose(1, 2, 0))
    image = Image.fromarray(pixels)
    image.thumbnail((_SMALL_SIDE, _SMALL_SIDE))
    return _Copy(row, False, _encoded(image, "JPEG", quality=_SMALL_QUALITY, optimize=True))


def _encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def _mask(masks: Array | None, row: int) -> bytes:
    if masks is None or np.isnan(masks[row]).any():
        return b""
    return bytes(np.rint(255 * masks[row].clip(0, 1)).astype(np.uint8).tobytes())
