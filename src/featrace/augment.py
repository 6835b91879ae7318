"""The audit's remedies, for your own training loop."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, overload

import torch
from torch import Tensor
from torch.nn import functional

from featrace.cues.edit.editors import Editor, from_arrays
from featrace.cues.edit.transforms import editing
from featrace.errors import InputError, nearest_names
from featrace.jobs.audit.remedies import offer as remedies
from featrace.runs.folder import PathLike
from featrace.runs.record import Run
from featrace.training.augmentations import MIXERS, TRANSFORMS, Transform, chained
from featrace.training.batches import as_float
from featrace.training.streams import Stream
from featrace.training.user_transforms import per_sample

__all__ = ["NAMES", "Augmentation", "from_run"]

NAMES = (remedies.NONE, *TRANSFORMS, *MIXERS)


class Augmentation:
    """Steps applied in order, with a draw for each image. A step is one of NAMES, or any transform.

    Call it on images (N, C, H, W) or (C, H, W), as uint8 or floats in 0..1, before normalising.
    With labels it returns them too; "mixup" and "cutmix" come last, need `n_classes`, and turn
    them into probabilities, which `cross_entropy` accepts. The seed defaults to torch's own.
    """

    def __init__(
        self,
        *steps: str | Callable[..., Any],
        n_classes: int | None = None,
        seed: int | None = None,
    ) -> None:
        for step in steps:
            if not callable(step) and step not in NAMES:
                raise InputError(
                    f"There is no augmentation {step!r}. {nearest_names(str(step), NAMES)}"
                )
        mixers = [step for step in steps if isinstance(step, str) and step in MIXERS]
        if mixers and (mixers != [steps[-1]] or n_classes is None):
            raise InputError(f"{mixers[0]} mixes labels: put it last, and give n_classes.")
        self._steps = [step for step in steps if step not in (remedies.NONE, *mixers)]
        self._mixer, self._n_classes = mixers[0] if mixers else None, n_classes
        self._cues: list[tuple[tuple[Editor, ...], int]] = []
        self._stream = Stream(torch.initial_seed() if seed is None else seed)

    @cached_property
    def _transform(self) -> Transform:
        steps = [
            TRANSFORMS[step]
            if isinstance(step, str)
            else per_sample(getattr(step, "__name__", repr(step)), step)
            for step in self._steps
        ]
        return chained([*(editing(editors, size) for editors, size in self._cues), *steps])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_transform"}

    @overload
    def __call__(self, images: Tensor) -> Tensor: ...
    @overload
    def __call__(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]: ...
    def __call__(
        self, images: Tensor, labels: Tensor | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        if not isinstance(images, Tensor) or images.ndim not in (3, 4) or images.shape[-3] > 4:
            raise InputError("Give a tensor of images, (N, C, H, W) or (C, H, W).")
        generator = self._stream.generator()
        changed = self._transform(as_float(images if images.ndim == 4 else images[None]), generator)
        if self._mixer is not None:
            if labels is None or images.ndim == 3:
                raise InputError(f"{self._mixer} needs a batch and its labels: call it with both.")
            changed, partner, own = MIXERS[self._mixer](changed, generator)
            targets = functional.one_hot(labels.long(), self._n_classes or -1).to(changed)
            labels = torch.lerp(targets[partner], targets, own[:, None].to(targets))
        if images.dtype == torch.uint8:
            changed = (255 * changed).round().clamp(0, 255).to(torch.uint8)
        changed = changed.reshape(images.shape).contiguous()
        return changed if labels is None else (changed, labels)


def from_run(
    run: Run | PathLike, remedy: str | None = None, *, seed: int | None = None
) -> Augmentation:
    """An audit's remedy, by default the one it recommends. A cue shuffle comes from the run."""
    run = run if isinstance(run, Run) else Run.load(run)
    name = remedy or run.summary.get("recommended")
    if run.kind != "audit" or name is None:
        raise InputError("This run recommends no remedy. Give an audit's run, and name one.")
    if name in (remedies.SKIP, remedies.BALANCE):
        raise InputError(f"{name} changes which images are drawn. The report shows its sampler.")
    if name not in (remedies.SHUFFLE, remedies.SHUFFLE_AND_CROP):
        return Augmentation(name, n_classes=len(run["classes"]), seed=seed)
    augmentation = Augmentation(*(["crop"] if name == remedies.SHUFFLE_AND_CROP else []), seed=seed)
    for index, cue in enumerate(run["cues"]):
        if cue["family"] == "given" and cue["can_shuffle"]:
            raise InputError(
                f"The cue {cue['name']!r} is your own code: apply its shuffle yourself."
            )
        if cue["flagged"] and (editors := from_arrays(run.arrays, f"cue{index}.editor")):
            augmentation._cues.append((editors, run["settings"]["size"]))
    if not augmentation._cues:
        raise InputError("This run has no flagged cue that can be shuffled.")
    return augmentation
