"""A trained network with its last layer fitted again, on rebalanced rows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from featrace.arrays import Array
from featrace.data.dataset import Dataset
from featrace.evaluate.cross_fitting import CrossedProbes, fit_crossed
from featrace.evaluate.model import Training
from featrace.modalities.images.images import Images
from featrace.modalities.images.networks.given import Outputs
from featrace.training.heads import find_head
from featrace.training.prepared import Prepared
from featrace.training.probe import Examples


class _BeforeLayer(nn.Module):
    def __init__(self, model: nn.Module, name: str) -> None:
        super().__init__()
        self.model, self._name = model, name

    def forward(self, images: Tensor) -> Tensor:
        seen: list[Tensor] = []
        layer = self.model.get_submodule(self._name)
        with layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            self.model(images)
        return seen[-1].flatten(1)


class _Refitted:
    def __init__(self, features: Outputs, probes: CrossedProbes) -> None:
        self._features, self._probes = features, probes

    def logits(self, rows: Array, inputs: Array | None = None) -> Array:
        return self._probes.logits(rows, self._features.logits(rows, inputs))

    def training_logits(self, rows: Array) -> Array:
        return self._probes.whole.logits(self._features.logits(rows))


def refit(
    module: nn.Module,
    outputs: Sequence[int] | None,
    dataset: Dataset,
    images: Images,
    rows: Array,
    weights: Array,
    folds: Array,
    seed: int,
) -> Training | None:
    """None if the network does not end in one linear layer. `outputs` are those of the classes."""
    network = module.network if isinstance(module, Prepared) else module
    head = find_head(module, network, images.size)
    layer = network.get_submodule(head.layers[0]) if len(head.layers) == 1 else None
    if not isinstance(layer, nn.Linear):
        return None
    path = next(name for name, part in module.named_modules() if part is layer)
    features = Outputs(_BeforeLayer(module, path), images)
    matrix = features.logits(rows)
    if matrix.shape[1] != layer.in_features or not np.ptp(matrix, axis=0).any():
        return None
    targets = np.eye(len(dataset.classes))[dataset.labels[rows]]
    examples = Examples(matrix, targets, weights, dataset.clusters[rows])
    probes = fit_crossed(examples, rows, folds, matrix, seed)
    tensors = _in_place_of(layer, probes.layer(), outputs)
    named = {f"{head.layers[0]}.{name}": value for name, value in tensors.items()}
    return Training(_Refitted(features, probes), layer=named)


def _in_place_of(
    layer: nn.Linear, fitted: dict[str, Array], outputs: Sequence[int] | None
) -> dict[str, Array]:
    """In the layer's own shape. Outputs that are no class of the audit can never win."""
    if layer.out_features == 1:
        first, second = outputs or (0, 1)
        sign = second - first
        return {name: sign * (value[1:] - value[:1]) for name, value in fitted.items()}
    tensors = {
        "weight": np.zeros(tuple(layer.weight.shape), np.float32),
        "bias": np.full(layer.out_features, torch.finfo(torch.float16).min, np.float32),
    }
    for name, value in fitted.items():
        tensors[name][list(outputs or range(len(value)))] = value
    return tensors
