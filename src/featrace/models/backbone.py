"""A pretrained image model and the way it is fed, without its weights."""

import hashlib
import warnings
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from featrace.arrays import Array, Pixels
from featrace.data.imageset import ImageReader
from featrace.data.parcels import Parcel, packed
from featrace.errors import InputError
from featrace.models.hub import CONFIG, is_timm, model_folder, read_settings, weight_files
from featrace.models.pretrained import load_processor, loading, timm_config

DEFAULT_BACKBONE = "facebook/dinov2-small"
_USUAL = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225), "interpolation": "bicubic"}
_USUAL_SIZE = 224
_TEST_IMAGE = (np.arange(8 * 8 * 3, dtype=np.uint8) + 32).reshape(1, 8, 8, 3)


@dataclass(frozen=True)
class Backbone:
    """`digest` covers the weights and how they are fed, so equal models share cached embeddings.

    finds_subjects: its attention is known to outline an image's subject, as DINOv2's does.
    """

    name: str
    repository: str
    size: int
    digest: str
    processor: Any = field(compare=False, repr=False)
    finds_subjects: bool = False

    @property
    def identity(self) -> str:
        return f"{self.digest[:24]}@{self.size}"

    def resizing(self, reader: ImageReader) -> ImageReader:
        """`reader`, resizing with the model's own filter. Nothing is cropped."""
        return _Resized(reader, _filter(self.processor))

    def pixel_values(self, images: Pixels) -> Array:
        """(N, H, W, 3) pixels as the model's input (N, 3, H, W)."""
        return _pixel_values(self.processor, images)

    def levels(self) -> Array | None:
        """(3, 256): the input for each level of each channel. None if the processor mixes them."""
        ramp = np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(1, 16, 16, 3)
        table = self.pixel_values(ramp).reshape(3, 256)
        looked_up = table[np.arange(3), _TEST_IMAGE].transpose(0, 3, 1, 2)
        return table if np.array_equal(looked_up, self.pixel_values(_TEST_IMAGE)) else None


def find_backbone(name: str, size: int | None = None) -> Backbone:
    """`name` is a Hugging Face repository, a timm model or a folder. `size` defaults to its own."""
    repository = _repository(name)
    folder = model_folder(repository)
    config = read_settings(folder / CONFIG)
    processor = None if is_timm(folder) else load_processor(folder)
    processor = processor or _plain_processor(name, config)
    with loading(name):
        fed = _pixel_values(processor, _TEST_IMAGE)
    # SigLIP 2 in its NaFlex form takes loose patches, and says so only by its kind.
    if (
        fed.shape != _TEST_IMAGE.transpose(0, 3, 1, 2).shape
        or config.get("model_type") == "siglip2"
    ):
        raise InputError(
            f"The image processor of {name} pads, tiles or cuts up its images, so the model cannot "
            "be a backbone. Choose one that takes whole images of a fixed size."
        )
    digest = hashlib.sha256(fed.round(3).tobytes() + _filter(processor).name.encode())
    for file in (*weight_files(folder), folder / CONFIG):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    finds_subjects = not is_timm(folder) and str(config.get("model_type")).startswith("dinov2")
    side = size or _input_side(processor)
    return Backbone(name, repository, side, digest.hexdigest(), processor, finds_subjects)


@dataclass(frozen=True, eq=False)
class _Resized:
    reader: ImageReader
    resample: Image.Resampling

    def read(self, row: int, size: int | None = None) -> Pixels:
        return _resized(lambda: self.reader.read(row), size, self.resample)

    def packed(self, row: int, size: int | None) -> Parcel:
        return partial(_resized, packed(self.reader, row, None), size, self.resample)

    def key(self, row: int) -> str:
        return self.reader.key(row)


def _resized(image: Parcel, size: int | None, resample: Image.Resampling) -> Pixels:
    whole = image()
    if size is None or whole.shape[:2] == (size, size):
        return whole
    return np.asarray(Image.fromarray(whole).resize((size, size), resample))


def _repository(name: str) -> str:
    if "/" in name.removeprefix("timm:") or Path(name).expanduser().is_dir():
        return name.removeprefix("timm:")
    try:
        repository = timm_config(name.removeprefix("timm:")).get("hf_hub_id")
    except InputError as error:
        raise InputError(
            f"{error} A Hugging Face name has its owner in it, as {DEFAULT_BACKBONE} has."
        ) from None
    if not repository:
        raise InputError(f"timm has no weights for {name!r} on Hugging Face. Choose another model.")
    return str(repository)


def _plain_processor(name: str, config: dict[str, Any]) -> Any:
    """From timm's settings, or else from the usual ones."""
    side = config.get("vision_config", config).get("image_size") or _USUAL_SIZE
    settings = _USUAL | {"input_size": np.ravel(side)} | config.get("pretrained_cfg", {})
    if "pretrained_cfg" not in config:
        warnings.warn(
            f"{name} has no image processor, so it is fed as ImageNet models usually are. Save its "
            "own preprocessing there with processor.save_pretrained.",
            stacklevel=3,
        )
    with loading(name) as transformers:
        return transformers.ViTImageProcessor(
            size=dict.fromkeys(("height", "width"), int(settings["input_size"][-1])),
            resample=Image.Resampling[settings["interpolation"].upper()],
            image_mean=list(settings["mean"]),
            image_std=list(settings["std"]),
        )


def _pixel_values(processor: Any, images: Pixels) -> Array:
    whole = {"do_resize": False, "do_center_crop": False, "input_data_format": "channels_last"}
    return np.asarray(np.stack(processor(list(images), **whole)["pixel_values"]), np.float32)


def _filter(processor: Any) -> Image.Resampling:
    resample = getattr(processor, "resample", None)
    return Image.Resampling.BILINEAR if resample is None else Image.Resampling(resample)


def _input_side(processor: Any) -> int:
    """The side that the network sees: that of the crop, if the processor makes one."""
    crop = processor.crop_size if getattr(processor, "do_center_crop", False) else None
    sides = dict(crop or processor.size or {})
    return int(sides.get("height") or sides.get("shortest_edge") or _USUAL_SIZE)
