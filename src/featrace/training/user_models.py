"""Turns whatever names a user's model into a network that takes float images in 0..1."""

import copy
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import nn

from featrace.errors import InputError, nearest_names
from featrace.models.hub import CONFIG, is_timm, read_settings
from featrace.models.pretrained import load_processor, timm_config
from featrace.training import hub_models
from featrace.training.callables import load_callable
from featrace.training.checkpoints import SUFFIXES, read_weights
from featrace.training.heads import Head, find_head, replace_head
from featrace.training.models import MODELS, build_model
from featrace.training.onnx_models import OnnxNetwork
from featrace.training.prepared import Channels, Prepared, timm_settings
from featrace.training.timm_models import lacks_head, timm_model
from featrace.training.undisturbed import unwrapped
from featrace.training.weights import load_weights, without_wrappers

ModelSpec = str | os.PathLike[str] | nn.Module | Callable[..., nn.Module]
_TIMM = "timm:"
_COUNT_NAMES = ("n_classes", "num_classes", "classes", "num_labels", "n_outputs", "num_outputs")
_FORMS = "timm:NAME, hf:NAME, a Hugging Face folder, file.onnx, module:function or file.py:function"


def load_model(
    spec: ModelSpec,
    *,
    n_classes: int,
    size: int,
    weights: str | os.PathLike[str] | None = None,
    mean: Channels | None = None,
    std: Channels | None = None,
    keep_head: bool = False,
) -> nn.Module:
    """A new network on the CPU, from (N, 3, size, size) images in 0..1 to logits.

    Args:
        spec: A built-in name, `timm:NAME`, a Hugging Face name or folder, an ONNX file,
            `module:function`, `file.py:function`, a factory, or a module, which is copied.
        n_classes: A last layer with another number of outputs is replaced, unless `keep_head`.
        size: The side of the images that it will be given.
        weights: A checkpoint to load into it.
        mean, std: The normalisation. By default timm's or Hugging Face's, and else none.
        keep_head: The model is measured as it is, and will not be trained.
    """
    spec = os.fspath(spec) if isinstance(spec, os.PathLike) else spec
    if str(spec).startswith(_TIMM) and weights and is_timm(Path(weights).expanduser()):
        # The folder also says how the model is fed, and what its outputs are called.
        spec, weights = os.fspath(weights), None
    built_in = isinstance(spec, str) and spec in MODELS
    if built_in and (mean is not None or std is not None):
        raise InputError(f"The model {spec!r} normalises its own input. Leave out mean and std.")
    if built_in and keep_head and weights is None:
        raise InputError(f"The model {spec!r} is untrained. Give --weights to measure it.")
    network = _build(spec, n_classes, size, pretrained=weights is None, keep_head=keep_head)
    if lacks_head(network):
        if keep_head and weights is None:
            raise InputError(
                "The model has no classifier (num_classes=0), so there is nothing to measure. "
                "Leave out --measure-only to train one, or give --weights that hold one."
            )
        network.reset_classifier(n_classes)  # type: ignore[operator]
    processor = _processor(spec)
    if processor is None and mean is None and std is None and _folder(spec) is None:
        processor = hub_models.processor_of(network)
    model = network if built_in else Prepared(network, mean, std, processor)
    head = find_head(model, network, size)
    if isinstance(model, Prepared):
        model.ends_in_sigmoid |= head.ends_in_sigmoid
        model.ends_in_softmax = head.ends_in_softmax and not model.ends_in_sigmoid
    if weights is not None:
        _load(network, head, Path(weights).expanduser(), keep_head)
    # One logit serves for two classes.
    if not keep_head and max(head.outputs, 2) != n_classes:
        replace_head(network, head, n_classes)
    return model.train(not keep_head)


def input_size(spec: ModelSpec) -> int | None:
    """The side of the images that a timm, Hugging Face or ONNX model asks for, if it is known."""
    spec = os.fspath(spec) if isinstance(spec, os.PathLike) else spec
    if not isinstance(spec, str):
        config = timm_settings(spec)
    elif spec.startswith(_TIMM):
        config = timm_config(spec.removeprefix(_TIMM))
    else:
        folder = _folder(spec)
        config = read_settings(folder / CONFIG).get("pretrained_cfg", {}) if folder else {}
    if "input_size" in config:
        return int(config["input_size"][-1])
    if (processor := _processor(spec)) is not None:
        return hub_models.side_of(processor)
    if _is_onnx(spec) and (size := OnnxNetwork(Path(str(spec))).size):
        return max(size)
    return None


def _is_onnx(spec: object) -> bool:
    return isinstance(spec, str) and spec.lower().endswith(".onnx")


def _folder(spec: object) -> Path | None:
    if not isinstance(spec, str) or spec in MODELS or spec.lower().endswith((".onnx", *SUFFIXES)):
        return None
    return hub_models.folder_of(spec)


def _processor(spec: object) -> Any:
    """The Hugging Face image processor that belongs to the model, or None."""
    if _is_onnx(spec):
        return load_processor(hub_models.export_folder(Path(str(spec)).expanduser()))
    if (folder := _folder(spec)) is not None:
        return hub_models.processor_in(folder)
    return None


def _build(
    spec: ModelSpec, n_classes: int, size: int, *, pretrained: bool, keep_head: bool
) -> nn.Module:
    if not isinstance(spec, str):
        return _from_factory(spec, n_classes)
    if spec in MODELS:
        return build_model(spec, n_classes, size)
    if spec.startswith(_TIMM):
        outputs = None if pretrained and keep_head else n_classes
        return timm_model(spec.removeprefix(_TIMM), outputs, pretrained=pretrained)
    if _is_onnx(spec):
        if not keep_head or not pretrained:
            raise InputError(
                f"{spec} is an ONNX model, which can be neither trained nor given other weights. "
                "Use it with --measure-only, and without --weights."
            )
        return OnnxNetwork(Path(spec))
    if spec.lower().endswith(SUFFIXES):
        raise InputError(
            f"{spec} holds weights, and does not say which network they belong to. Give it with "
            "--weights, and name the network with --model, as in timm:resnet18 or file.py:function."
        )
    if (folder := _folder(spec)) is not None:
        return hub_models.load_classifier(spec, folder, needs_head=keep_head and pretrained)
    if ":" not in spec:
        raise InputError(
            f"There is no model {spec!r}. {nearest_names(spec, MODELS)} Other models are {_FORMS}."
        )
    return _from_factory(load_callable(spec), n_classes)


def _load(network: nn.Module, head: Head, path: Path, keep_head: bool) -> None:
    tensors = hub_models.renamed(without_wrappers(read_weights(path), network), network)
    own = [f"{name}.{part}" for name in head.layers for part in ("weight", "bias")]
    if keep_head and own and own[0] in tensors and len(tensors[own[0]]) != head.outputs:
        replace_head(network, head, len(tensors[own[0]]))
    load_weights(network, tensors, path, optional=() if keep_head else own)


def _from_factory(factory: Any, n_classes: int) -> nn.Module:
    if isinstance(factory, nn.Module):
        return _copied(factory)
    if not callable(factory):
        raise InputError(f"The model is a {type(factory).__name__}. Give a module or a factory.")
    name = getattr(factory, "__name__", type(factory).__name__)
    try:
        network = _call(factory, n_classes)
    except Exception as error:
        raise InputError(
            f"The model factory {name} failed ({type(error).__name__}: {error}). It is called "
            "with the number of classes, or with nothing if it needs nothing."
        ) from error
    if not isinstance(network, nn.Module):
        raise InputError(
            f"The model factory {name} returned a {type(network).__name__}. "
            "It must return a torch.nn.Module."
        )
    # A factory may hand out the same object each time.
    return _copied(network)


def _call(factory: Callable[..., Any], n_classes: int) -> Any:
    """Give the count to a parameter that is named for it, or else to the first that needs one."""
    parameters = inspect.signature(factory).parameters.values()
    named = [p for p in parameters if p.name in _COUNT_NAMES]
    required = [
        p
        for p in parameters
        if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    if not named and not required:
        return factory()
    taker = (named or required)[0]
    by_position = taker.kind == taker.POSITIONAL_ONLY
    return factory(n_classes) if by_position else factory(**{taker.name: n_classes})


def _copied(network: nn.Module) -> nn.Module:
    try:
        return copy.deepcopy(unwrapped(network)).float().cpu()
    except Exception as error:
        raise InputError(
            f"The model cannot be copied ({error}), and featrace never changes the original. "
            "Give one that copy.deepcopy accepts."
        ) from error
