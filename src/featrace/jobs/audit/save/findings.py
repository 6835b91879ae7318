"""An audit's findings as they are saved: their words in the summary, their samples in a table."""

import numpy as np
import pandas as pd

from featrace.jobs.audit.findings.finding import Finding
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
    return pd.DataFrame(
        {
            "finding": [finding.id for finding in findings for _ in finding.rows],
            "row": rows,
            "file": result.dataset.ids_of(rows),
            "score": np.concatenate([np.zeros(0), *scores]),
        }
    ).astype({"finding": str, "file": str})
