"""The stages of an audit, in order. The runner owns the split, and decides what each check may see.

Dataset -> groups -> Split -> checks -> effects -> findings
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from featrace.checks.base import Check, CheckResult, Context, Requirement
from featrace.checks.groups.check import with_found_groups
from featrace.data.columns import group_columns
from featrace.data.dataset import TRAIN, Dataset
from featrace.data.duplicates import Duplicates, find_duplicates, with_duplicates
from featrace.data.grouping import NO_GROUPING, grouped_by, named_column
from featrace.data.split import Split, split_dataset
from featrace.issues.feature import Feature, feature_of
from featrace.issues.issue import Issue
from featrace.jobs.audit.checking import (
    SHARED_CHECKS,
    TRAINING,
    Checked,
    run_checks,
    sees_all_labels,
    with_distinct_names,
)
from featrace.jobs.audit.costs import Cost, Costs
from featrace.jobs.audit.findings import Finding, findings_of
from featrace.jobs.audit.notes import about_the_data
from featrace.modalities.inputs import Inputs
from featrace.modalities.settings import Settings
from featrace.stats.device import computing_on

if TYPE_CHECKING:
    from featrace.evaluate.study import Study
    from featrace.jobs.audit.training import Trained


@dataclass(frozen=True, eq=False)
class Audit:
    """All that an audit found, before it is written down. `findings` has the most severe first.

    dataset: that of `inputs`, with its duplicates and groups joined into clusters.
    trained: None for a scan alone. costs: of each stage, which differ from run to run.
    """

    inputs: Inputs
    dataset: Dataset
    duplicates: Duplicates
    split: Split
    checked: list[Checked]
    trained: "Trained | None"
    findings: list[Finding]
    notes: list[str]
    costs: list[Cost] = field(default_factory=list)

    @property
    def issues(self) -> list[Issue]:
        return _issues(self.checked)

    @property
    def study(self) -> "Study | None":
        """None unless a model was trained, and learned."""
        return self.trained.study if self.trained and not self.trained.study.plain.failure else None

    @cached_property
    def features(self) -> dict[Issue, Feature]:
        """The user's own first, and then the flagged ones."""
        found = [(issue, own) for issue in self.issues if (own := feature_of(issue))]
        return dict(sorted(found, key=lambda pair: (not pair[0].only_if_used, not pair[1].flagged)))

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The checks' own. Of two with one name, the earlier stands."""
        return {n: own for one in reversed(self.checked) for n, own in one.result.tables.items()}


def run_audit(
    inputs: Inputs, split_by: str | None, own_checks: Sequence[Check], costs: Costs | None = None
) -> Audit:
    """Whatever can be refused is refused before the embedding and the checks take their time.

    `costs` may hold those of earlier stages, such as the reading.
    """
    with _on_the_device(inputs.modality.settings):
        return _run_stages(inputs, split_by, own_checks, costs or Costs())


def _on_the_device(settings: Settings) -> AbstractContextManager[None]:
    """Apple's MPS has no double precision, which the probe needs."""
    if settings.scan_only:
        return nullcontext()
    from featrace.training.batches import choose_device

    device = choose_device(settings.device)
    return computing_on(device if device.type == "cuda" else None)


def _run_stages(
    inputs: Inputs, split_by: str | None, own_checks: Sequence[Check], costs: Costs
) -> Audit:
    modality, settings = inputs.modality, inputs.modality.settings
    with costs.of("duplicate search"):
        search = partial(modality.near_duplicates, inputs.dataset)
        duplicates = find_duplicates(inputs.dataset, search)
    with costs.of("splitting"):
        dataset, notes = _grouped(with_duplicates(inputs.dataset, duplicates), inputs, split_by)
        split = split_dataset(dataset, settings.purpose, settings.seed, inputs.groups)
    if not settings.scan_only:
        # It imports torch, which a scan alone does without.
        from featrace.jobs.audit import training

        training.check_settings(dataset, split, settings)
    with costs.of("embedding"):
        modality.encode(dataset)
    if split_by != NO_GROUPING:
        with costs.of("group search"):
            features, look_alikes = modality.sketch(), modality.finds_look_alikes
            grouped, more = with_found_groups(dataset, features, look_alikes, settings.seed)
            if grouped is not dataset:
                split = split_dataset(grouped, settings.purpose, settings.seed, inputs.groups)
            dataset, notes = grouped, notes + more
    modality.prepare(dataset, split)
    checks = with_distinct_names([*modality.checks(), *SHARED_CHECKS, *own_checks])
    lacking, embeddings = _lacking(inputs, split), modality.embeddings
    # The rows that will score what is found have no labels here.
    blind = dataset.with_labels_of(split.train)
    context = Context(blind, split, modality, embeddings, duplicates, (), None, settings.seed)
    early = [check for check in checks if not sees_all_labels(check)]
    checked = _timed_checks(early, context, lacking, dataset, costs)

    trained, outcome = None, CheckResult.skipped("--scan-only trains no model.")
    if not settings.scan_only:
        with costs.of(TRAINING):
            trained = training.train(modality, dataset, split, _issues(checked), inputs.groups)
        outcome = trained.outcome
    if outcome.status != "ran":
        lacking["model"] = CheckResult.skipped("It needs a trained model.")
    study = trained.study if trained and outcome.status == "ran" else None
    context = replace(context, dataset=dataset, issues=tuple(_issues(checked)), study=study)
    checked.append(Checked(TRAINING, outcome))
    late = list(filter(sees_all_labels, checks))
    checked += _timed_checks(late, context, lacking, dataset, costs)

    findings = findings_of(checked, dataset, study)
    notes = [
        *inputs.notes,
        *notes,
        *about_the_data(dataset, split, inputs.skipped),
        *modality.notes,
    ]
    notes += [note for one in checked for note in one.result.notes]
    return Audit(
        inputs, dataset, duplicates, split, checked, trained, findings, notes, costs.stages
    )


def _timed_checks(
    checks: list[Check],
    context: Context,
    lacking: dict[Requirement, CheckResult],
    dataset: Dataset,
    costs: Costs,
) -> list[Checked]:
    done: list[Checked] = []
    for check in checks:
        so_far = replace(context, issues=(*context.issues, *_issues(done)))
        with costs.of(check.name):
            done += run_checks([check], so_far, lacking, dataset)
    return done


def _issues(checked: list[Checked]) -> list[Issue]:
    return [issue for one in checked for issue in one.result.issues]


def _grouped(dataset: Dataset, inputs: Inputs, split_by: str | None) -> tuple[Dataset, list[str]]:
    """By the user's column, and then by those that are recognised as patients or the like."""
    if split_by == NO_GROUPING and NO_GROUPING not in dataset.metadata:
        return dataset, []
    named = [] if split_by is None else [named_column(dataset, split_by)]
    recognised = [
        column
        for column in group_columns(dataset)
        # Rare views must be on both sides, or the model's fit to them could not be judged.
        if column not in named and not _are_the_views(dataset, column, inputs)
    ]
    dataset, notes = grouped_by(dataset, named, insist=True)
    dataset, more = grouped_by(dataset, recognised, insist=False)
    return dataset, notes + more


def _are_the_views(dataset: Dataset, column: str, inputs: Inputs) -> bool:
    if inputs.groups is None:
        return False
    rows = dataset.rows_of(TRAIN)
    return bool(np.mean(dataset.metadata[column].astype(str)[rows] == inputs.groups[rows]) > 0.5)


def _lacking(inputs: Inputs, split: Split) -> dict[Requirement, CheckResult]:
    modality, lacking = inputs.modality, dict[Requirement, CheckResult]()
    if not modality.has_samples:
        lacking["samples"] = CheckResult.skipped("Only embeddings were given.")
    if modality.embeddings is None:
        lacking["embeddings"] = modality.without_embeddings
    if modality.without_metadata is not None:
        lacking["metadata"] = modality.without_metadata
    elif inputs.dataset.metadata.columns.empty:
        lacking["metadata"] = CheckResult.skipped("There are no columns of metadata.")
    if not len(split.score) and not len(split.test):
        lacking["second split"] = CheckResult.skipped("There is only one split.")
    return lacking
