"""A backbone, loaded: images in, pooled features out."""

import inspect
import math
import sys
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from featrace.arrays import Array, Pixels
from featrace.errors import InputError
from featrace.modalities.images.encoding.subject import ClassAttention, seeing_only, subject_masks
from featrace.models.backbone import Backbone
from featrace.models.hub import CONFIG, is_timm, model_folder, read_settings
from featrace.models.pretrained import load_network
from featrace.training.batches import choose_device
from featrace.training.devices import memory_errors, moved
from featrace.training.models import seeded

# A class token and a few registers may stand before a transformer's patches.
_MOST_PREFIX_TOKENS = 9

Precision = Literal["float32", "float16", "bfloat16"]


class Encoder:
    """Gives each image's `mean` patch, and its `class` token and subject's `mask` if it can.

    precision: of the matrix products. A batch that does not fit is halved, as are all later ones.
    """

    def __init__(self, backbone: Backbone, device: str, precision: Precision = "float32") -> None:
        self.backbone, self.device, self.precision = backbone, choose_device(device), precision
        self._most_at_once, levels = sys.maxsize, backbone.levels()
        self._levels = None if levels is None else torch.tensor(levels, device=self.device)
        self._autocast_type = "cuda" if self.device.type == "cuda" else "cpu"
        folder = model_folder(backbone.repository)
        self._from_timm = is_timm(folder)
        # Layers draw random weights before the published ones replace them.
        with seeded(0):
            model = _vision_model(folder, backbone.size)
        self.model = model.to(self.device).eval()
        for layer in self.model.modules():
            if precision == "bfloat16" and isinstance(layer, torch.nn.Linear):
                layer.bfloat16()

    def normalised(self, images: Pixels) -> Tensor:
        """(N, H, W, 3) pixels as the model's input. They reach a GPU as bytes, in pinned memory."""
        if self._levels is None:
            return moved(torch.from_numpy(self.backbone.pixel_values(images)), self.device)
        pixels = torch.tensor(np.ascontiguousarray(images))
        pixels = moved(pixels.pin_memory() if self.device.type == "cuda" else pixels, self.device)
        return torch.stack([own[pixels[..., k].int()] for k, own in enumerate(self._levels)], dim=1)

    def autocast(self, enabled: bool = True) -> torch.autocast:
        if not enabled or self.precision == "float32":
            return torch.autocast(self._autocast_type, enabled=False)
        return torch.autocast(self._autocast_type, getattr(torch, self.precision))

    def __call__(self, images: Pixels) -> Array:
        """(N, H, W, 3) pixels to N records. With an alpha channel, only opaque patches are seen."""
        done: list[Array] = []
        while len(batch := images[: self._most_at_once]):
            try:
                records = self._records(batch, reduced=True)
                if self.precision == "float16" and not np.isfinite(records["mean"]).all():
                    # Some models' activations pass the largest float16.
                    records = self._records(batch, reduced=False)
            except (torch.OutOfMemoryError, MemoryError):
                if len(batch) == 1:
                    raise InputError(
                        f"Not even one image fits on {self.device} with {self.backbone.name}. Free "
                        "some memory, or use another --device, a smaller --size or --backbone."
                    ) from None
                self._most_at_once = len(batch) // 2
                continue
            done.append(records)
            images = images[len(batch) :]
        return np.concatenate(done)

    def _records(self, images: Pixels, reduced: bool) -> Array:
        with torch.inference_mode(), memory_errors(), self.autocast(reduced):
            try:
                found = self._whole(images) if images.shape[3] == 3 else self._in_part(images)
            except (ValueError, AssertionError) as error:
                raise InputError(
                    f"{self.backbone.name} does not take images of {self.backbone.size} px "
                    f"({error}). Leave out --size."
                ) from None
        layout = [(name, np.float32, tuple(value.shape[1:])) for name, value in found.items()]
        records = np.empty(len(images), layout)
        for name, value in found.items():
            records[name] = value.float().cpu().numpy()
        return records

    def _whole(self, images: Pixels) -> dict[str, Tensor]:
        if not self.backbone.finds_subjects:
            return _pooled(*self._hidden(self.normalised(images)))
        with ClassAttention() as attention:
            hidden, n_prefix = self._hidden(self.normalised(images))
        with self.autocast(enabled=False):
            masks = subject_masks(hidden[:, n_prefix:].float(), attention.mean()[:, n_prefix:])
        side = math.isqrt(masks.shape[1])
        return _pooled(hidden, n_prefix) | {"mask": masks.unflatten(1, (side, side))}

    def _in_part(self, images: Pixels) -> dict[str, Tensor]:
        patch = self.model.config.patch_size
        corners = slice(0, images.shape[1] // patch * patch, patch)
        kept = torch.tensor(images[:, corners, corners, 3] > 0, device=self.device).flatten(1)
        batch, counts = self.normalised(images[..., :3]), kept.sum(dim=1)
        found: dict[str, Tensor] = {}
        for count in counts.unique().tolist():
            alike = counts == count
            with seeing_only(self.model.embeddings, kept[alike]):
                hidden = self.model(pixel_values=batch[alike]).last_hidden_state
            for name, value in _pooled(hidden, hidden.shape[1] - count).items():
                found.setdefault(name, value.new_empty(len(images), value.shape[1]))[alike] = value
        return found

    def _hidden(self, batch: Tensor) -> tuple[Tensor, int]:
        """The last layer as (N, tokens, width), and how many tokens come before the patches."""
        model = self.model
        if self._from_timm:
            hidden, n_prefix = model.forward_features(batch), getattr(model, "num_prefix_tokens", 0)
            if "NHWC" in str(getattr(model, "output_fmt", "")):
                return hidden.flatten(1, 2), 0
        else:
            options = _options(model, batch)
            hidden = model(pixel_values=batch, **options).last_hidden_state
            n_prefix = _prefix_tokens(hidden.shape[1], batch.shape[-1], model.config)
        if hidden.ndim == 4:
            return hidden.flatten(2).mT, 0
        return hidden, n_prefix


def halving_pays(device: str) -> bool:
    """On a CPU that has bfloat16 built in, a pass takes under half the time. Others emulate it."""
    built_in = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)
    return choose_device(device).type == "cpu" and bool(built_in())


def _pooled(hidden: Tensor, n_prefix: int) -> dict[str, Tensor]:
    token = {"class": hidden[:, 0]} if n_prefix else {}
    return token | {"mean": hidden[:, n_prefix:].float().mean(dim=1)}


def _prefix_tokens(n_tokens: int, size: int, config: Any) -> int:
    patch = getattr(config, "patch_size", None)
    extra = n_tokens - (size // patch) ** 2 if isinstance(patch, int) else 0
    return extra if 0 < extra <= _MOST_PREFIX_TOKENS else 0


def _options(model: Any, batch: Tensor) -> dict[str, Any]:
    parameters = inspect.signature(model.forward).parameters
    options: dict[str, Any] = {}
    if "interpolate_pos_encoding" in parameters:
        options["interpolate_pos_encoding"] = True
    if "noise" in parameters:
        # A masked autoencoder would draw an order for its patches.
        patches = (batch.shape[-1] // model.config.patch_size) ** 2
        options["noise"] = torch.arange(patches, device=batch.device).expand(len(batch), -1)
    return options


def _vision_model(folder: Path, size: int) -> Any:
    if is_timm(folder):
        is_fixed = read_settings(folder / CONFIG)["pretrained_cfg"].get("fixed_input_size")
        options: dict[str, Any] = {"img_size": size} if is_fixed else {}
        return load_network(folder, num_classes=0, **options)[0]
    model, missing = load_network(folder)
    tower = "vision_model." if hasattr(model, "vision_model") else ""
    model = getattr(model, "vision_model", model)
    if "pixel_values" not in inspect.signature(model.forward).parameters:
        raise InputError(
            f"The model in {folder} does not take images. For text or sound, give your own "
            "embeddings with --embeddings."
        )
    # A classifier's checkpoint leaves out the pooler and the text tower, which are not used here.
    if missing := [key for key in missing if key.startswith(tower) and "pooler" not in key]:
        raise InputError(f"The weights in {folder} lack {missing[0]}. Fetch the model again.")
    if hasattr(model.config, "mask_ratio"):
        model.config.mask_ratio = 0.0
    return model
