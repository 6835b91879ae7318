"""Which augmentation saves a real rare view: upside-down deer and horses in CIFAR-10.

3% of the 10,000 training images are turned upside down. One small network is trained with each
method, and scored on the 2,000 test images, both upright and upside down. The methods' strengths
are the usual ones, and nothing is chosen on the test images.

    OMP_NUM_THREADS=1 FEATRACE_DATA=... python benchmarks/rare_view_cifar.py
"""

import argparse
import time

import numpy as np
import torch
from cifar_data import load
from torch import nn
from torch.nn import functional

CLASSES = ("deer", "horse")
SIDE = 32
BATCH = 100
CUTOUT_SIDE = 16
INJECTED_SD = 0.25  # of the pixels' own standard deviation


def chosen(images, rng):
    """Half of the images, at random, as a mask that broadcasts over pixels."""
    return torch.from_numpy(rng.random(len(images)) < 0.5)[:, None, None, None]


def boxes(sides, rng):
    """(B, 1, 32, 32): a square of each side about a random centre, cut off at the border."""
    centres = rng.uniform(0, SIDE, (2, len(sides), 1))
    rows, columns = np.abs(np.arange(SIDE) + 0.5 - centres) < sides[:, None] / 2
    return torch.from_numpy(rows[:, None, :, None] & columns[:, None, None, :])


def none(images, targets, rng):
    return images, targets


def flip(images, targets, rng):
    """The real counterpart of the permutation: it maps each view to the other."""
    return torch.where(chosen(images, rng), images.flip(2), images), targets


def blend(images, targets, shares, rng):
    """`shares` of each pixel come from a random partner, and the target follows their mean."""
    partners = torch.from_numpy(rng.permutation(len(images)))
    return (
        torch.lerp(images, images[partners], shares),
        torch.lerp(targets, targets[partners], shares.mean(dim=(1, 2, 3))),
    )


def mixup(images, targets, rng):
    shares = torch.from_numpy(rng.beta(1, 1, (len(images), 1, 1, 1))).float()
    return blend(images, targets, shares, rng)


def cutmix(images, targets, rng):
    return blend(images, targets, boxes(SIDE * np.sqrt(rng.random(len(images))), rng).float(), rng)


def cutout(images, targets, rng):
    return images * ~boxes(np.full(len(images), CUTOUT_SIDE), rng), targets


def inject(images, targets, rng):
    return images + INJECTED_SD * torch.randn_like(images), targets


METHODS = {method.__name__: method for method in (none, flip, mixup, cutout, cutmix, inject)}


def pair(split, count):
    pixels = torch.from_numpy(np.concatenate([load(split, name, 0, count) for name in CLASSES]))
    return (pixels.float() - 120) / 60, torch.arange(2.0).repeat_interleave(count)


def network():
    layers = []
    for convolution in (nn.Conv2d(3, 32, 4, stride=4), nn.Conv2d(32, 64, 3, stride=2, padding=1)):
        layers += [convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True)]
    head = [nn.Flatten(), nn.Linear(64 * 4 * 4, 64), nn.ReLU(), nn.Linear(64, 1), nn.Flatten(0)]
    return nn.Sequential(*layers, *head).to(memory_format=torch.channels_last)


def train(images, targets, method, epochs, seed):
    torch.manual_seed(seed)
    rng, model = np.random.default_rng([seed, 1]), network()
    optimiser = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9, weight_decay=5e-4)
    steps = epochs * len(images) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.1, steps, cycle_momentum=False)
    for _ in range(epochs):
        for rows in torch.randperm(len(images)).split(BATCH):
            shown, wanted = method(images[rows], targets[rows], rng)
            logits = model(shown.contiguous(memory_format=torch.channels_last))
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(logits, wanted).backward()
            optimiser.step()
            schedule.step()
    return model.eval()


@torch.no_grad()
def accuracy(model, images, targets):
    return ((model(images) > 0) == targets.bool()).float().mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--epochs", type=int, default=16)
    parser.add_argument("--rare", type=float, default=0.03, help="0 is the control")
    options = parser.parse_args()
    (upright, targets), (test, truth) = pair("train", 5000), pair("test", 1000)
    print("method   seed  rare, in training  upside down  upright  seconds")
    for seed in options.seeds:
        places = torch.from_numpy(np.random.default_rng(seed).permutation(len(targets)))
        rare = places < options.rare * len(targets)
        images = torch.where(rare[:, None, None, None], upright.flip(2), upright)
        for name in options.methods:
            start = time.process_time()
            model = train(images, targets, METHODS[name], options.epochs, seed)
            print(
                f"{name:8} {seed:4} {accuracy(model, images[rare], targets[rare]):18.3f} "
                f"{accuracy(model, test.flip(2), truth):12.4f} {accuracy(model, test, truth):8.4f} "
                f"{time.process_time() - start:8.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
