"""The audit's remedies, for your own training loop."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, TypeVar, overload

import numpy as np
import torch
from PIL import Image
from torch import Generator, Tensor
from torch.nn import functional
from torch.utils.data import WeightedRandomSampler

from featrace.arrays import Array
from featrace.errors import InputError, nearest_names
from featrace.evaluate.mitigations import BALANCE, NONE, REBALANCE, REFIT, SKIP
from featrace.modalities.images.augmentations import SHUFFLE, SHUFFLE_AND_CROP, SWAP
from featrace.modalities.images.editing.editors import Editor, from_arrays
from featrace.modalities.images.editing.transforms import editing
from featrace.modalities.images.encoding.swapping import swapping
from featrace.modalities.text import masking
from featrace.models.backbone import DEFAULT_BACKBONE
from featrace.runs.folder import PathLike
from featrace.runs.record import Run
from featrace.training.augmentations import MIXERS, TRANSFORMS, Transform, chained
from featrace.training.image_forms import AnyImages, unpack
from featrace.training.pixel_range import NEED_PIXELS, warn_if_normalised
from featrace.training.sampling_weights import File, weights_of
from featrace.training.streams import Stream
from featrace.training.user_transforms import per_sample

__all__ = ["NAMES", "Augmentation", "for_text", "from_run", "sampler"]

NAMES = (NONE, *TRANSFORMS, *MIXERS)

_Form = TypeVar("_Form", Tensor, Array, Image.Image)
_Labels = TypeVar("_Labels")
_WEIGHED = (REBALANCE, REFIT)
_PLACED_TARGETS = ("mask", "masks", "bboxes", "keypoints")
_KEEP_PLACES = ("blur", "noise", "colour_jitter", "cutout")


class Augmentation:
    """Steps applied in order, with a draw for each image. A step is one of NAMES, or any transform.

    Call it before normalising, on a tensor (N, C, H, W) or (C, H, W), an array (N, H, W, C),
    (H, W, C) or (H, W), or a PIL image, as uint8 or floats in 0..1. It returns the same form, and
    with `image=` a dictionary, as Albumentations does. Grey images stay grey.

    With labels it returns them too; "mixup" and "cutmix" come last, need `n_classes`, and turn
    them into probabilities, which `cross_entropy` accepts. The seed defaults to torch's own.
    """

    # Albumentations' Compose asks each of its steps for this.
    available_keys = frozenset({"image"})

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
        self._steps = [step for step in steps if step not in (NONE, *mixers)]
        self._mixer, self._n_classes = mixers[0] if mixers else None, n_classes
        self._backbone: dict[str, Any] | None = None
        self._cues: list[tuple[tuple[Editor, ...], int]] = []
        self._range_checked = False
        self._stream = Stream(torch.initial_seed() if seed is None else seed)

    @cached_property
    def _transform(self) -> Transform:
        steps = [
            TRANSFORMS[step]
            if isinstance(step, str)
            else per_sample(getattr(step, "__name__", repr(step)), step)
            for step in self._steps
        ]
        shuffles = [_in_colour(editing(editors, size)) for editors, size in self._cues]
        swaps = [swapping(**self._backbone)] if self._backbone else []
        return chained([*swaps, *shuffles, *steps])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_transform"}

    @overload
    def __call__(self, images: _Form, **others: Any) -> _Form: ...
    @overload
    def __call__(self, images: _Form, labels: _Labels) -> tuple[_Form, _Labels]: ...
    @overload
    def __call__(self, *, image: AnyImages, **others: Any) -> dict[str, Any]: ...
    def __call__(
        self, images: Any = None, labels: Any = None, *, image: Any = None, **others: Any
    ) -> Any:
        if image is not None:
            self._refuse_to_misalign(others)
            return {"image": self(image), **others}
        # Albumentations' Lambda adds keywords of its own, which are of no use here.
        given, generator = unpack(images), self._stream.generator()
        self._check_the_range_once(given.batch)
        changed = self._transform(given.batch, generator)
        if self._mixer is not None:
            if labels is None or not given.is_batch:
                raise InputError(f"{self._mixer} needs a batch and its labels: call it with both.")
            changed, partner, own = MIXERS[self._mixer](changed, generator)
            indices = torch.as_tensor(labels).long()
            targets = functional.one_hot(indices, self._n_classes or -1).to(changed)
            mixed = torch.lerp(targets[partner], targets, own[:, None].to(targets))
            labels = mixed if isinstance(images, Tensor) else mixed.numpy()
        return given.restore(changed) if labels is None else (given.restore(changed), labels)

    def _check_the_range_once(self, batch: Tensor) -> None:
        needy = [step for step in self._steps if isinstance(step, str) and step in NEED_PIXELS]
        needy += ["a cue shuffle"] if self._cues else []
        needy += [SWAP] if self._backbone else []
        if needy and not self._range_checked:
            self._range_checked = True
            warn_if_normalised(batch, needy[0])

    def _refuse_to_misalign(self, others: dict[str, Any]) -> None:
        targets = [name for name in _PLACED_TARGETS if others.get(name) is not None]
        if targets and any(step not in _KEEP_PLACES for step in self._steps):
            raise InputError(
                f"This augmentation may move the image, and cannot move {targets[0]} with it. "
                "Use Albumentations' own transform for that step."
            )


def _in_colour(edit: Transform) -> Transform:
    """Editors know three channels, so a single one goes through them three times over."""

    def transform(images: Tensor, generator: Generator) -> Tensor:
        if images.shape[1] == 1:
            return edit(images.expand(-1, 3, -1, -1), generator).mean(dim=1, keepdim=True)
        if images.shape[1] != 3:
            raise InputError(f"A cue shuffle takes one or three channels, not {images.shape[1]}.")
        return edit(images, generator)

    return transform


def from_run(
    run: Run | PathLike, remedy: str | None = None, *, seed: int | None = None
) -> Augmentation:
    """An audit's remedy, as an augmentation. A cue shuffle comes from the run's own arrays.

    Args:
        run: An audit, or its folder.
        remedy: The remedy's name. By default, the one that the audit recommends.
        seed: Seeds its draws. By default, torch's own seed does.
    """
    run = run if isinstance(run, Run) else Run.load(run)
    name = remedy or run.summary.get("recommended")
    if run.kind != "audit" or name is None:
        raise InputError("This run recommends no remedy. Give an audit's run, and name one.")
    if run["modality"] in ("text", "table"):
        raise InputError("This run is not of images. For texts, use augment.for_text(run).")
    if name in (SKIP, BALANCE):
        raise InputError(f"{name} changes which images are drawn. The report shows its sampler.")
    if name in _WEIGHED:
        raise InputError(f"{name} changes which images are drawn. Use augment.sampler(run, files).")
    if name == SWAP:
        augmentation = Augmentation(seed=seed)
        augmentation._backbone = run.summary.get("backbone") or {"name": DEFAULT_BACKBONE}
        return augmentation
    if name not in (SHUFFLE, SHUFFLE_AND_CROP):
        return Augmentation(name, n_classes=len(run["classes"]), seed=seed)
    augmentation = Augmentation(*(["crop"] if name == SHUFFLE_AND_CROP else []), seed=seed)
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


def for_text(
    run: Run | PathLike, remedy: str | None = None, *, seed: int | None = None
) -> Callable[[str], str]:
    """A text audit's mitigation, as a function from a training text to an edited one.

    Args:
        run: An audit of texts, or its folder.
        remedy: "mask_words" or "shuffle_words". By default the recommended one, or the shuffle.
        seed: Seeds its draws.
    """
    run = run if isinstance(run, Run) else Run.load(run)
    found = [cue["words"] for cue in run.summary.get("cues", ()) if cue.get("words")]
    if not found:
        raise InputError("This run found no words to mask.")
    if remedy not in (None, *masking.NAMES):
        raise InputError(
            f"There is no {remedy!r} for texts. {nearest_names(remedy, masking.NAMES)}"
        )
    words = tuple(masking.Words(own["pattern"]) for own in found)
    inserted = 0 if (remedy or run["recommended"]) == masking.MASK else masking.INSERTED
    donors, generator = [own["examples"] for own in found], np.random.default_rng(seed)
    return partial(masking.Masking(words, inserted), donors=donors, rng=generator)


def sampler(
    run: Run | PathLike,
    files: Iterable[File] | Any,
    *,
    remedy: str | None = None,
    seed: int | None = None,
) -> WeightedRandomSampler:
    """Draws your training samples by an audit's weights, so that a shortcut no longer pays.

    Weighing can also do harm, so the weights are those of the manifest: all 1, unless the audit
    recommends "rebalance" or "refit". With equal weights it draws each sample once, as a shuffle
    does, so the same training code serves every audit.

    Args:
        run: An audit, or its folder.
        files: The path of each sample, in your dataset's order, or a dataset from `run.dataset`.
            If the audit was given an array, their rows in that array.
        remedy: "rebalance" or "refit" asks for any weights that the audit found, though it
            recommends another mitigation or none. "none" asks for equal ones.
        seed: Seeds the draws. By default they come from torch's global generator.
    """
    run = run if isinstance(run, Run) else Run.load(run)
    if run.kind != "audit":
        raise InputError(f"This is a {run.kind} run, which has no weights. Give an audit's.")
    if remedy not in (None, NONE, *_WEIGHED):
        raise InputError(f"{remedy!r} has no weights. Choose {REBALANCE!r} or {REFIT!r}.")
    files = list(getattr(files, "files", files))
    if "manifest" in run.tables:
        own = weights_of(files, _weights_by_name(run, remedy))
    else:
        # The first release saved no manifest, and weighed nothing.
        own = [1.0] * len(files)
    generator = None if seed is None else Generator().manual_seed(seed)
    return WeightedRandomSampler(own, len(own), len(set(own)) > 1, generator)


def _weights_by_name(run: Run, remedy: str | None) -> dict[str, float]:
    manifest = run.tables["manifest"]
    weights = dict.fromkeys(manifest["file"], 1.0)
    table = manifest if remedy is None else run.tables.get("weights")
    if table is not None and remedy != NONE:
        # Training rows come first, and a test row may have the name of one.
        firsts = table.drop_duplicates("file")
        weights |= zip(firsts["file"], firsts["weight"], strict=True)
    return weights
