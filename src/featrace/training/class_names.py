"""A trained model's own names for its outputs, matched to a dataset's classes."""

import re
from collections.abc import Sequence
from typing import Any

from torch import nn

from featrace.errors import InputError, nearest_names
from featrace.training.hub_models import exported_labels
from featrace.training.onnx_models import OnnxNetwork
from featrace.training.prepared import timm_settings

# What transformers calls outputs that were never named.
_PLACEHOLDER = re.compile(r"LABEL_\d+")


def class_names(model: nn.Module) -> list[str] | None:
    """The name of each output of a model from `load_model`, or None if it has no names."""
    network: Any = getattr(model, "network", model)
    names = timm_settings(network).get("label_names")
    by_output = getattr(getattr(network, "config", None), "id2label", None)
    if isinstance(network, OnnxNetwork):
        names, by_output = network.names, exported_labels(network.file)
    if by_output and not names:
        names = [by_output[key] for key in sorted(by_output, key=int)]
    if not names or all(_PLACEHOLDER.fullmatch(str(name)) for name in names):
        return None
    return [str(name) for name in names]


def outputs_by_name(model: nn.Module, classes: Sequence[str], width: int) -> list[int] | None:
    """For each class, the output of that name among the model's `width` outputs.

    Case and punctuation are ignored, and a name such as "tabby, tabby cat" matches either part.
    None means that the names do not settle it, and do not contradict the order of `classes`.
    """
    names = class_names(model)
    if names is None or len(names) != width:
        return None
    found = [_output_of(name, names) for name in classes]
    matched = [output for output in found if output is not None]
    if len(set(matched)) == len(classes):
        return matched
    in_order = all(output in (None, place) for place, output in enumerate(found))
    if in_order and width == len(classes):
        return None
    unmatched = next(
        name
        for name, output in zip(classes, found, strict=True)
        if output is None or matched.count(output) > 1
    )
    raise InputError(
        f"The model names its outputs, and the class {unmatched!r} matches no single one of them. "
        f"{nearest_names(unmatched, names)} Rename the class, or give each class's output number "
        "with --outputs."
    )


def _output_of(name: str, names: list[str]) -> int | None:
    """A whole name is preferred to a synonym, and only a match that is unique counts."""
    exact = [output for output, own in enumerate(names) if own == name]
    whole = [output for output, own in enumerate(names) if _plain(own) == _plain(name)]
    synonyms = [
        output for output, own in enumerate(names) if _plain(name) in map(_plain, own.split(","))
    ]
    outputs = exact or whole or synonyms
    return outputs[0] if len(outputs) == 1 else None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
