"""timm's networks by name, with their published weights."""

import warnings
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import torch
from torch import nn

from featrace.errors import InputError
from featrace.models.hub import model_file
from featrace.models.pretrained import timm_config
from featrace.models.timm_import import import_timm
from featrace.training.checkpoints import read_torch_file

_WEIGHT_KEYS = ("state_dict_ema", "model_ema", "state_dict", "model")


def timm_model(name: str, n_classes: int | None, *, pretrained: bool) -> nn.Module:
    """With `n_classes` None, the model keeps its published head."""
    config = timm_config(name)
    options: dict[str, Any] = {} if n_classes is None else {"num_classes": n_classes}
    if pretrained and (config.get("hf_hub_id") or config.get("url")):
        options |= {"pretrained": True, "pretrained_cfg_overlay": _published(name, config)}
    elif pretrained and n_classes is None:
        raise InputError(f"timm:{name} has no published weights. Give --weights.")
    elif pretrained:
        warnings.warn(f"timm:{name} has no published weights, and starts untrained.", stacklevel=2)
    model: Any = import_timm().create_model(name.removeprefix("timm/"), **options)
    model.pretrained_cfg.pop("state_dict", None)  # Or every copy would hold the weights twice.
    network: nn.Module = model
    return network


def lacks_head(network: Any) -> bool:
    """Whether this is a timm model without a classifier, as `num_classes=0` makes."""
    if not (hasattr(network, "get_classifier") and hasattr(network, "reset_classifier")):
        return False
    classifier = network.get_classifier()
    heads = classifier if isinstance(classifier, tuple | list) else [classifier]
    return all(head is None or isinstance(head, nn.Identity) for head in heads)


def _published(name: str, config: dict[str, Any]) -> dict[str, Any]:
    """Where timm is to take the weights from. Left to itself, it might run a pickle."""
    try:
        file = _from_hub(config) if config.get("hf_hub_id") else _from_address(config["url"])
    except Exception as error:  # The clients raise many unrelated kinds.
        raise InputError(
            f"The weights of timm:{name} could not be fetched from "
            f"{config.get('hf_hub_id') or config['url']} ({type(error).__name__}). Check the "
            "connection, or download them yourself and give the file with --weights."
        ) from error
    if file.suffix in (".safetensors", ".npz"):
        return {"file": str(file), "custom_load": file.suffix == ".npz"}
    content = read_torch_file(file)
    # The order in which timm looks, when a file holds more than the weights.
    key = next((key for key in _WEIGHT_KEYS if key in content), None)
    tensors = content if key is None else content[key]
    plain = {name.removeprefix("module."): tensor for name, tensor in tensors.items()}
    return {"state_dict": plain, "custom_load": False}


def _from_hub(config: dict[str, Any]) -> Path:
    repository, _, revision = config["hf_hub_id"].partition("@")
    choices = ["model.safetensors", config.get("hf_hub_filename") or "pytorch_model.bin"]
    return model_file(repository, choices, revision or None)


def _from_address(url: str) -> Path:
    """Kept where torch and timm keep their downloads."""
    file = Path(torch.hub.get_dir(), "checkpoints", Path(urlparse(url).path).name)
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(url, str(file))
    return file
