"""What embedding a folder costs, as ratios in one run.

    python benchmarks/embedding_cost.py FOLDER [--images 320] [--rounds 3] [--backbone NAME]
    python benchmarks/embedding_cost.py FOLDER --memory --images 5000

FOLDER has a subfolder for each class. Times are CPU time over all threads, or wall time on a GPU.
The bare passes run the same loaded model at the same precision and batch size, on tensors that
are already resized and normalised. `--memory` prints the peak resident size as the pass goes on.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from featrace.data.images import read_images
from featrace.modalities.images.encoding.embedder import Embedder
from featrace.models.backbone import DEFAULT_BACKBONE, find_backbone
from featrace.models.cache import Cache

BATCH_SIZES = {"cpu": 16, "cuda": 128}
MEMORY_READINGS = 5
JPEGS = (".jpg", ".jpeg")


def some_images(folder, count):
    files = [file for file in sorted(folder.glob("*/*")) if file.suffix.lower() in JPEGS]
    chosen = np.sort(np.random.default_rng(0).permutation(len(files))[:count])
    return read_images([files[index] for index in chosen]).train


def seconds(job, device):
    clock = time.process_time if device == "cpu" else time.perf_counter
    start = clock()
    job()
    return clock() - start


def speed(images, embedder, rounds, scratch):
    encoder, size, device = embedder.encoder, embedder.backbone.size, embedder.encoder.device.type
    pixels = np.stack([images.reader.read(row, size) for row in range(len(images))])
    ready = encoder.normalised(pixels).split(BATCH_SIZES[device] * 224**2 // size**2)

    def bare(batches=ready):
        with torch.inference_mode(), encoder.autocast():
            for batch in batches:
                encoder.model(pixel_values=batch).last_hidden_state[:, 0].cpu()

    def ours():
        embedder.represent(images.reader, len(images))

    bare(ready[:1])
    times = []
    for number in range(rounds):
        embedder.cache = Cache(scratch / str(number))
        times.append([seconds(job, device) for job in (bare, ours, ours)])
    plain, fresh, cached = np.transpose(times)
    print(f"{len(images)} images on {device} in {encoder.precision}, {rounds} rounds")
    print(f"a bare pass: {1e3 * np.median(plain) / len(images):.1f} ms an image")
    print(f"images a second: {len(images) / np.median(fresh):.1f}, ", end="")
    print(f"and {len(images) / np.median(plain):.1f} in the bare loop")
    for name, ratios in (("from the files", fresh / plain), ("from the cache", cached / plain)):
        print(f"{name}: {np.median(ratios):.3f} ({ratios.min():.3f} to {ratios.max():.3f})")


def memory(images, embedder):
    """Each reading goes on from the cache, so the whole costs one pass."""
    for count in np.linspace(0, len(images), MEMORY_READINGS + 1, dtype=int)[1:]:
        kept = embedder.represent(images.reader, count).matrix.nbytes
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(f"{count} images: peak {peak / 1e6:.0f} MB, matrix {kept / 1e6:.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=320)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--backbone", default=DEFAULT_BACKBONE)
    parser.add_argument("--size", type=int, help="by default the backbone's own")
    parser.add_argument("--device", choices=BATCH_SIZES, default="cpu")
    parser.add_argument("--memory", action="store_true", help="measure memory, on Linux")
    options = parser.parse_args()
    images = some_images(options.folder, options.images)
    with tempfile.TemporaryDirectory() as scratch:
        cache = Cache(Path(scratch, "cache"))
        embedder = Embedder(find_backbone(options.backbone, options.size), options.device, cache)
        if options.memory:
            memory(images, embedder)
        else:
            speed(images, embedder, options.rounds, Path(scratch))


if __name__ == "__main__":
    main()
