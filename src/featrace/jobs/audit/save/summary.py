"""The findings of an audit, under the keys of summary.json."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

from featrace.cues.cue import Cue
from featrace.cues.description import Place
from featrace.data.dataset import TRAIN, VALIDATION
from featrace.jobs.audit import leaks
from featrace.jobs.audit.findings.causes import in_words
from featrace.jobs.audit.result import AuditResult
from featrace.jobs.audit.save import content
from featrace.jobs.audit.save.findings import described
from featrace.jobs.audit.save.pictures import Pictures

if TYPE_CHECKING:
    from featrace.jobs.audit.measure.baseline import Baseline
    from featrace.jobs.audit.measure.reliance import Use
    from featrace.jobs.audit.study import Study

Keys = dict[str, object]

_NO_MODEL: Keys = {
    "learner": None,
    "validation_accuracy": None,
    "estimated_clean_accuracy": None,
    "remedies": [],
    "recommended": None,
    "groups": [],
    "failure": None,
}
_NOT_MEASURED: Keys = {
    "reliance": None,
    "reliance_error": None,
    "used": "undetermined",
    "learned_at": None,
    "learned_at_epoch": None,
    "shuffled_by_remedy": False,
}


def summary_of(result: AuditResult, pictures: Pictures) -> Keys:
    study = result.study
    uses = study.baseline.uses if study and study.baseline else {}
    cues = [
        _cue(result, cue, f"cue{index}", pictures) | _use(uses.get(cue))
        for index, cue in enumerate(result.cues)
    ]
    findings = [described(finding, result) for finding in result.findings]
    keys = {"findings": findings, "notes": result.notes, **_data(result), "cues": cues, **_NO_MODEL}
    if study is not None:
        keys |= _study(study)
    if study is not None and study.baseline is not None:
        keys |= _baseline(result, study.baseline) | _training(result, study, pictures)
    return keys


def _data(result: AuditResult) -> Keys:
    dataset, images, backbone = result.dataset, result.dataset.images, result.backbone
    labels = dataset.labels[dataset.rows_of(TRAIN, VALIDATION)]
    sizes = np.bincount(labels, minlength=len(dataset.classes))
    return {
        "layout": result.layout,
        "classes": dataset.classes,
        "n_images": len(labels),
        "class_sizes": dict(zip(dataset.classes, sizes, strict=True)),
        "n_held_out": len(result.study.rows if result.study else result.split.score),
        "n_scanned": len(result.split.searched),
        "n_test": len(result.split.test),
        "has_images": images is not None,
        "resized": images is not None and images.resized,
        "from_files": images is not None and images.headers is not None,
        "backbone": backbone and {"name": backbone.name, "size": backbone.size},
        "skipped": result.skipped,
        "n_suspect_labels": None if result.suspects is None else len(result.suspects.table),
        "leaks": [leaks.described(leak) for leak in leaks.find_leaks(result)],
    }


def _cue(result: AuditResult, cue: Cue, key: str, pictures: Pictures) -> Keys:
    dataset = result.dataset
    rows = dataset.rows_of(TRAIN)
    n_examined = np.count_nonzero(~np.isnan(cue.scores[rows]))
    shares = cue.shares(dataset.labels, rows, len(dataset.classes))
    return {
        "id": cue.identifier(dataset.classes),
        "name": cue.name,
        "in_words": in_words(cue, dataset),
        "family": cue.family.name,
        "source": cue.source,
        "flagged": cue.flagged,
        "probability": cue.probability,
        "looks": cue.looks,
        "doubt": cue.doubt,
        "may_be_signal": cue.may_be_signal(shares),
        "share": dict(zip(dataset.classes, shares, strict=True)) if n_examined else {},
        "can_shuffle": cue.can_shuffle,
        "survives": cue.survives,
        "places": [_place(place, dataset.classes) for place in cue.description.places],
        "also": [description.name for description in cue.also],
        "columns": cue.columns,
        "content": content.described(cue, dataset.classes),
        "evidence": cue.evidence,
        "n_examined": n_examined,
        "carrier_files": pictures.files[f"{key}.carriers"],
        "other_files": pictures.files[f"{key}.others"],
    }


def _place(place: Place, classes: tuple[str, ...]) -> Keys:
    given = {name: value for name, value in asdict(place).items() if value is not None}
    return {"class": classes[given.pop("label")], **given}


def _use(use: "Use | None") -> Keys:
    if use is None:
        return _NOT_MEASURED
    return {
        "reliance": use.reliance and use.reliance.value,
        "reliance_error": use.reliance and use.reliance.error,
        "used": use.used,
        "learned_at": use.learned and use.learned.step,
        "learned_at_epoch": use.learned and use.learned.epoch,
        "can_shuffle": use.can_shuffle,
        "shuffled_by_remedy": use.shuffled_by_remedy,
    }


def _study(study: "Study") -> Keys:
    return {
        "learner": study.learner,
        "device": study.device,
        "failure": study.trials[0].failure,
        "remedies": study.ranking.remedies,
        "recommended": study.ranking.recommended,
        "ranked_by": study.ranking.basis,
        "groups": study.groups,
    }


def _baseline(result: AuditResult, baseline: "Baseline") -> Keys:
    estimates = {name: estimate.value for name, estimate in baseline.clean_estimates.items()}
    estimates["interval_low"], estimates["interval_high"] = baseline.clean_range
    if baseline.unavoidable:
        estimates["chance"] = baseline.chance
    signal, gaze = baseline.signal_learned, baseline.gaze
    return {
        "validation_accuracy": baseline.validation.value,
        "validation_interval": baseline.validation.interval,
        "chance": baseline.chance,
        "estimated_clean_accuracy": baseline.clean_range,
        "clean_estimates": estimates,
        "unwanted_cues": [cue.name for cue in result.cues if cue.unwanted],
        "unavoidable_cues": [cue.name for cue in baseline.unavoidable],
        "signal_learned_at": signal and signal.step,
        "signal_learned_at_epoch": signal and signal.epoch,
        "aspects": gaze.aspects if gaze else [],
        "surround": gaze and gaze.surround,
        "early_step": gaze and gaze.early_step,
    }


def _training(result: AuditResult, study: "Study", pictures: Pictures) -> Keys:
    assert study.baseline is not None
    if study.samples is None:
        return {"cue_left": {}, "own_augmentations": []}
    views = [
        {
            "label": result.dataset.classes[view.label],
            "size": len(view.rows),
            "n_held_out": view.n_held_out,
            "held_out_accuracy": view.held_out_accuracy,
            "files": pictures.files[f"view{index}"],
        }
        for index, view in enumerate(study.baseline.rare_views or ())
    ]
    return {
        "epochs": study.epochs,
        "steps_per_epoch": study.steps_per_epoch,
        "cue_left": study.cue_left,
        "own_augmentations": study.own_augmentations,
        "rare_views": views,
    }
