"""The training loop that the audit and the papers' experiments share."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from featrace.arrays import Array
from featrace.runs.folder import write_atomically
from featrace.training.augmentations import Mixer, Transform
from featrace.training.batches import Batches, beside
from featrace.training.devices import has_bfloat16, memory_errors, seeded_mps
from featrace.training.models import is_static, seeded
from featrace.training.replay import Replay, Step

_WARM_UP = 0.25


@dataclass(frozen=True)
class Recipe:
    """Without `milestones` the rate makes one cycle; with them it falls tenfold at those epochs.

    `milestones=()` keeps it constant. Mixed precision applies on a CUDA device with bfloat16.
    """

    epochs: int = 12
    batch_size: int = 64
    learning_rate: float = 0.05
    momentum: float = 0.9
    weight_decay: float = 5e-3
    milestones: tuple[int, ...] | None = None
    optimiser: Literal["sgd", "adam", "adamw"] = "sgd"
    mixed_precision: bool = False

    def steps_per_epoch(self, n_samples: int) -> int:
        return math.ceil(n_samples / self.batch_size)

    def rate(self, epochs_done: float) -> float:
        if self.milestones is not None:
            return self.learning_rate * 0.1 ** sum(epochs_done >= at for at in self.milestones)
        done = epochs_done / self.epochs
        if done < _WARM_UP:
            return self.learning_rate * (0.04 + 0.96 * done / _WARM_UP)
        return self.learning_rate * (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2


@memory_errors()
def fit(
    model: nn.Module,
    images: Array,
    labels: Array,
    recipe: Recipe,
    *,
    seed: int,
    rows: Array | None = None,
    edit: Callable[[Tensor, Tensor, torch.Generator], Tensor] | None = None,
    transform: Transform | None = None,
    mixer: Mixer | None = None,
    sampling_weights: Array | None = None,
    class_weights: Array | None = None,
    penalty: Callable[[Tensor, Tensor], Tensor] | None = None,
    on_batch: Callable[[Tensor, Tensor, Tensor], None] | None = None,
    on_epoch: Callable[[int], None] | None = None,
    checkpoint: Path | None = None,
) -> bool:
    """Train `model`, on its own device, on `rows` of the data. False if the loss diverged.

    `images` are uint8 pixels, or floats of any shape. `edit(inputs, rows, generator)` is a
    transform that must know which samples it has; it comes first. `penalty(logits, labels)` is
    added to each batch's mean loss. `on_batch(rows, logits, labels)` follows each step and
    `on_epoch(epochs_done)` each epoch. With `checkpoint`, the state is saved after `on_epoch`, and
    a later call goes on from there to the same weights as an unbroken run.
    """
    device = next(model.parameters()).device
    batches = Batches(images, device)
    targets = torch.tensor(labels, dtype=torch.long, device=device)
    pool = torch.arange(len(labels)) if rows is None else torch.tensor(rows)
    weight = None if class_weights is None else torch.tensor(class_weights).float().to(device)
    optimiser = _optimiser(model, recipe)
    on_gpu = device.type == "cuda"
    # bfloat16 has float32's range, so it needs no loss scaling.
    half = recipe.mixed_precision and has_bfloat16(device)
    eager = partial(_differentiate, model, optimiser, weight, half, penalty)
    # A penalty might read values from the device, which a recording cannot do.
    static = on_gpu and is_static(model) and penalty is None
    replayed: Step = Replay(eager, model) if static else eager
    steps = recipe.steps_per_epoch(len(pool))
    # New batch norms forget their arbitrary start at once, so that early steps can be measured.
    fresh_norms = {
        layer: layer.momentum
        for layer in model.modules()
        if isinstance(layer, nn.BatchNorm2d) and layer.momentum and layer.num_batches_tracked == 0
    }
    for epoch in range(_restore(checkpoint, model, optimiser), recipe.epochs):
        # Each epoch has seeds of its own, so a checkpoint needs no generator state.
        data_seed, layer_seed = np.random.SeedSequence([seed, epoch]).generate_state(2).tolist()
        generator = torch.Generator().manual_seed(data_seed)
        model.train()
        with seeded(layer_seed), seeded_mps(device, layer_seed), _repeatable_convolutions():
            # Even batches: a last batch of one would break batch normalisation.
            order = _epoch_order(pool, sampling_weights, generator).tensor_split(steps)
            for step, batch_rows in enumerate(order):
                optimiser.param_groups[0]["lr"] = recipe.rate(epoch + step / steps)
                for norm, momentum in list(fresh_norms.items()):
                    norm.momentum = max(momentum, 2 / (epoch * steps + step + 2))
                    if norm.momentum == momentum:
                        del fresh_norms[norm]
                inputs, batch_labels = batches[batch_rows], targets[beside(batch_rows, targets)]
                if edit is not None:
                    inputs = edit(inputs, batch_rows, generator)
                if transform is not None:
                    inputs = transform(inputs, generator)
                inputs, *mixing = (inputs,) if mixer is None else mixer(inputs, generator)
                # A recording would fix the norms' momentum while it is still falling.
                logits, loss = (eager if fresh_norms else replayed)(inputs, batch_labels, *mixing)
                optimiser.step()
                if on_batch is not None:
                    on_batch(batch_rows, logits, batch_labels)
        if not torch.isfinite(loss):
            return False
        if on_epoch is not None:
            on_epoch(epoch + 1)
        if checkpoint is not None:
            _save(checkpoint, model, optimiser, epoch + 1)
    return True


def _differentiate(
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    weight: Tensor | None,
    half: bool,
    penalty: Callable[[Tensor, Tensor], Tensor] | None,
    inputs: Tensor,
    labels: Tensor,
    *mixing: Tensor,
) -> tuple[Tensor, Tensor]:
    """Leave one batch's gradients on the parameters, and return its logits and loss."""
    with torch.autocast("cuda" if half else "cpu", torch.bfloat16, enabled=half):
        logits = model(inputs).float()
    losses = functional.cross_entropy(logits, labels, weight, reduction="none")
    if mixing:
        partner, own = mixing
        theirs = functional.cross_entropy(logits, labels[partner], weight, reduction="none")
        losses = torch.lerp(theirs, losses, own)
    loss = losses.mean()
    if penalty is not None:
        loss = loss + penalty(logits, labels)
    optimiser.zero_grad()
    loss.backward()
    return logits.detach(), loss.detach()


@contextmanager
def _repeatable_convolutions() -> Iterator[None]:
    """cuDNN's default gradients are summed in any order, so one seed would give many models."""
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before


def _epoch_order(pool: Tensor, weights: Array | None, generator: torch.Generator) -> Tensor:
    if weights is None:
        return pool[torch.randperm(len(pool), generator=generator)]
    return pool[torch.multinomial(torch.tensor(weights), len(pool), True, generator=generator)]


def _optimiser(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimiser != "sgd":
        adam = torch.optim.Adam if recipe.optimiser == "adam" else torch.optim.AdamW
        return adam(trained, rate, weight_decay=decay, foreach=True)
    return torch.optim.SGD(trained, rate, recipe.momentum, weight_decay=decay, foreach=True)


def _save(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer, epochs: int) -> None:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
    tensors["epochs"] = torch.tensor(epochs)
    packed = {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
    write_atomically(path, safetensors.torch.save(packed))


def _restore(path: Path | None, model: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Load a checkpoint if there is one, and return the epochs that it had finished."""
    if path is None or not path.exists():
        return 0
    tensors = safetensors.torch.load_file(path)
    model.load_state_dict({name: tensors[f"model/{name}"] for name in model.state_dict()})
    saved = optimiser.state_dict()
    for key, value in tensors.items():
        if key.startswith("optimiser/"):
            _, index, name = key.split("/")
            parameter = optimiser.param_groups[0]["params"][int(index)]
            # The state takes its parameter's memory layout back, for bit-identical steps.
            state = torch.empty_like(parameter).copy_(value) if value.ndim else value
            saved["state"].setdefault(int(index), {})[name] = state
    optimiser.load_state_dict(saved)
    return int(tensors["epochs"])
