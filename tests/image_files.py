"""Small image files for the tests of the readers."""

import io
import shlex
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from featrace import InputError
from featrace.data.images import Reading, read_images


def noise(seed, side=16):
    return np.random.default_rng(seed).integers(0, 256, (side, side, 3), dtype=np.uint8)


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)


def encoded(image, format="PNG"):
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, format)
    return buffer.getvalue()


def fill(root, *folders, count=2):
    for folder in folders:
        for index in range(count):
            save(root / folder / f"{index}.png", noise([index, *folder.encode()]))
    return root


def put(root, *files):
    for file in files:
        save(root / file, noise(list(file.encode())))
    return root


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def picture(images, file):
    return images.pixels[images.files.index(file)].transpose(1, 2, 0).astype(int)


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def raw_png(width, height, depth, colour, rows, before=b"", after=b""):
    head = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0))
    data = png_chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows), 1))
    return b"\x89PNG\r\n\x1a\n" + head + before + data + after + png_chunk(b"IEND", b"")


def read(source, **flags):
    return read_images(source, reading=Reading(**flags))


def refusal(source, **flags):
    with pytest.raises(InputError) as error:
        read(source, **flags)
    return str(error.value)


def offered(source, **flags):
    """The readings that a refusal offers, each as the arguments that its flags stand for."""
    lines = [shlex.split(line, comments=True) for line in refusal(source, **flags).split("\n")[1:]]
    return [
        {name[2:].replace("-", "_"): value for name, value in zip(w[::2], w[1::2], strict=True)}
        for w in lines
    ]


def labelled(images):
    """Each file's class, or None for a split that is absent."""
    if images is None:
        return None
    return {file: images.classes[k] for file, k in zip(images.files, images.labels, strict=True)}


def told(source, *words):
    return any(all(word in note for word in words) for note in source.notes)
