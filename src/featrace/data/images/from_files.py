"""Listed files, decoded in parallel into one array."""

import hashlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from PIL import Image

from featrace.arrays import Pixels
from featrace.data.images import store
from featrace.data.images.decode import Decoded, decode, open_image
from featrace.data.images.depth import Scale, Span, common_scale
from featrace.data.images.headers import Header
from featrace.data.images.listing import Listing
from featrace.data.images.part import Part
from featrace.data.imageset import Skipped
from featrace.errors import InputError
from featrace.progress import stage

_SAMPLED_FILES = 500
_MAX_WORKERS = 8
_CHUNK_BYTES = 2**21
# Below this, Python's share of the work on a file outweighs the decoder's, and threads only queue.
_SMALL_FILE = 12_000
# Starting processes takes about as long as decoding this many small files.
_FILES_FOR_PROCESSES = 20_000


def median_size(listing: Listing) -> int:
    sides = []
    with _quiet_pillow():
        for path in _sample(listing.paths):
            # Whatever is wrong with the file is reported when it is decoded.
            with suppress(Exception), open_image(path) as image:
                sides.append(min(image.size))
    return store.default_size(sides)


def load_files(listing: Listing, size: int, scales: dict[str, Scale], cache: Path | None) -> Part:
    """Decode `listing`. A kind of deep image that `scales` lacks gets its scale added there."""
    pixels = store.allocate(len(listing.paths), size, cache)
    kept: list[int] = []
    fingerprints: list[int] = []
    headers: list[Header] = []
    unscaled: dict[int, Span] = {}
    skipped, notes = [], []
    for index, result in enumerate(_decode_all(listing.paths, size, scales, "Reading images")):
        if isinstance(result, str):
            skipped.append(Skipped(listing.files[index], result))
            continue
        if result.pixels is not None:
            pixels[len(kept)] = result.pixels.transpose(2, 0, 1)
        elif result.span is not None:
            unscaled[len(kept)] = result.span
        kept.append(index)
        fingerprints.append(result.fingerprint)
        headers.append(result.header)

    paths = [listing.paths[index] for index in kept]
    for kind in sorted({span.kind for span in unscaled.values()}):
        scales[kind] = common_scale([span for span in unscaled.values() if span.kind == kind])
        notes.append(scales[kind].note(f"The {kind} images"))
    if unscaled:
        again = _decode_all([paths[row] for row in unscaled], size, scales, "Scaling deep images")
        for row, result in zip(unscaled, again, strict=True):
            image, fingerprints[row] = _still_there(result, paths[row])
            pixels[row] = image.transpose(2, 0, 1)
    resized = any((header.width, header.height) != (size, size) for header in headers)
    return Part(
        pixels[: len(kept)],
        [listing.labels[index] for index in kept],
        [listing.files[index] for index in kept],
        np.array(fingerprints, np.uint64),
        _FileReader(paths, dict(scales)),
        resized,
        pd.DataFrame(headers, columns=Header._fields),
        skipped,
        notes,
    )


@dataclass(frozen=True, repr=False)
class _FileReader:
    paths: Sequence[str]
    scales: Mapping[str, Scale]

    def read(self, row: int, size: int | None = None) -> Pixels:
        return _still_there(decode(self.paths[row], size, self.scales), self.paths[row])[0]

    def key(self, row: int) -> str:
        digest = hashlib.sha256(Path(self.paths[row]).read_bytes())
        digest.update(repr(sorted(self.scales.items())).encode() if self.scales else b"")
        return digest.hexdigest()


def _still_there(result: Decoded | str, path: str) -> tuple[Pixels, int]:
    if isinstance(result, str) or result.pixels is None:
        raise InputError(f"{path} changed while it was in use. Run again on files that stay put.")
    return result.pixels, result.fingerprint


def _decode_all(
    paths: Sequence[str], size: int, scales: Mapping[str, Scale], description: str
) -> Iterator[Decoded | str]:
    """The result for each path, in order."""
    workers = min(joblib.cpu_count(), _MAX_WORKERS)
    small = np.median([_file_size(path) for path in _sample(paths)] or [0]) < _SMALL_FILE
    if small and len(paths) < _FILES_FOR_PROCESSES:
        workers = 1
    step = min(256, max(1, _CHUNK_BYTES // (3 * size * size))) if small else 4
    pool = joblib.Parallel(
        workers, prefer="processes" if small else "threads", return_as="generator", batch_size=1
    )
    chunks = (paths[start : start + step] for start in range(0, len(paths), step))
    task = joblib.delayed(_decode_chunk_quietly if small else _decode_chunk)
    with _quiet_pillow(), stage(description, len(paths)) as advance:
        for results in pool(task(chunk, size, scales) for chunk in chunks):
            yield from results
            advance(len(results))


def _decode_chunk(
    paths: Sequence[str], size: int, scales: Mapping[str, Scale]
) -> list[Decoded | str]:
    return [decode(path, size, scales) for path in paths]


def _decode_chunk_quietly(
    paths: Sequence[str], size: int, scales: Mapping[str, Scale]
) -> list[Decoded | str]:
    """For a worker process, which does not inherit our warning filters."""
    with _quiet_pillow():
        return _decode_chunk(paths, size, scales)


@contextmanager
def _quiet_pillow() -> Iterator[None]:
    """We have a limit on pixels of our own, and odd metadata does no harm."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
        yield


def _sample(paths: Sequence[str]) -> list[str]:
    """Evenly spread, so that each class has its share."""
    rows = np.linspace(0, len(paths) - 1, min(len(paths), _SAMPLED_FILES)).round()
    return [paths[int(row)] for row in rows]


def _file_size(path: str) -> int:
    try:
        return Path(path).stat().st_size
    except OSError:
        return 0
