"""Hugging Face image classifiers, by name or from a folder. A repository's code is never run."""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from featrace.errors import InputError

_PREFIX = "hf:"
_CONFIG, _PROCESSOR = "config.json", "preprocessor_config.json"
_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# ConvNeXt's processor, which ResNet shares, crops only images that are smaller than this.
_UNCROPPED_SIDE = 384


def source_of(spec: str) -> str | None:
    """The name or folder that `spec` gives, or None if it is no Hugging Face model."""
    source = spec.removeprefix(_PREFIX)
    folder = Path(source).expanduser()
    if folder.is_dir():
        _check_folder(folder)
        return str(folder)
    if spec.startswith(_PREFIX) and ("/" not in source or _NAME.fullmatch(source)):
        return source
    if _NAME.fullmatch(source) and not source.endswith(".py") and not folder.parent.is_dir():
        return source
    if ":" not in source and len(folder.parts) > 1 and not source.endswith(".py"):
        raise InputError(
            f"There is no folder {source}. A relative path starts at {Path.cwd()}. "
            "For a model on the Hugging Face hub, write hf:OWNER/NAME."
        )
    return None


def load_network(source: str, *, needs_head: bool) -> nn.Module:
    """The classifier, in single precision. With `needs_head`, all its weights must be there."""
    with _reading(source) as transformers:
        network, report = transformers.AutoModelForImageClassification.from_pretrained(
            source, trust_remote_code=False, weights_only=True, output_loading_info=True
        )
    if needs_head and (missing := sorted(report["missing_keys"])):
        raise InputError(
            f"{source} is no trained classifier: it lacks {', '.join(missing[:3])}. "
            "Leave out --measure-only to train one on it."
        )
    model: nn.Module = network.float()
    return model


def load_processor(source: str) -> Any:
    """What resizes, crops and normalises the model's images."""
    folder = Path(source)
    if folder.is_dir() and not (folder / _PROCESSOR).is_file():
        warnings.warn(
            f"{source} has no {_PROCESSOR}, so images are normalised only by --mean and --std. "
            "Save the model's own preprocessing there with processor.save_pretrained.",
            stacklevel=2,
        )
        return None
    with _reading(source) as transformers:
        return transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)


def processor_of(network: Any) -> Any:
    """The processor of a transformers model that was made in Python, if it is on this machine."""
    if getattr(network, "main_input_name", None) != "pixel_values":
        return None
    with suppress(InputError), _reading(network.name_or_path) as transformers:
        return transformers.AutoImageProcessor.from_pretrained(
            network.name_or_path, trust_remote_code=False, local_files_only=True
        )
    warnings.warn(
        "This Hugging Face model's image processor was not found, so images are not normalised. "
        "Give the model by its name or folder, or give a mean and a std.",
        stacklevel=2,
    )
    return None


def processor_beside(file: Path) -> Any:
    """The processor of a model that was exported to `file`, or to a folder `onnx` beside it."""
    folder = export_folder(file)
    return load_processor(str(folder)) if (folder / _PROCESSOR).is_file() else None


def export_folder(file: Path) -> Path:
    if file.parent.name == "onnx" and not (file.parent / _CONFIG).is_file():
        return file.parent.parent
    return file.parent


def exported_labels(file: Path) -> dict[str, str]:
    """`id2label` of the configuration beside an exported model. Empty if there is none."""
    return dict(_config(export_folder(file)).get("id2label") or {})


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
    with _reading("The weights"):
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


def _config(folder: Path) -> dict[str, Any]:
    try:
        config = json.loads((folder / _CONFIG).read_bytes())
    except (OSError, ValueError):
        return {}
    return config if isinstance(config, dict) else {}


def _check_folder(folder: Path) -> None:
    config = _config(folder)
    if "architecture" in config and "pretrained_cfg" in config:
        raise InputError(
            f"{folder} holds a timm model. Give --model timm:{config['architecture']} "
            f"--weights {folder}."
        )
    if not config:
        inner = sorted(file.parent.name for file in folder.glob(f"*/{_CONFIG}"))
        way = "Give a folder that save_pretrained wrote."
        if inner:
            way = f"Give one of the folders in it: {', '.join(inner[:5])}."
        raise InputError(
            f"{folder} has no readable {_CONFIG}, so it is no Hugging Face model. {way}"
        )


@contextmanager
def _reading(source: str) -> Iterator[Any]:
    """The transformers package, quiet, with its failures as InputError."""
    transformers = import_module("transformers")
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except MemoryError:
        raise
    except Exception as error:  # The library and the hub's client raise many unrelated kinds.
        cause = str(error).strip().partition("\n")[0]
        way = "Check the name and the connection, or give a folder that save_pretrained wrote."
        if "weights_only" in str(error):
            cause = "its weights are a pickle with Python objects, which could run any code"
            way = "If you trust it, load it once with weights_only=False and call save_pretrained."
        elif "trust_remote_code" in str(error):
            cause = "it needs code of its own, which is never run"
            way = "If you trust it, load it in a function and give --model file.py:function."
        elif source.startswith("timm/"):
            way = f"It is a timm model: give --model timm:{source.removeprefix('timm/')}."
        raise InputError(
            f"{source} cannot be loaded as a Hugging Face image classifier ({cause}). {way}"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
