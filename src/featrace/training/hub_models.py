"""Image classifiers of transformers and timm, by their name on the hub or from a folder."""

import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from featrace.errors import InputError
from featrace.models.hub import CONFIG, is_timm, model_folder, read_settings
from featrace.models.pretrained import load_network, load_processor, loading

_PREFIX = "hf:"
_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# ConvNeXt's processor, which ResNet shares, crops only images that are smaller than this.
_UNCROPPED_SIDE = 384


def folder_of(spec: str) -> Path | None:
    """The folder of the model that `spec` names, or None if it is of another kind."""
    source = spec.removeprefix(_PREFIX)
    path, is_script = Path(source).expanduser(), source.endswith(".py")
    is_name = _NAME.fullmatch(source) and not is_script and not path.parent.is_dir()
    is_marked = spec.startswith(_PREFIX) and ("/" not in source or _NAME.fullmatch(source))
    if path.is_dir() or is_name or is_marked:
        return model_folder(source, pickles=True)
    if ":" not in source and len(path.parts) > 1 and not is_script:
        raise InputError(
            f"There is no folder {source}. A relative path starts at {Path.cwd()}. "
            "For a model on the Hugging Face hub, write hf:OWNER/NAME."
        )
    return None


def load_classifier(spec: str, folder: Path, *, needs_head: bool) -> nn.Module:
    """With `needs_head`, all its weights must be there."""
    network, missing = load_network(folder, "AutoModelForImageClassification")
    if needs_head and missing:
        raise InputError(
            f"{spec} is no trained classifier: it lacks {', '.join(missing[:3])}. "
            "Leave out --measure-only to train one on it."
        )
    classifier: nn.Module = network
    return classifier


def processor_in(folder: Path) -> Any:
    """None for a timm model, whose network carries its own settings."""
    processor = None if is_timm(folder) else load_processor(folder)
    if processor is None and not is_timm(folder):
        warnings.warn(
            f"{folder} has no preprocessor_config.json, so images are normalised only by --mean "
            "and --std. Save the model's own preprocessing there with processor.save_pretrained.",
            stacklevel=2,
        )
    return processor


def processor_of(network: Any) -> Any:
    """The processor of a transformers model that was made in Python."""
    if getattr(network, "main_input_name", None) != "pixel_values":
        return None
    with suppress(InputError):
        source = network.name_or_path
        if source and (processor := load_processor(model_folder(source, pickles=True))):
            return processor
    warnings.warn(
        "This Hugging Face model's image processor was not found, so images are not normalised. "
        "Give the model by its name or folder, or give a mean and a std.",
        stacklevel=2,
    )
    return None


def export_folder(file: Path) -> Path:
    """Where the settings of an exported model lie: beside `file`, or beside its folder `onnx`."""
    if file.parent.name == "onnx" and not (file.parent / CONFIG).is_file():
        return file.parent.parent
    return file.parent


def exported_labels(file: Path) -> dict[str, str]:
    """`id2label` of the configuration beside an exported model. Empty if there is none."""
    return dict(read_settings(export_folder(file) / CONFIG).get("id2label") or {})


def side_of(processor: Any) -> int | None:
    """The side to which `processor` resizes images, before any crop."""
    size = dict(processor.size or {})
    side = size.get("shortest_edge") or size.get("height")
    share = getattr(processor, "crop_pct", None)
    if side and share and side < _UNCROPPED_SIDE:
        return int(side / share)
    return int(side) if side else None


def renamed(tensors: dict[str, Tensor], network: Any) -> dict[str, Tensor]:
    """`tensors` under the names of a transformers model, which saves some under older ones."""
    state = network.state_dict()
    if not hasattr(network, "save_pretrained") or tensors.keys() <= state.keys():
        return tensors
    with loading("The weights"):
        loaded, report = type(network).from_pretrained(
            None,
            config=network.config,
            state_dict=dict(tensors),
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    absent = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
    found = {name: value for name, value in loaded.state_dict().items() if name not in absent}
    return found | {name: tensors[name] for name in absent if name in tensors}
