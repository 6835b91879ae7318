"""An audit's findings as they are saved: their words in the summary, their samples in a table."""

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import Dataset
from featrace.jobs.audit.findings.finding import Finding
from featrace.jobs.audit.findings.words import file_sizes, relative_box
from featrace.jobs.audit.result import AuditResult


def described(finding: Finding, result: AuditResult) -> dict[str, object]:
    return {
        "id": finding.id,
        "kind": finding.kind,
        "severity": finding.severity,
        "title": finding.title,
        "evidence": finding.evidence,
        "cost": finding.cost,
        "certainty": finding.certainty,
        "step": finding.step,
        "action": finding.action,
        "accuracy_cost": finding.accuracy_cost,
        "voids_accuracy": finding.voids_accuracy,
        "cues": [cue.identifier(result.dataset.classes) for cue in finding.cues],
        "n_samples": len(finding.rows),
    }


def finding_samples(result: AuditResult) -> pd.DataFrame:
    """One row for each sample of each finding. `row` counts the rows of the manifest."""
    findings = result.findings
    rows = np.concatenate([np.zeros(0, int), *(finding.rows for finding in findings)]).astype(int)
    scores = [np.full(len(f.rows), np.nan) if f.scores is None else f.scores for f in findings]
    boxes = np.concatenate([np.zeros((0, 4)), *(_boxes(f, result.dataset) for f in findings)])
    return pd.DataFrame(
        {
            "finding": [finding.id for finding in findings for _ in finding.rows],
            "row": rows,
            "file": result.dataset.ids_of(rows),
            "score": np.concatenate([np.zeros(0), *scores]),
            **dict(zip(("left", "top", "right", "bottom"), boxes.T, strict=True)),
        }
    ).astype({"finding": str, "file": str})


def _boxes(finding: Finding, dataset: Dataset) -> Array:
    """(rows, 4): where each sample has the finding's mark, in its own pixels; NaN for nowhere."""
    boxes = np.full((len(finding.rows), 4), np.nan)
    for cue in reversed(finding.cues):
        if cue.boxes is not None:
            own = cue.boxes[finding.rows]
        elif (box := relative_box(cue, dataset)) is not None:
            own = np.rint(box * np.tile(file_sizes(dataset, finding.rows), 2))
        else:
            continue
        found = cue.carriers[finding.rows] & ~np.isnan(own[:, 0])
        boxes[found] = own[found]
    return boxes
