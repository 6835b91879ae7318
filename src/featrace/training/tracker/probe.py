"""Measures a model on held-out samples, as they are and with one cue or band shuffled."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor, nn

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.training.devices import moved, seeded_mps
from featrace.training.order_parameters import class_logits, logits_of, margins
from featrace.training.own_generators import own_generators
from featrace.training.probabilities import from_sigmoid, undo_sigmoid, undo_softmax
from featrace.training.tracker import inputs as held
from featrace.training.tracker.bands import SMALLEST_SIDE, band_shuffles
from featrace.training.tracker.held_out import read_samples
from featrace.training.tracker.inputs import Inputs
from featrace.training.tracker.screening import are_signs
from featrace.training.undisturbed import evaluating, fixed_draws, unwrapped
from featrace.training.user_transforms import takes_generator

# Takes and returns the probe's inputs: a tensor, or a dict of tensors.
Cue = Callable[[Any, Generator], Any] | Callable[[Any], Any]
Feature = tuple[str, str]  # kind, name

PLAIN: Feature = ("probe", "as it is")
ALL_CUES: Feature = ("probe", "all cues shuffled")
_KEPT_BYTES = 2**28
_NEGATIVE = "The probe has the label {}. Number classes from 0, or give two classes as -1 and 1."


@dataclass(frozen=True)
class Reading:
    """One measurement, still on the model's device."""

    margin: Tensor
    correct: dict[Feature, Tensor]
    # With two classes, the outputs themselves: they may yet turn out to come from a sigmoid.
    binary: dict[Feature, Tensor] = field(default_factory=dict)


class Probe:
    def __init__(
        self,
        model: nn.Module,
        samples: Any,
        cues: Mapping[str, Cue],
        bands: bool | None,
        seed: int,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise InputError(f"The model is a {type(model).__name__}. Give a torch.nn.Module.")
        # A wrapper's forward pass would exchange buffers with the other ranks, or compile anew.
        self._model = unwrapped(model)
        self._blocks, self._labels = read_samples(samples)
        self._signed = are_signs(self._labels.numpy())
        if self._signed:
            self._labels = self._labels.where(self._labels != -1, 0)
        self.labels: Array = self._labels.numpy()
        if self.labels.min() < 0:
            raise InputError(_NEGATIVE.format(self.labels.min()))
        self._seed = seed
        self._edits: dict[Feature, list[tuple[str, Cue]]] = {PLAIN: []}
        self._add_cues(cues)
        if bands is not False:
            self._add_bands(required=bool(bands))
        self._kept: dict[Feature, list[Inputs]] = {}
        values = sum(part.numel() for block in self._blocks for part in held.tensors(block))
        self._room = _KEPT_BYTES // max(1, 4 * values)

    def read(self) -> Reading:
        weights = next(self._model.parameters(), torch.empty(0))
        device = weights.device
        with (
            fixed_draws(self._seed),
            seeded_mps(device, self._seed),
            evaluating(self._model, device),
        ):
            logits = {f: self._logits(self._edited(f, device), weights) for f in self._edits}
        return _reading(logits, moved(self._labels, device))

    def resolved(self, reading: Reading, sigmoid: bool | None) -> Reading:
        """`reading`, scored anew if the model's one output is a probability. Waits for the device.

        `sigmoid` is what training showed of that. Without training, the outputs must lie on both
        sides of one half, since an untrained model's logits may all lie just above zero.
        """
        if sigmoid is False or not reading.binary:
            return reading
        outputs = {feature: pair.cpu().numpy() for feature, pair in reading.binary.items()}
        padding, single = outputs[PLAIN].T
        if padding.any() or not from_sigmoid(single, expected=bool(sigmoid)):
            return reading
        if sigmoid is None and not single.min() < 1 / 2 < single.max():
            return reading
        logits = {
            feature: class_logits(torch.from_numpy(undo_sigmoid(pair[:, 1])))
            for feature, pair in outputs.items()
        }
        return _reading(logits, self._labels)

    def _add_cues(self, cues: Mapping[str, Cue]) -> None:
        if cues and len(self._blocks) > 1:
            raise InputError(
                "A cue is shuffled among all the probe's samples, but its batches differ in "
                "shape. Pad them to one length, or load the probe as one batch."
            )
        for name, cue in cues.items():
            if not callable(cue):
                raise InputError(f"The cue {name!r} must be a function that shuffles that cue.")
            self._edits["cue", str(name)] = [(str(name), cue)]
        if len(cues) > 1:
            self._edits[ALL_CUES] = [(str(name), cue) for name, cue in cues.items()]

    def _add_bands(self, required: bool) -> None:
        inputs = self._blocks[0]
        images = [
            part
            for part in held.tensors(inputs)
            if held.is_images(part) and min(part.shape[2:]) >= SMALLEST_SIDE
        ]
        if len(images) == len(self._blocks) == 1:
            clip = images[0].dtype == torch.uint8
            for name, shuffle in band_shuffles(min(images[0].shape[2:])).items():
                edit = partial(_on_images, shuffle, images[0].shape, clip)
                self._edits["band", name] = [(name, edit)]
        elif required:
            raise InputError(
                f"Frequency bands need images (N, channels, height, width) of at least "
                f"{SMALLEST_SIDE} px, and the probe has shape {held.shape(inputs)}. "
                "Pass bands=False."
            )

    def _edited(self, feature: Feature, device: torch.device) -> list[Inputs]:
        if feature in self._kept:
            return self._kept[feature]
        blocks = self._blocks
        for name, cue in self._edits[feature]:
            blocks = [self._apply(name, cue, blocks[0])]
        if len(self._kept) < self._room:
            blocks = [held.each(partial(moved, device=device), block) for block in blocks]
            self._kept[feature] = blocks
        return blocks

    def _apply(self, name: str, cue: Callable[..., Any], inputs: Inputs) -> Inputs:
        # A cue draws the same at each measurement, so that a change in reliance is the model's.
        seed = zlib.crc32(f"{self._seed} {name}".encode(errors="replace"))
        extra = [torch.Generator().manual_seed(seed)] if takes_generator(cue) else []
        with fixed_draws(seed, own_generators(cue)), torch.device("cpu"):
            result = cue(held.as_fed(held.each(torch.clone, inputs)), *extra)
        edited = (
            held.as_inputs(result) if isinstance(result, Tensor | np.ndarray | Mapping) else None
        )
        if edited is None or held.shape(edited) != held.shape(inputs):
            got = "no tensor" if edited is None else f"shape {held.shape(edited)}"
            raise InputError(
                f"The cue {name!r} returned {got}. It must return the samples that it is given, "
                f"{held.shape(inputs)}, with the cue shuffled among them."
            )
        return edited

    def _logits(self, blocks: list[Inputs], weights: Tensor) -> Tensor:
        parts = [
            logits_of(held.call(self._model, batch, weights), held.count(batch))
            for block in blocks
            for batch in held.batches(block)
        ]
        logits = undo_softmax(torch.cat(parts).float())
        if self._signed and logits.shape[1] != 2:
            raise InputError(_NEGATIVE.format(-1))
        if self.labels.max() >= logits.shape[1]:
            raise InputError(
                f"The probe has the label {self.labels.max()}, out of range for a model with "
                f"{logits.shape[1]} classes. Number the classes from 0."
            )
        return logits


def _reading(logits: dict[Feature, Tensor], labels: Tensor) -> Reading:
    margin = {feature: margins(values, labels)[0] for feature, values in logits.items()}
    correct = {
        feature: (values.argmax(dim=1) == labels) & ~margin[feature].isnan()
        for feature, values in logits.items()
    }
    return Reading(margin[PLAIN], correct, logits if logits[PLAIN].shape[1] == 2 else {})


def _on_images(
    shuffle: Callable[[Tensor, Generator], Tensor],
    shape: torch.Size,
    clip: bool,
    inputs: Inputs,
    generator: Generator,
) -> Inputs:
    """`inputs` with `shuffle` applied to the tensor of that `shape`."""

    def edit(part: Tensor) -> Tensor:
        if part.shape != shape:
            return part
        shuffled = shuffle(part, generator)
        return shuffled.clamp(0, 1) if clip else shuffled

    return held.each(edit, inputs)
