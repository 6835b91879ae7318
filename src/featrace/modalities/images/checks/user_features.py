"""Does the model rely on a feature that the user gives as code?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.dataset import Dataset
from featrace.errors import InputError
from featrace.issues.feature import Feature, affected_classes, class_shares
from featrace.issues.intervention import Edit, Exclusion
from featrace.issues.issue import Issue, Statement
from featrace.issues.words import quoted
from featrace.modalities.images.images import Images
from featrace.modalities.images.scan.propose.rivals import class_means, lower_half
from featrace.stats.separation import Separation, weigh
from featrace.training.augmentations import Transform
from featrace.training.user_transforms import call_user


@dataclass(frozen=True)
class Limits:
    """The score is stated, and not the best of a search, so it needs only an excess and a gap."""

    risk: float = 0.05
    widest_gap: float = 0.6
    least_excess: float = 0.03


_LIMITS = Limits()
_TRIAL_IMAGES = 4
_BATCH = 256


class UserFeatures(Check):
    """Each plugin scores or shuffles a batch, or is an object that does. A bad one is refused."""

    name = "user-features"

    def __init__(self, plugins: dict[str, Any], images: Images) -> None:
        self._count = len(images.small)
        self._features = {name: _loaded(name, plugin, images) for name, plugin in plugins.items()}

    def run(self, context: Context) -> CheckResult:
        issues = [self._issue(name, *own, context) for name, own in self._features.items()]
        return CheckResult.ran(issues, examined=self._features)

    def _issue(self, name: str, scores: Array | None, edit: Edit | None, context: Context) -> Issue:
        dataset, rows = context.dataset, context.split.train
        classes: tuple[int, ...] = ()
        separation, flagged = None, False
        if scores is not None and (weighed := _weighed(scores[rows], dataset.labels[rows])):
            target, separation = weighed
            scores = scores - separation.threshold
            shares = class_shares(scores, dataset.labels, rows, len(dataset.classes))
            classes = affected_classes(shares, target)
            flagged = (
                separation.excess > _LIMITS.least_excess and separation.gap < _LIMITS.widest_gap
            )
        else:
            scores = np.full(self._count, np.nan)
        feature = _UserFeature(
            name=name,
            predicate=f"score high on {quoted(name)}",
            source="pixels",
            family="given",
            step="rebalance",
            action="Add examples until your feature is equally common in every class.",
            looks="artificial" if flagged else "undetermined",
            separation=separation,
        )
        return Issue(
            kind="shortcut",
            key=("given", name),
            scores=scores,
            evidence=feature,
            classes=classes,
            intervention=edit or Exclusion(mitigate=flagged),
            needs=(name,),
            only_if_used=True,
        )


class _UserFeature(Feature):
    def explain(self, issue: Issue, dataset: Dataset) -> Statement:
        title = f"The model relies on your feature {quoted(self.name)}"
        if issue.classes:
            return replace(super().explain(issue, dataset), title=title)
        details = "Your function shuffles it but does not score it, so no sample is singled out."
        return Statement(
            title=title, details=details, action=self.action, step=self.step, certainty="confirmed"
        )


def _weighed(scores: Array, labels: Array) -> tuple[int, Separation] | None:
    """The class that scores highest, against the lower half. Each class is one more try."""
    means = class_means(scores, labels, labels.max() + 1)
    target = int(np.nanargmax(means))
    own, others = scores[labels == target], scores[np.isin(labels, lower_half(means, target))]
    if min(len(own), len(others)) < 2:
        return None
    return target, weigh(own, others, _LIMITS.risk / len(means), _LIMITS.widest_gap)


def _loaded(name: str, plugin: Any, images: Images) -> tuple[Array | None, Edit | None]:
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
    edit = None
    if shuffle is not None:
        edit = Edit(_whole_batch(name, shuffle), remove and _whole_batch(name, remove), exact=True)
        edit.shuffle(trial, generator)
    return None if score is None else _scores(name, score, images, generator), edit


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


def _whole_batch(name: str, function: Callable[..., Any]) -> Transform:
    def transform(images: Tensor, generator: Generator) -> Tensor:
        edited = call_user(function, images.clone(), generator, f"The cue {name!r}")
        if edited.shape != images.shape:
            raise InputError(
                f"The cue {name!r} turned images of shape {tuple(images.shape)} into "
                f"{tuple(edited.shape)}. It must keep their shape."
            )
        return edited.to(images)

    return transform
