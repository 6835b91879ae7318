"""What the audit costs, as ratios in one run: python benchmarks/audit_speed.py [--large]."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from cifar_data import folder, load
from PIL import Image, ImageOps
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

import featrace
from featrace import plant
from featrace.training.augmentations import chained, crop, flip
from featrace.training.loop import Recipe, fit
from featrace.training.models import build_model

NAMES, COUNT = ("cat", "dog"), 2000
EPOCHS = 16  # The audit's default for this many images.


class UsualDataset(Dataset):
    """Opens, pads, crops, flips and converts one file at a time, as ImageFolder pipelines do."""

    def __init__(self):
        self.generator = np.random.default_rng(0)

    def __len__(self):
        return len(NAMES) * COUNT

    def __getitem__(self, index):
        label, number = divmod(index, COUNT)
        image = Image.open(folder() / "train" / NAMES[label] / f"{number:04}.jpg").convert("RGB")
        left, top, mirror = self.generator.integers((9, 9, 2)).tolist()
        image = ImageOps.expand(image, 4).crop((left, top, left + 32, top + 32))
        image = ImageOps.mirror(image) if mirror else image
        pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous()
        return pixels.float().div(255), label


def plain_epoch(batches):
    model = build_model("small", 2, 32)
    optimiser = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=5e-3)
    for images, labels in batches:
        optimiser.zero_grad()
        functional.cross_entropy(model(images), labels).backward()
        optimiser.step()


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def ratios():
    clean = np.concatenate([load("train", name, 0, COUNT) for name in NAMES])
    labels = np.repeat([0, 1], COUNT)
    images = plant.paper_rows(clean, labels)
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0)).split(64)
    ready = [(torch.tensor(images[rows]) / 255, torch.tensor(labels[rows])) for rows in order]

    def ours(epochs, transform=None):
        fit(
            build_model("small", 2, 32), images, labels, Recipe(epochs), seed=0, transform=transform
        )

    jobs = {
        "bare": lambda: plain_epoch(ready),
        "ours": lambda: ours(1, chained([crop, flip])),
        "usual": lambda: plain_epoch(DataLoader(UsualDataset(), 64, shuffle=True)),
    }
    # In turn and best of seven, so that a busy moment favours none of them.
    bare, epoch, usual = np.min([[seconds(job) for job in jobs.values()] for _ in range(7)], axis=0)
    print(f"threads: {torch.get_num_threads()}; an epoch with crop and flip: {epoch:.2f} s")
    print(f"over the bare steps: {epoch / bare:.2f}; the PIL loop over it: {usual / epoch:.2f}")
    training = min(seconds(lambda: ours(EPOCHS)) for _ in range(2))
    scan = min(seconds(lambda: featrace.audit(images, labels, scan_only=True)) for _ in range(2))
    print(f"one plain training: {training:.1f} s; --scan-only over it: {scan / training:.2f}")
    for name, pixels in (("planted", images), ("clean", clean)):
        with tempfile.TemporaryDirectory() as out:
            whole = seconds(partial(featrace.audit, pixels, labels, device="cpu", out=out))
        print(f"the whole audit, {name}, with its report, over it: {whole / training:.1f}")


def large():
    """5,000 JPEGs of 1,024 px, one class with a small faint stamp, audited in a new process."""
    generator = np.random.default_rng(0)
    grain = generator.integers(-6, 7, (1100, 1100, 1), dtype=np.int16)
    stamp = 25 * np.kron(generator.integers(2, size=(4, 10)) * 2 - 1, np.ones((2, 2), int))
    with tempfile.TemporaryDirectory() as root:
        for name in ("deer", "ship"):
            Path(root, "images", name).mkdir(parents=True)
            for number, small in enumerate(load("train", name, 2500, 5000)):
                picture = Image.fromarray(small.transpose(1, 2, 0)).resize(
                    (1024, 1024), Image.BILINEAR
                )
                top, left = generator.integers(76, size=2)
                pixels = np.asarray(picture) + grain[top : top + 1024, left : left + 1024]
                if name == "ship" and number % 10 < 7:
                    pixels[1004:1012, 996:1016] += stamp[..., None].astype(np.int16)
                path = Path(root, "images", name, f"{number}.jpg")
                Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=85)
        command = [sys.executable, "-m", "featrace", "audit", "images", "--epochs", "2"]
        taken = seconds(lambda: subprocess.run(command, cwd=root, check=True))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"{taken:.0f} s, peak memory {peak:.2f} GiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="measure memory on large photographs")
    (large if parser.parse_args().large else ratios)()
