"""Train many small networks at once on one GPU, which a single one leaves mostly idle.

A few networks are merged into one wide network whose channels never mix. Each merged network
has a CUDA stream of its own, and its whole step is one CUDA graph. The recipe is the SGD
of `featrace.training.loop.fit`, but batches must divide the data evenly, and there are no
checkpoints.
"""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

from featrace.training.batches import as_float

# Kernels are chosen and the optimiser's state is made in these, which cannot be recorded.
UNRECORDED_STEPS = 2
TEST_BATCH = 1000


@dataclass
class Member:
    """One training. `edit(images, rows, generator)` augments a whole epoch."""

    model: nn.Module
    seen: tuple
    unseen: tuple
    edit: Callable
    seed: int


class BlockDiagonal(nn.Module):
    """The members' convolutions, or linear layers, side by side."""

    def __init__(self, layers):
        super().__init__()
        first, self.count = layers[0], len(layers)
        self.weight = nn.Parameter(torch.cat([layer.weight.data for layer in layers]))
        self.bias = None
        if first.bias is not None:
            self.bias = nn.Parameter(torch.cat([layer.bias.data for layer in layers]))
        self.geometry = (first.stride, first.padding) if isinstance(first, nn.Conv2d) else None
        owner = torch.eye(self.count).repeat_interleave(len(first.weight), dim=0)
        self.register_buffer("owner", owner.view(*owner.shape, *[1] * (first.weight.ndim - 1)))

    def forward(self, features):
        # Zeros off the diagonal, since dense kernels suit tensor cores where narrow groups do not.
        weight = (self.weight[:, None] * self.owner).flatten(1, 2)
        if self.geometry is None:
            return functional.linear(features, weight, self.bias)
        weight = weight.contiguous(memory_format=torch.channels_last)
        return functional.conv2d(features, weight, self.bias, *self.geometry)


def merged(models):
    """One network that maps the models' inputs, joined by channel, to their joined logits."""
    first = models[0]
    if isinstance(first, nn.Conv2d | nn.Linear):
        return BlockDiagonal(models)
    if isinstance(first, nn.BatchNorm2d):
        return nn.BatchNorm2d(first.num_features * len(models))
    whole = copy.copy(first)
    whole._modules = {
        name: merged([model.get_submodule(name) for model in models])
        for name, _ in first.named_children()
    }
    return whole


def logits_of(model, images):
    with torch.autocast("cuda", torch.bfloat16, enabled=images.is_cuda, cache_enabled=False):
        return model(images).float()


class Lane:
    """A merged network with its data, optimiser and stream."""

    def __init__(self, members, recipe, device, forward):
        self.members, self.recipe, self.forward = members, recipe, forward
        self.model = merged([member.model for member in members]).to(device)
        for layer in self.model.modules():
            if isinstance(layer, BlockDiagonal) and layer.geometry:
                layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
        self.seen, self.unseen = (
            [[torch.tensor(part, device=device) for part in getattr(m, split)] for m in members]
            for split in ("seen", "unseen")
        )
        self.generators = [torch.Generator().manual_seed(member.seed) for member in members]
        self.on_gpu = device.type == "cuda"
        self.stream = torch.cuda.Stream() if self.on_gpu else None
        self.optimiser = torch.optim.SGD(
            self.model.parameters(),
            recipe.learning_rate,
            recipe.momentum,
            weight_decay=recipe.weight_decay,
            fused=True,
        )
        self.steps_taken, self.graph, self.slots = 0, None, None

    def in_turn(self):
        return torch.cuda.stream(self.stream) if self.on_gpu else nullcontext()

    def begin_epoch(self, epoch):
        if self.optimiser.param_groups[0]["lr"] != self.recipe.rate(epoch):
            # A graph keeps the rate that it was recorded with.
            self.optimiser.param_groups[0]["lr"], self.graph = self.recipe.rate(epoch), None
        self.model.train()
        images, labels = [], []
        with self.in_turn():
            for member, (pixels, truth), draws in zip(
                self.members, self.seen, self.generators, strict=True
            ):
                order = torch.randperm(len(truth), generator=draws)
                rows = order.to(truth.device, non_blocking=self.on_gpu)
                images.append(member.edit(as_float(pixels[rows]), order, draws))
                labels.append(truth[rows])
            epoch_images = torch.cat(images, dim=1).contiguous(memory_format=torch.channels_last)
            parts = epoch_images, torch.stack(labels, dim=1)
            self.batches = list(
                zip(*(part.split(self.recipe.batch_size) for part in parts), strict=True)
            )

    def take_step(self, step):
        with self.in_turn():
            self.slots = self.slots or [part.clone() for part in self.batches[step]]
            for slot, part in zip(self.slots, self.batches[step], strict=True):
                slot.copy_(part)
            self.steps_taken += 1
            if not self.on_gpu or self.steps_taken <= UNRECORDED_STEPS:
                self._descend(*self.slots)
                return
            if self.graph is None:
                self.graph = torch.cuda.CUDAGraph()
                self.optimiser.zero_grad()
                with torch.cuda.graph(self.graph, stream=self.stream):
                    self._descend(*self.slots)
            self.graph.replay()

    def _descend(self, images, labels):
        logits = self.forward(self.model, images).unflatten(1, (len(self.members), -1))
        # The sum of the members' mean losses, so that each gets its own gradient.
        loss = len(self.members) * functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()

    @torch.no_grad()
    def accuracies(self):
        self.model.eval()
        with self.in_turn():
            images = as_float(torch.cat([pixels for pixels, _ in self.unseen], dim=1))
            images = images.contiguous(memory_format=torch.channels_last)
            logits = torch.cat([logits_of(self.model, part) for part in images.split(TEST_BATCH)])
            if not logits.isfinite().all():
                raise FloatingPointError("a training diverged")
            guesses = logits.unflatten(1, (len(self.members), -1)).argmax(dim=2)
            truth = torch.stack([labels for _, labels in self.unseen], dim=1)
            return (guesses == truth).double().mean(dim=0).tolist()


def train(members, recipe, device, merge, forward=logits_of):
    """Each member's test accuracy. `merge` members share a network."""
    steps, left_over = divmod(len(members[0].seen[1]), recipe.batch_size)
    if left_over:
        raise ValueError("the batch size must divide the number of training images")
    # Repeats fill the last network, because another width would be compiled afresh.
    filled = members + members[-1:] * (-len(members) % merge)
    lanes = [
        Lane(filled[at : at + merge], recipe, device, forward)
        for at in range(0, len(filled), merge)
    ]
    if device.type == "cuda":
        torch.cuda.synchronize()
    for epoch in range(recipe.epochs):
        for lane in lanes:
            lane.begin_epoch(epoch)
        for step in range(steps):
            for lane in lanes:
                lane.take_step(step)
    return [accuracy for lane in lanes for accuracy in lane.accuracies()][: len(members)]
