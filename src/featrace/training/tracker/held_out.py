"""Reads a probe's samples once, so that a random transform gives every measurement the same."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from featrace.errors import InputError
from featrace.training.ids import ID_KEY, LABEL_KEYS
from featrace.training.tracker import inputs as held
from featrace.training.tracker.inputs import Inputs
from featrace.training.undisturbed import fixed_draws

_BATCH = 256


def read_samples(samples: Any) -> tuple[list[Inputs], Tensor]:
    """The inputs and the labels. Inputs come as one block, unless their batches differ in shape."""
    try:
        with fixed_draws(0):
            blocks, labels = zip(*map(_pair, _batches(samples)), strict=True)
    except InputError:
        raise
    except (TypeError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(
            f"The probe cannot be read ({error}). It must be a pair of tensors or arrays, "
            "(inputs, labels), or a Dataset or DataLoader of such pairs. The inputs may be a dict. "
            "Samples of several lengths need a DataLoader whose collate_fn pads them."
        ) from error
    return _joined(list(blocks)), torch.cat(labels)


def _batches(samples: Any) -> Any:
    if isinstance(samples, DataLoader):
        return samples
    listed = isinstance(samples, list) and all(isinstance(item, Mapping) for item in samples)
    # A Hugging Face dataset is no torch Dataset, but is made to be loaded like one.
    if listed or isinstance(samples, Dataset) or hasattr(samples, "__getitems__"):
        return DataLoader(samples, _BATCH, collate_fn=_collate)
    if isinstance(samples, Mapping) or (isinstance(samples, tuple | list) and len(samples) == 2):
        return [samples]
    raise TypeError(f"it is a {type(samples).__name__}")


def _collate(items: list[Any]) -> Any:
    """torch's own would turn a list of token ids into one tensor for each position."""
    if not isinstance(items[0], Mapping):
        return torch.utils.data.default_collate(items)
    return {name: [item[name] for item in items] for name in items[0]}


def _pair(batch: Any) -> tuple[Inputs, Tensor]:
    if isinstance(batch, Mapping):
        key = next((key for key in LABEL_KEYS if key in batch), None)
        if key is None:
            raise InputError(
                f"The probe has the keys {list(batch)}, and none holds labels. "
                "Call that key `labels`, or give the probe as (inputs, labels)."
            )
        batch = batch, batch[key]
    given, labels = batch[-2:]
    if isinstance(given, Mapping):
        given = {name: given[name] for name in given if name not in (ID_KEY, *LABEL_KEYS)}
    inputs, labels = held.as_inputs(given), held.as_tensor(labels).reshape(-1).long()
    if not len(labels) or {part.shape[:1] for part in held.tensors(inputs)} != {labels.shape}:
        raise InputError(
            f"The probe has inputs of shape {held.shape(inputs)} and {len(labels)} labels. "
            "Give at least one sample, and one class index for each."
        )
    return inputs, labels


def _joined(blocks: list[Inputs]) -> list[Inputs]:
    """Batches of several lengths stay apart, since only their tokenizer knows how to pad them."""
    shapes = {tuple(part.shape[1:] for part in held.tensors(block)) for block in blocks}
    if len(blocks) == 1 or len(shapes) > 1:
        return blocks
    columns = [torch.cat(parts) for parts in zip(*map(held.tensors, blocks), strict=True)]
    if isinstance(blocks[0], Tensor):
        return [columns[0]]
    return [dict(zip(blocks[0], columns, strict=True))]
