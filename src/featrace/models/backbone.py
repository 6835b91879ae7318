"""A pretrained image model, described from its files without loading it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from featrace.errors import InputError
from featrace.models.hub import model_folder

DEFAULT_BACKBONE = "facebook/dinov2-small"
_USUAL_SIZE = 224
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Backbone:
    """`digest` covers the weights and their settings, so equal models share cached embeddings.

    finds_subjects: its attention is known to outline an image's subject, as DINOv2's does.
    """

    name: str
    repository: str
    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    digest: str
    finds_subjects: bool = False

    @property
    def identity(self) -> str:
        return f"{self.digest[:24]}@{self.size}"


def find_backbone(name: str, size: int | None = None) -> Backbone:
    """`name` is a Hugging Face repository, a timm model or a folder. `size` defaults to its own."""
    repository = _repository(name)
    folder = model_folder(repository)
    config = read_settings(folder / "config.json")
    if timm := config.get("pretrained_cfg"):
        own_size, mean, std = timm["input_size"][-1], timm["mean"], timm["std"]
    else:
        processor = read_settings(folder / "preprocessor_config.json")
        own_size = _input_side(processor, config)
        mean = processor.get("image_mean", _IMAGENET_MEAN)
        std = processor.get("image_std", _IMAGENET_STD)
    finds_subjects = not timm and str(config.get("model_type")).startswith("dinov2")
    return Backbone(
        name, repository, size or own_size, tuple(mean), tuple(std), _digest(folder), finds_subjects
    )


def read_settings(file: Path) -> dict[str, Any]:
    if not file.is_file():
        return {}
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} is damaged ({error}). Fetch the model again.") from None


def _repository(name: str) -> str:
    if "/" in name.removeprefix("timm:") or Path(name).expanduser().is_dir():
        return name.removeprefix("timm:")
    from featrace.training.timm_models import timm_config

    try:
        repository = timm_config(name.removeprefix("timm:")).get("hf_hub_id")
    except InputError as error:
        raise InputError(
            f"{error} A Hugging Face name has its owner in it, as {DEFAULT_BACKBONE} has."
        ) from None
    if not repository:
        raise InputError(f"timm has no weights for {name!r} on Hugging Face. Choose another model.")
    return str(repository)


def _input_side(processor: dict[str, Any], config: dict[str, Any]) -> int:
    crop = processor.get("crop_size") if processor.get("do_center_crop", True) else None
    side = crop or processor.get("size") or config.get("image_size") or _USUAL_SIZE
    if isinstance(side, dict):
        side = side.get("height") or side.get("shortest_edge") or _USUAL_SIZE
    return int(side)


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    files = [*sorted(folder.glob("*.safetensors")), *sorted(folder.glob("*config.json"))]
    for file in files:
        if "tokenizer" not in file.name:
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()
