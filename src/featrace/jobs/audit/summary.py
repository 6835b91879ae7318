"""From all that an audit found to the records of its summary."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from featrace.checks.leaks import Leak
from featrace.data.columns import Column, metadata_columns
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.issues.feature import Feature, class_shares, examined_rows, feature_of
from featrace.issues.intervention import Edit
from featrace.issues.issue import Issue, identifier
from featrace.issues.words import class_list
from featrace.jobs.audit.checking import Checked
from featrace.jobs.audit.findings import Finding, columns_behind
from featrace.jobs.audit.galleries import SHOWN, examples
from featrace.jobs.audit.records import (
    BaselineRecord,
    CheckRecord,
    ClusterRecord,
    FeatureRecord,
    FindingRecord,
    Gap,
    LeakRecord,
    Summary,
)
from featrace.jobs.audit.runner import Audit

if TYPE_CHECKING:
    from featrace.jobs.audit.training import Trained


def summary_of(audit: Audit, name: str) -> Summary:
    dataset, split, inputs = audit.dataset, audit.split, audit.inputs
    labels, facts = dataset.labels[dataset.rows_of(TRAIN, VALIDATION)], inputs.modality.facts()
    sizes = np.bincount(labels, minlength=len(dataset.classes)).tolist()
    ids, columns = _feature_ids(audit), metadata_columns(dataset)
    checks = [_check(one, dataset) for one in audit.checked]
    suspects = audit.tables.get("suspects")
    summary = Summary(
        name=name,
        incomplete=[Gap(c.name, c.reason) for c in checks if c.status == "failed" or c.too_small],
        findings=[_finding(finding, ids, dataset) for finding in audit.findings],
        checks=checks,
        notes=audit.notes,
        costs=audit.costs,
        modality=inputs.modality.name,
        layout=inputs.layout,
        classes=dataset.classes,
        class_sizes=dict(zip(dataset.classes, sizes, strict=True)),
        n_images=len(labels),
        n_held_out=len(audit.trained.study.evaluator.rows if audit.trained else split.score),
        n_scanned=len(split.searched),
        n_test=len(split.test),
        has_images=facts.has_images,
        resized=facts.resized,
        from_files=facts.from_files,
        backbone=facts.backbone,
        skipped=inputs.skipped,
        n_suspect_labels=None if suspects is None else len(suspects),
        leaks=[_leak(own.evidence) for own in audit.issues if isinstance(own.evidence, Leak)],
        baselines=[
            BaselineRecord(*own) for c in audit.checked for own in c.result.baselines.items()
        ],
        cues=[_feature(i, own, ids[i], columns, audit) for i, own in audit.features.items()],
    )
    return summary if audit.trained is None else _with_the_model(summary, audit.trained)


def _check(checked: Checked, dataset: Dataset) -> CheckRecord:
    result, reason = checked.result, checked.result.reason
    if result.too_small:
        reason = f"Too few {dataset.noun}s to check {class_list(result.too_small, dataset)}."
    small = [dataset.classes[label] for label in result.too_small]
    return CheckRecord(
        checked.name, result.status, reason, sorted(map(str, result.examined)), small
    )


def _feature_ids(audit: Audit) -> dict[Issue, str]:
    """Features of one cause are told apart by their order."""
    ids, keys = {}, []
    for issue, feature in audit.features.items():
        keys.append(issue.key)
        ids[issue] = identifier(feature.family, (*issue.key, str(keys.count(issue.key))))
    return ids


def _finding(finding: Finding, ids: dict[Issue, str], dataset: Dataset) -> FindingRecord:
    words, lead = finding.statement, finding.issues[0]
    # Content and columns concern all classes alike, so one of those may go.
    classes = () if len(lead.classes) == len(dataset.classes) else lead.classes
    return FindingRecord(
        id=finding.id,
        kind=finding.kind,
        severity=finding.severity,
        title=words.title,
        evidence=words.details,
        cost=words.cost,
        certainty=words.certainty,
        step=words.step,
        action=words.action,
        accuracy_cost=words.accuracy_cost,
        voids_accuracy=finding.voids_accuracy,
        cues=[ids[issue] for issue in finding.issues if issue in ids],
        n_samples=len(finding.rows),
        share=len(finding.rows) / len(dataset),
        classes=[dataset.classes[label] for label in classes],
        causes=[issue.key for issue in finding.issues if issue.kind and issue in ids],
        needs=finding.needs,
    )


def _leak(leak: Leak) -> LeakRecord:
    with_them, without = (
        own.value if own else None for own in (leak.accuracy, leak.accuracy_without)
    )
    return LeakRecord(leak.part, leak.column, len(leak.rows), leak.size, with_them, without)


def _feature(
    issue: Issue, feature: Feature, own_id: str, columns: list[Column], audit: Audit
) -> FeatureRecord:
    dataset = audit.dataset
    present = feature.presence(issue, dataset.labels)
    rows = examined_rows(present, dataset)
    shares = class_shares(present, dataset.labels, rows, len(dataset.classes)).tolist()
    kin = next((own.issues for own in audit.findings if issue in own.issues), [])
    affected, others = (dataset.ids_of(own).tolist() for own in examples(present, dataset))
    particulars: dict[str, Any] = {"columns": columns_behind(issue, columns, dataset)}
    particulars.update(feature.particulars(dataset))
    record = FeatureRecord(
        id=own_id,
        name=feature.name,
        in_words=feature.words,
        family=feature.family,
        source=feature.source,
        flagged=feature.flagged,
        probability=feature.probability,
        looks=feature.looks,
        doubt=feature.doubt,
        may_be_signal=feature.may_be_subject,
        share=dict(zip(dataset.classes, shares, strict=True)) if len(rows) else {},
        can_shuffle=isinstance(issue.intervention, Edit),
        survives=feature.visible,
        also=[own.name for other in kin if other is not issue and (own := feature_of(other))],
        evidence=feature.separation,
        n_examined=len(rows),
        carrier_files=affected,
        other_files=others,
        **particulars,
    )
    if audit.trained is None or (effect := audit.trained.study.effects.get(issue)) is None:
        return record
    return replace(
        record,
        reliance=effect.loss.value if effect.loss else None,
        reliance_error=effect.loss.error if effect.loss else None,
        reliance_interval=effect.loss.interval if effect.loss else None,
        used=effect.used,
        learned_at=effect.learned.step if effect.learned else None,
        learned_at_epoch=effect.learned.epoch if effect.learned else None,
        can_shuffle=record.can_shuffle and effect.edited,
        shuffled_by_remedy=record.can_shuffle and issue in audit.trained.study.evaluator.edited,
    )


def _with_the_model(summary: Summary, trained: "Trained") -> Summary:
    from featrace.evaluate.effects import race_name, signal_learned

    study, ranking, inspection = trained.study, trained.study.ranking, trained.inspection
    summary = replace(
        summary,
        learner=study.learner.kind,
        device=trained.device,
        failure=study.plain.failure,
        remedies=ranking.mitigations,
        recommended=ranking.recommended,
        recommended_score=ranking.score,
        ranked_by=ranking.basis,
    )
    if study.plain.failure is not None:
        return summary
    evaluator, training, dataset = study.evaluator, study.plain.training, study.evaluator.dataset
    estimates = {name: estimate.value for name, estimate in study.clean_estimates.items()}
    estimates["interval_low"], estimates["interval_high"] = study.clean_range
    signal = signal_learned(training)

    def names(issues: list[Issue]) -> list[str]:
        """A source is known by the feature that shows it."""
        return [race_name(i if feature_of(i) else (*i.same_cause, i)[0]) for i in issues]

    return replace(
        summary,
        epochs=training.epochs,
        steps_per_epoch=training.steps_per_epoch,
        validation_accuracy=study.validation.value,
        validation_interval=study.validation.interval,
        grouped_accuracy=trained.grouped_accuracy,
        chance=evaluator.chance,
        estimated_clean_accuracy=study.clean_range,
        clean_estimates=estimates | ({"chance": evaluator.chance} if study.clean_is_open else {}),
        unwanted_cues=names(evaluator.unwanted),
        unavoidable_cues=names(evaluator.unavoidable),
        signal_learned_at=signal.step if signal else None,
        signal_learned_at_epoch=signal.epoch if signal else None,
        groups=study.groups,
        rare_views=[
            ClusterRecord(
                dataset.classes[view.label],
                len(view.rows),
                view.n_held_out,
                view.held_out_accuracy,
                dataset.ids_of(view.rows[:SHOWN]).tolist(),
            )
            for view in trained.hard_clusters
        ],
        aspects=inspection.aspects,
        surround=inspection.surround,
        early_step=inspection.early_step,
        cue_left=trained.offer.left,
        own_augmentations=trained.offer.own,
    )
