"""A user's network behind its own preprocessing."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from featrace.errors import InputError
from featrace.training.onnx_models import OnnxNetwork
from featrace.training.order_parameters import class_logits, logits_of

Channels = float | Sequence[float]

# A mean or a standard deviation above this was meant for pixels in 0..255.
_LARGEST_STATISTIC = 2
_LEAST_PROBABILITY = 1e-7


class Prepared(nn.Module):
    """Takes images in 0..1, and returns logits with one column for each class.

    With a Hugging Face `processor`, that resizes, crops and normalises. Otherwise images are
    normalised here, and resized if the network takes one size only.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, network: nn.Module, mean: Channels | None, std: Channels | None, processor: Any = None
    ) -> None:
        super().__init__()
        self.network, self._processor = network, processor
        self.ends_in_sigmoid = isinstance(network, OnnxNetwork) and network.ends_in_sigmoid
        self.ends_in_softmax = False
        self.resizes = bool(getattr(processor, "do_resize", False))
        self._size = _fixed_size(network)
        self._overrides: dict[str, Any] = {}
        config = timm_settings(network)
        for name, given, default in (("mean", mean, 0), ("std", std, 1)):
            values = _channels(name, config.get(name, default) if given is None else given)
            self.register_buffer(name, values, persistent=False)
            if given is not None:
                listed = values.flatten().expand(3).tolist()
                self._overrides |= {f"image_{name}": listed, "do_normalize": True}
        if (self.std <= 0).any():
            raise InputError(f"std is {std}. Give positive numbers.")

    def forward(self, images: Tensor) -> Tensor:
        inputs = self._normalised(images) if self._processor is None else self._processed(images)
        # Users' models call view(), which fails on images that keep their channels last.
        logits = logits_of(self.network(inputs.contiguous()), len(images))
        if self.ends_in_sigmoid:
            return class_logits(logits[:, 1].logit(_LEAST_PROBABILITY))
        return logits.clamp(min=torch.finfo().tiny).log() if self.ends_in_softmax else logits

    def extra_repr(self) -> str:
        return f"mean={self.mean.flatten().tolist()}, std={self.std.flatten().tolist()}"

    def _normalised(self, images: Tensor) -> Tensor:
        if self._size not in (None, images.shape[2:]):
            images = functional.interpolate(images, self._size, mode="bilinear", antialias=True)
        return (images - self.mean.to(images.device)) / self.std.to(images.device)

    def _processed(self, images: Tensor) -> Tensor:
        pixels = (255 * images.detach()).round().clamp(0, 255).byte().cpu().numpy()
        batch = self._processor(
            list(pixels), input_data_format="channels_first", return_tensors="pt", **self._overrides
        )
        values: Tensor = batch["pixel_values"]
        return values.float().to(images.device)


def timm_settings(network: object) -> Mapping[str, Any]:
    """How a timm model was trained. Empty for any other."""
    config = getattr(network, "pretrained_cfg", None)
    return config if isinstance(config, Mapping) else {}


def _fixed_size(network: nn.Module) -> tuple[int, ...] | None:
    if isinstance(network, OnnxNetwork):
        return network.size
    config = timm_settings(network)
    if not config.get("fixed_input_size"):
        return None
    # A transformer that was given img_size no longer has the size of its config.
    own = getattr(getattr(network, "patch_embed", None), "img_size", None)
    return tuple(own or config["input_size"][1:])


def _channels(name: str, values: Channels) -> Tensor:
    try:
        tensor = torch.as_tensor(values, dtype=torch.float32).reshape(-1, 1, 1).clone()
    except (TypeError, ValueError, RuntimeError):
        tensor = torch.empty(0)
    if len(tensor) not in (1, 3) or not (tensor.abs() <= _LARGEST_STATISTIC).all():
        raise InputError(f"{name} is {values}. Give one number or three, for pixels in 0..1.")
    return tensor
