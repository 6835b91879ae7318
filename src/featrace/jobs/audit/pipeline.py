"""The stages of an audit, in order. None calls back into an earlier one.

    Dataset -> Copies -> Split -> Representations -> Cues -> measurements -> remedies -> AuditResult

The modules that import torch are imported late, since a scan alone does without it.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from featrace.cues.cue import Cue
from featrace.cues.scan import scan
from featrace.data.dataset import Dataset, Images
from featrace.data.split import Split, split_dataset
from featrace.errors import InputError
from featrace.jobs.audit import notes
from featrace.jobs.audit.columns import with_column_cues
from featrace.jobs.audit.content import check_namer, content_of
from featrace.jobs.audit.features import (
    LARGEST_SMALL_IMAGE,
    Features,
    choose_backbone,
    frozen_features,
)
from featrace.jobs.audit.inputs import Inputs, Sources, read_inputs
from featrace.jobs.audit.result import AuditResult
from featrace.jobs.audit.settings import NO_BACKBONE, Settings, named, source_text
from featrace.jobs.audit.suspects import find_suspects
from featrace.represent.catalogue import tested_representations
from featrace.represent.copies.search import find_copies, with_copies

if TYPE_CHECKING:
    from featrace.jobs.audit.learners.learner import Learner
    from featrace.jobs.audit.study import Brief, Study
    from featrace.training.augmentations import Transform


def run_pipeline(
    sources: Sources, settings: Settings, scheduler: Any, work: Path | None
) -> AuditResult:
    """Whatever can be refused is refused before the embedding and the scan take their time."""
    inputs = read_inputs(sources, _size_to_hold(settings), work)
    copies = find_copies(inputs.dataset, inputs.embeddings.matrix if inputs.embeddings else None)
    dataset = with_copies(inputs.dataset, copies)
    inputs = replace(inputs, dataset=dataset)
    split = split_dataset(dataset, settings.purpose, settings.seed, inputs.groups)
    backbone, backbone_notes = choose_backbone(inputs, settings)
    check_namer(settings)
    plugins = named(settings.cues), named(settings.augmentations)
    own_cues = _own_cues(plugins[0], dataset, split)
    device, own_augmentations = settings.device, {}
    if not settings.scan_only:
        device = _checked_for_training(dataset, split, settings, list(plugins[1]))
        own_augmentations = _own_augmentations(plugins[1], dataset)
    code = [source_text(plugin) for kind in plugins for plugin in kind.values()]

    with frozen_features(
        inputs, backbone, settings.device if scheduler else device, scheduler
    ) as features:
        network = _network(inputs, split, features, settings, work, code)
        seen = features.representation if features and not settings.asks_for_a_network else None
        found = scan(dataset, split, tested_representations(dataset), seen, settings.seed)
        content, content_notes = content_of(
            dataset, split, features, [*own_cues, *found.cues], settings
        )
        cues, ties = with_column_cues([*content.cues, *found.cues], dataset, split)
        cues, study = [*own_cues, *cues], None
        if not settings.scan_only:
            from featrace.jobs.audit.study import Brief

            brief = Brief(dataset, split, inputs.groups, cues, content, own_augmentations)
            study = _study(network, features, brief, settings, device)

    matrix = features.representation.matrix if features else None
    suspects, study = find_suspects(dataset, copies.sets, matrix, cues, study)
    remarks = [
        *inputs.notes,
        *notes.about_the_data(dataset, copies, split, inputs.skipped),
        *backbone_notes,
        *content_notes,
    ]
    if study is not None:
        remarks += study.notes
        cues += [study.open_cue] if study.open_cue else []
    return AuditResult(
        dataset=dataset,
        copies=copies,
        split=split,
        cues=cues,
        evidence=found.evidence,
        ties=tuple(ties),
        backbone=backbone,
        masks=features.representation.masks if features else None,
        study=study,
        suspects=suspects,
        layout=inputs.layout,
        skipped=inputs.skipped,
        notes=tuple(remarks),
    )


def _size_to_hold(settings: Settings) -> int | None:
    """A backbone reads the files again at its own size, so for it only small copies are held."""
    if settings.scan_only or (settings.backbone == NO_BACKBONE and settings.model is None):
        return settings.size
    if not settings.asks_for_a_network:
        return settings.size and min(settings.size, LARGEST_SMALL_IMAGE)
    if settings.size is None and settings.model is not None:
        from featrace.training.user_models import input_size

        return input_size(settings.model)
    return settings.size


def _images_for(what: str, dataset: Dataset) -> Images:
    if dataset.images is None:
        raise InputError(f"{what} needs images, and only embeddings were given. Leave it out.")
    return dataset.images


def _own_cues(plugins: dict[str, Any], dataset: Dataset, split: Split) -> list[Cue]:
    if not plugins:
        return []
    from featrace.cues.given import given_cue

    images = _images_for("--cue", dataset)
    return [given_cue(name, plugin, dataset, images, split) for name, plugin in plugins.items()]


def _own_augmentations(plugins: dict[str, Any], dataset: Dataset) -> dict[str, "Transform"]:
    from featrace.training.user_transforms import per_sample

    return {
        name: per_sample(name, plugin, _images_for("--augmentation", dataset).size)
        for name, plugin in plugins.items()
    }


def _checked_for_training(
    dataset: Dataset, split: Split, settings: Settings, own: list[str]
) -> str:
    """The device to use."""
    from featrace.jobs.audit.remedies.offer import check_names
    from featrace.training.batches import choose_device

    if len(np.unique(dataset.labels[split.score])) < 2:
        raise InputError(
            "There are too few different images to hold some out from two classes. "
            "Add images, or use --scan-only."
        )
    check_names(settings.remedies or (), own)
    return str(choose_device(settings.device))


def _network(
    inputs: Inputs,
    split: Split,
    features: Features | None,
    settings: Settings,
    work: Path | None,
    code: list[str],
) -> "Learner | None":
    """The learner, if it is a network. It is made before the scan, since it may be refused."""
    if settings.scan_only or (features is not None and not settings.asks_for_a_network):
        return None
    from featrace.jobs.audit.learners.network import NetworkLearner

    images = _images_for("A network, which --model, --epochs and the like ask for,", inputs.dataset)
    masks = features.representation.masks if features else None
    return NetworkLearner(inputs.dataset, images, split, masks, settings, work, code)


def _study(
    learner: "Learner | None",
    features: Features | None,
    brief: "Brief",
    settings: Settings,
    device: str,
) -> "Study":
    from featrace.jobs.audit.learners.probe import ProbeLearner
    from featrace.jobs.audit.study import study

    if learner is None:
        assert features is not None
        learner = ProbeLearner(
            brief.dataset, brief.split, brief.cues, features, device, settings.seed
        )
    return study(learner, brief, settings)
