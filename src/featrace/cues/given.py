"""A cue that the user gives as code, weighed by the same evidence as those that the scan finds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor

from featrace.arrays import Array
from featrace.cues.candidate import RISK
from featrace.cues.cue import Cue
from featrace.cues.description import Description
from featrace.cues.families import GIVEN
from featrace.cues.propose.rivals import for_highest_class
from featrace.data.dataset import Dataset, Images
from featrace.data.split import Split
from featrace.errors import InputError
from featrace.stats.separation import NO_EVIDENCE
from featrace.training.augmentations import Transform
from featrace.training.user_transforms import call_user

_TRIAL_IMAGES = 4
_BATCH = 256


def given_cue(name: str, plugin: Any, dataset: Dataset, images: Images, split: Split) -> Cue:
    """`plugin` is a function that scores or shuffles a batch, or an object that does."""
    plugin = plugin() if isinstance(plugin, type) else plugin
    score, shuffle, remove = (
        getattr(plugin, part, None) for part in ("score", "shuffle", "remove")
    )
    generator, trial = torch.Generator().manual_seed(0), _batch(images, 0, _TRIAL_IMAGES)
    if score is None and shuffle is None:
        if call_user(plugin, trial.clone(), generator, f"The cue {name!r}").ndim == trial.ndim:
            shuffle = plugin
        else:
            score = plugin
    cue = Cue(
        description=Description("named", name),
        family=GIVEN,
        looks="undetermined",
        target=0,
        scores=np.full(len(dataset), np.nan),
        evidence=None,
        own_shuffle=_whole_batch(name, shuffle),
        own_removal=_whole_batch(name, remove),
    )
    if cue.own_shuffle is not None:
        cue.own_shuffle(trial, generator)
    if score is None:
        return cue
    return _weighed(cue, _scores(name, score, images, generator), dataset, split.train)


def _weighed(cue: Cue, scores: Array, dataset: Dataset, rows: Array) -> Cue:
    """The user chose the score, so all `rows` can weigh it. Each class is one more try."""
    labels = dataset.labels[rows]
    candidate = for_highest_class(GIVEN, cue.description, scores[rows], labels)
    found = candidate.weighed(scores[rows], labels, RISK / len(dataset.classes))
    if found.evidence is NO_EVIDENCE:
        return cue
    return replace(
        cue,
        looks="artificial" if found.flagged else "undetermined",
        target=found.target,
        scores=scores - found.evidence.threshold,
        evidence=found.evidence,
    )


def _batch(images: Images, start: int, count: int) -> Tensor:
    return torch.tensor(images.small[start : start + count]) / 255


def _scores(name: str, score: Callable[..., Any], images: Images, generator: Generator) -> Array:
    count = len(images.small)
    parts = [
        call_user(score, _batch(images, start, _BATCH), generator, f"The cue {name!r}").flatten()
        for start in range(0, count, _BATCH)
    ]
    scores = torch.cat(parts).double().numpy()
    if scores.shape != (count,) or not np.isfinite(scores).all():
        raise InputError(f"The cue {name!r} must return one finite number for each image.")
    return scores


def _whole_batch(name: str, function: Callable[..., Any] | None) -> Transform | None:
    if function is None:
        return None

    def transform(images: Tensor, generator: Generator) -> Tensor:
        edited = call_user(function, images.clone(), generator, f"The cue {name!r}")
        if edited.shape != images.shape:
            raise InputError(
                f"The cue {name!r} turned images of shape {tuple(images.shape)} into "
                f"{tuple(edited.shape)}. It must keep their shape."
            )
        return edited.to(images)

    return transform
