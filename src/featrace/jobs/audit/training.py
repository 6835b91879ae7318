"""The audit's model: trained as it is, inspected, and trained again with each mitigation."""

from dataclasses import dataclass, field, replace

import numpy as np

from featrace.arrays import Array
from featrace.checks.base import CheckResult
from featrace.data.dataset import Dataset
from featrace.data.split import Split
from featrace.errors import InputError, nearest_names
from featrace.evaluate.evaluator import Evaluator
from featrace.evaluate.grouped_accuracy import grouped_accuracy
from featrace.evaluate.hard_clusters import RareView, candidate_views
from featrace.evaluate.mitigations import ALL, NONE, REFIT, weighing_mitigations
from featrace.evaluate.study import Study, first_study
from featrace.issues.issue import Issue
from featrace.modalities.base import Inspection, Modality, Offer
from featrace.modalities.inputs import mitigation_names
from featrace.modalities.settings import Settings, named
from featrace.training.batches import choose_device

_CROSS_FITTED = (
    "Too few samples or counter-examples could be held out, so the set was cross-fitted: each "
    "sample was scored by a probe that was trained without it and its duplicates."
)
_NOTHING_TO_FIX = (
    "No shortcut was found to mitigate, so no built-in augmentation was tried and what the model "
    "looks at was not mapped. Add --remedies all for both."
)
_NO_LAST_LAYER = "The model does not end in one linear layer, so that layer was not retrained."


@dataclass(frozen=True, eq=False)
class Trained:
    """`outcome` is training's entry in the list of checks."""

    study: Study
    device: str
    outcome: CheckResult
    offer: Offer = field(default_factory=lambda: Offer({}, []))
    inspection: Inspection = field(default_factory=Inspection)
    hard_clusters: list[RareView] = field(default_factory=list)
    grouped_accuracy: tuple[float, float] | None = None


def check_settings(dataset: Dataset, split: Split, settings: Settings) -> None:
    if len(np.unique(dataset.labels[split.score])) < 2:
        raise InputError(
            f"There are too few different {dataset.noun}s to hold some out from two classes. "
            f"Add {dataset.noun}s, or use --scan-only."
        )
    own, built_in = list(named(settings.augmentations)), mitigation_names()
    if taken := set(own) & set(built_in):
        raise InputError(f"Your augmentation {taken.pop()!r} has a built-in one's name. Rename it.")
    for name in settings.remedies or ():
        if name not in (known := [*built_in, *own, ALL]):
            raise InputError(f"There is no mitigation {name!r}. {nearest_names(name, known)}")
    choose_device(settings.device)


def train(
    modality: Modality, dataset: Dataset, split: Split, issues: list[Issue], groups: Array | None
) -> Trained:
    """`groups` are the user's own."""
    settings, learner = modality.settings, modality.learner(dataset, split, issues)
    evaluator = Evaluator(
        dataset,
        split,
        learner.held_out,
        issues,
        learner.editor,
        learner.budget,
        settings.seed,
        groups,
    )
    # Each edited image then costs a pass of the backbone, so only a finding is worth any.
    is_frugal = learner.kind == "probe" and modality.facts().has_images and not _wants_all(settings)
    measured = _behind_findings(issues, evaluator) if is_frugal else issues
    study = first_study(learner, evaluator, split, measured, groups)
    device, plain = str(choose_device(settings.device)), study.plain
    if plain.failure is not None:
        advice = "Try another --learning-rate, more --epochs or another --model."
        return Trained(study, device, CheckResult.failed(f"{plain.failure.capitalize()}. {advice}"))

    weighing = weighing_mitigations(evaluator, learner.trains_on, groups)
    is_idle = is_frugal and not evaluator.unwanted and groups is None
    if learner.kind == "given":
        # A model that came trained is not trained again, so this is the only mitigation for it.
        offer, wanted = Offer(weighing, []), [REFIT]
    else:
        offer = modality.offer(study, weighing)
        wanted = _wanted(replace(offer, shortlist=[]) if is_idle else offer, settings)
    study = study.with_mitigations([offer.mitigations[n] for n in wanted if n in offer.mitigations])
    if any(issue.kind == "confounded" for issue in evaluator.unavoidable):
        # Mitigations are ranked by accuracy, which then says nothing.
        study = replace(
            study, ranking=replace(study.ranking, recommended=NONE, score=None, gain=None)
        )

    views = []
    if (samples := plain.training.samples) is not None and evaluator.groups is None:
        rows, right = evaluator.rows, plain.answers.plain
        views = candidate_views(
            modality.sketch(), dataset.labels, samples, rows, right, settings.seed
        )
    says_so = is_idle and settings.remedies is None and learner.editor is not None
    grouped = grouped_accuracy(study, modality.sketch(), settings.seed)
    notes = [*_notes(study, offer, settings), *[_NOTHING_TO_FIX] * says_so, *grouped.notes]
    outcome = CheckResult.ran(notes=notes)
    inspection = Inspection() if is_idle else modality.inspect(study)
    return Trained(study, device, outcome, offer, inspection, views, grouped.likeliest)


def _wants_all(settings: Settings) -> bool:
    return ALL in (settings.remedies or ())


def _behind_findings(issues: list[Issue], evaluator: Evaluator) -> list[Issue]:
    """Less those that are only listed, and would take edits to measure."""
    traces = [trace for issue in issues if issue.kind for trace in issue.same_cause]
    return [own for own in issues if own.kind or own in traces or not evaluator.edit_of(own)]


def _wanted(offer: Offer, settings: Settings) -> list[str]:
    """The user's own augmentations are trained on top of the list."""
    asked = settings.remedies
    names = offer.shortlist if asked is None else list(offer.mitigations) if ALL in asked else asked
    return list(dict.fromkeys([*names, *offer.own]))


def _notes(study: Study, offer: Offer, settings: Settings) -> list[str]:
    tried, notes = {ALL, *(trial.name for trial in study.trials)}, [*study.plain.training.notes]
    if study.learner.kind == "given":
        return notes + [_NO_LAST_LAYER] * (REFIT in offer.mitigations and REFIT not in tried)
    untried = sorted({*(settings.remedies or ()), *offer.own} - tried)
    notes += [f"{name} was not tried: these data give it nothing to do." for name in untried]
    return notes + [_CROSS_FITTED] * (len(study.evaluator.rows) > len(study.split.score))
