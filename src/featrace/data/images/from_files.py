"""Listed images, decoded in parallel into one array."""

import hashlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from featrace.arrays import Array, Pixels
from featrace.data import checksums
from featrace.data.cluster import current_cluster
from featrace.data.images import store
from featrace.data.images.content import DamagedMember, Held, Picture, read_content, size_of
from featrace.data.images.decode import DAMAGED_MEMBER, Decoded, decode, shorter_side
from featrace.data.images.depth import Scale, Span, common_scale
from featrace.data.images.headers import Header
from featrace.data.images.kept import Kept
from featrace.data.images.layouts.frames import side_by_side
from featrace.data.images.listing import Listing
from featrace.data.images.part import Part
from featrace.data.images.pseudonyms import Pseudonyms
from featrace.data.imageset import Skipped
from featrace.data.wording import counted
from featrace.errors import InputError
from featrace.progress import stage

_SAMPLED_FILES = 500
_MAX_WORKERS = 8
_CHUNK_BYTES = 2**21
_SMALL_FILES_A_CHUNK = 256
_LARGE_FILES_A_CHUNK, _LARGE_FILES_A_SHARD = 4, 64
# Below this, Python's share of the work on a file outweighs the decoder's, and threads only queue.
_SMALL_FILE = 12_000
# Starting processes takes about as long as decoding this many small files.
_FILES_FOR_PROCESSES = 20_000


def median_size(listing: Listing) -> int:
    sample, sides, n_large = _sample(listing.pictures), [], 0
    with _quiet_decoders():
        for side in filter(None, map(shorter_side, sample)):
            sides.append(side)
            n_large += side >= store.DEFAULT_SIZES[1]
            if n_large > len(sample) / 2:
                break
    return store.default_size(sides)


def load_files(
    listing: Listing, size: int, scales: dict[str, Scale], cache: Path | None, names: Pseudonyms
) -> Part:
    """Decode `listing`. A kind of deep image that `scales` lacks gets its scale added there."""
    pixels = store.allocate(len(listing.pictures), size, cache)
    kept: list[int] = []
    fingerprints: list[int] = []
    headers: list[Header] = []
    tags: dict[int, Mapping[str, str]] = {}
    unscaled: dict[int, Span] = {}
    remarks: dict[str, list[str]] = {}
    skipped, digests, originals = [], {}, Kept()
    for index, result in enumerate(_decode_all(listing.pictures, size, scales, "Reading images")):
        if isinstance(result, str):
            skipped.append(Skipped(listing.files[index], result))
            continue
        if result.pixels is not None:
            pixels[len(kept)] = result.pixels.transpose(2, 0, 1)
        elif result.span is not None:
            unscaled[len(kept)] = result.span
        if result.whole is not None:
            digests[len(kept)] = result.digest
            originals.add(len(kept), result.whole)
        if result.tags:
            tags[len(kept)] = result.tags
        if result.remark:
            remarks.setdefault(result.remark, []).append(listing.files[index])
        kept.append(index)
        fingerprints.append(result.fingerprint)
        headers.append(result.header)

    pictures = [listing.pictures[index] for index in kept]
    files = [listing.files[index] for index in kept]
    tags = {row: names.hide(tags[row]) for row in sorted(tags, key=files.__getitem__)}
    notes = [
        f"In {counted(len(own), 'file')}, such as {own[0]!r}, {remark}."
        for remark, own in remarks.items()
    ]
    for kind in sorted({span.kind for span in unscaled.values()}):
        scales[kind] = common_scale([span for span in unscaled.values() if span.kind == kind])
        notes.append(scales[kind].note(f"The {kind} images"))
    if unscaled:
        deep = [pictures[row] for row in unscaled]
        again = _decode_all(deep, size, scales, "Scaling deep images")
        for row, result in zip(unscaled, again, strict=True):
            image, fingerprints[row] = _still_there(result, files[row])
            pixels[row] = image.transpose(2, 0, 1)
    together = [listing.together[index] for index in kept]
    from_files = not all(picture.raw for picture in pictures)
    reader = _FileReader(files, pictures, dict(scales), digests, originals)
    return Part(
        pixels=pixels[: len(kept)],
        labels=[listing.labels[index] for index in kept],
        files=files,
        fingerprints=np.array(fingerprints, np.uint64),
        reader=reader,
        checksums=reader.checksums,
        scales={kind: (scale.black, scale.white) for kind, scale in scales.items()},
        resized=any((header.width, header.height) != (size, size) for header in headers),
        headers=pd.DataFrame(headers, columns=Header._fields) if from_files else None,
        metadata=_metadata(listing.metadata, files, tags),
        together=np.array(together) if any(together) else None,
        skipped=skipped,
        notes=notes,
    )


def checksum_of_picture(of_file: int, picture: Picture) -> int:
    """A crop has also changed if its box has moved."""
    if picture.region is None:
        return of_file
    return checksums.of_bytes(repr((of_file, picture.region)).encode())


def _metadata(
    table: pd.DataFrame | None, files: Sequence[str], tags: Mapping[int, Mapping[str, str]]
) -> pd.DataFrame | None:
    """The table's columns and the files' own tags, a row for each of `files`."""
    frame = pd.DataFrame(list(tags.values()), index=list(tags)).reindex(range(len(files)))
    if table is not None:
        rows = table.reindex(files).reset_index(drop=True)
        frame = side_by_side(rows, frame, "in the file")
    return None if frame.empty else frame


@dataclass(frozen=True, repr=False)
class _FileReader:
    """A row's key and its pixels come from the same bytes: a file that changes is refused."""

    files: Sequence[str]
    pictures: Sequence[Picture]
    scales: Mapping[str, Scale]
    _digests: dict[int, bytes] = field(default_factory=dict)
    _kept: Kept = field(default_factory=Kept)

    def read(self, row: int, size: int | None = None) -> Pixels:
        if (image := self._kept.get(row, size)) is not None:
            return image
        data = self._bytes(row)
        picture = self.pictures[row]._replace(content=Held(data, len(data)))
        (result,) = decode([picture], size, self.scales)
        image = _still_there(result, self.files[row])[0]
        if size is None:
            self._kept.add(row, image)
        return image

    def packed(self, row: int, size: int | None) -> Callable[[], Pixels]:
        """For another process: the file's bytes, which are decoded when this is called."""
        data = self._bytes(row)
        picture = self.pictures[row]._replace(content=Held(data, len(data)))
        return partial(_FileReader([self.files[row]], [picture], self.scales).read, 0, size)

    def key(self, row: int) -> str:
        if row not in self._digests:
            self._bytes(row)
        settings = repr((sorted(self.scales.items()), self.pictures[row].region))
        return hashlib.sha256(self._digests[row] + settings.encode()).hexdigest()

    def checksums(self) -> Array:
        found = np.empty(len(self.pictures), np.uint64)
        for row, picture in enumerate(self.pictures):
            if picture.region and row and picture.content == self.pictures[row - 1].content:
                self._digests.setdefault(row, self._digests[row - 1])
            elif row not in self._digests:
                self._bytes(row)
            found[row] = checksum_of_picture(checksums.checksum(self._digests[row]), picture)
        return found

    def _bytes(self, row: int) -> bytes:
        try:
            data = read_content(self.pictures[row].content)
        except FileNotFoundError:
            raise _changed(self.files[row]) from None
        digest = hashlib.sha256(data).digest()
        if self._digests.setdefault(row, digest) != digest:
            raise _changed(self.files[row])
        return data


def _changed(file: str) -> InputError:
    return InputError(f"{file} changed while it was in use. Run again on files that stay put.")


def _still_there(result: Decoded | str, file: str) -> tuple[Pixels, int]:
    if isinstance(result, str) or result.pixels is None:
        raise _changed(file)
    return result.pixels, result.fingerprint


def _decode_all(
    pictures: Sequence[Picture], size: int, scales: Mapping[str, Scale], description: str
) -> Iterator[Decoded | str]:
    """The result for each picture, in order."""
    small = np.median([size_of(p.content) for p in _sample(pictures)] or [0]) < _SMALL_FILE
    cluster = current_cluster()
    step = _LARGE_FILES_A_CHUNK if cluster is None else _LARGE_FILES_A_SHARD
    if small:
        step = min(_SMALL_FILES_A_CHUNK, max(1, _CHUNK_BYTES // (3 * size * size)))
    chunks = _chunks(pictures, step)
    with _quiet_decoders(), stage(description, len(pictures)) as advance:
        if cluster is not None:
            held = (list(map(_with_its_bytes, chunk)) for chunk in chunks)
            results = cluster.in_order(partial(_decode_away, own, size, scales) for own in held)
        else:
            apart = small and len(pictures) >= _FILES_FOR_PROCESSES
            workers = min(joblib.cpu_count(), _MAX_WORKERS) if apart or not small else 1
            prefer, task = ("processes", _decode_away) if apart else ("threads", _decode_here)
            pool = joblib.Parallel(workers, prefer=prefer, return_as="generator", batch_size=1)
            results = pool(joblib.delayed(task)(chunk, size, scales) for chunk in chunks)
        for own in results:
            yield from own
            advance(len(own))


def _with_its_bytes(pictures: list[Picture]) -> list[Picture] | list[str]:
    """Or else, for each, the reason why the file cannot be read."""
    try:
        data = read_content(pictures[0].content)
    except (OSError, DamagedMember) as error:
        return [getattr(error, "strerror", None) or DAMAGED_MEMBER] * len(pictures)
    held = Held(data, len(data))
    return [picture._replace(content=held) for picture in pictures]


def _chunks(pictures: Sequence[Picture], step: int) -> Iterator[list[list[Picture]]]:
    """`step` files at a time, each as the list of the pictures that come from it."""
    chunk = []
    for _, regions in groupby(pictures, key=lambda p: p.content if p.region else object()):
        chunk.append(list(regions))
        if len(chunk) == step:
            yield chunk
            chunk = []
    yield chunk


def _decode_here(
    files: Sequence[list[Picture]], size: int, scales: Mapping[str, Scale]
) -> list[Decoded | str]:
    return [result for pictures in files for result in decode(pictures, size, scales, keep=True)]


def _decode_away(
    files: Sequence[list[Any]], size: int, scales: Mapping[str, Scale]
) -> list[Decoded | str]:
    """In a process that does not inherit our warning filters. Reasons are handed back."""
    with _quiet_decoders():
        found = [own if isinstance(own[0], str) else decode(own, size, scales) for own in files]
    return [result for own in found for result in own]


@contextmanager
def _quiet_decoders() -> Iterator[None]:
    """Odd metadata does no harm."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.|pydicom\.")
        yield


def _sample(pictures: Sequence[Picture]) -> list[Picture]:
    """Evenly spread, so that each class has its share."""
    rows = np.linspace(0, len(pictures) - 1, min(len(pictures), _SAMPLED_FILES)).round()
    return [pictures[int(row)] for row in rows]
