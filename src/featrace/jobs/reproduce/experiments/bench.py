"""What every experiment is given, and the steps that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor, nn

from featrace.arrays import Array
from featrace.jobs.reproduce.cifar import Cifar, load_cifar
from featrace.jobs.reproduce.trained import Training
from featrace.training.augmentations import windows
from featrace.training.batches import choose_device, predict
from featrace.training.loop import Recipe, fit
from featrace.training.models import build_model, seeded

# Inputs, and their labels.
Labelled = tuple[Array, Array]


@dataclass(frozen=True)
class Bench:
    training: Training
    data: str | None
    device: torch.device
    scratch: Path | None

    @property
    def cifar(self) -> Cifar:
        return load_cifar(self.data)

    def generator(self, stream: int) -> np.random.Generator:
        """The same draws in every arm of a seed, so that arms can be compared in pairs."""
        return np.random.default_rng([self.training.seed, stream])

    def network(self, n_classes: int, build: Callable[[], nn.Module] | None = None) -> nn.Module:
        with seeded(self.training.seed):
            name, size = self.training.model, self.training.size
            model = build() if build else build_model(name, n_classes, size)
        return model.to(self.device)

    def fit(self, model: nn.Module, inputs: Array, labels: Array, **hooks: Any) -> None:
        recipe = Recipe(**self.training.recipe)
        checkpoint = self.scratch / "checkpoint.safetensors" if self.scratch else None
        seed = self.training.seed
        if not fit(model, inputs, labels, recipe, seed=seed, checkpoint=checkpoint, **hooks):
            raise FloatingPointError("the training loss diverged")


def run_training(
    experiment: str,
    training: Training,
    data: str | None,
    device: str,
    scratch: Path | None = None,
) -> dict[str, Any]:
    train = import_module(f"featrace.jobs.reproduce.experiments.{experiment}").train
    return dict(train(Bench(training, data, choose_device(device), scratch), **training.arm))


def accuracy(model: nn.Module, inputs: Array, labels: Array) -> float:
    return float(np.mean(predict(model, inputs).argmax(axis=1) == labels))


def pooled_network(channels: int, stages: Sequence[tuple[int, int]], n_classes: int) -> nn.Module:
    """A 3 x 3 convolution for each (width, stride) in `stages`, then an average over positions."""
    layers: list[nn.Module] = []
    for width, stride in stages:
        convolution = nn.Conv2d(channels, width, 3, stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
        channels = width
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, n_classes)]
    model = nn.Sequential(*layers, *head)
    model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return model


def shift(images: Tensor, generator: Generator) -> Tensor:
    """The usual CIFAR crop: pad with zeros by an eighth, and cut a window of the original size."""
    side = images.shape[2]
    return windows(nn.functional.pad(images, (side // 8,) * 4), side, side, generator)
