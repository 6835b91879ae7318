"""From all that an audit measured to a few findings, the gravest first.

A builder is a function of the result and of the findings that earlier builders made. A new kind of
finding is one file here and one line in `BUILDERS`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import get_args

from featrace.jobs.audit.findings.artefacts import artefact_findings
from featrace.jobs.audit.findings.confounded import confounded_findings
from featrace.jobs.audit.findings.content import content_findings, rare_view_findings
from featrace.jobs.audit.findings.duplicates import duplicate_findings
from featrace.jobs.audit.findings.finding import Finding, Kind, Severity
from featrace.jobs.audit.findings.labels import label_findings
from featrace.jobs.audit.findings.leaks import leak_findings
from featrace.jobs.audit.result import AuditResult

Builder = Callable[[AuditResult, Sequence[Finding]], Iterable[Finding]]

# A cause comes before its traces: a cue belongs to the first finding that names it.
BUILDERS: list[Builder] = [
    confounded_findings,
    content_findings,
    rare_view_findings,
    leak_findings,
    duplicate_findings,
    label_findings,
    artefact_findings,
]


def with_findings(result: AuditResult) -> AuditResult:
    found: list[Finding] = []
    for build in BUILDERS:
        found += build(result, tuple(found))
    study = result.study
    if study and study.ranking.recommended and any(finding.voids_accuracy for finding in found):
        # Remedies are ranked by accuracy, which then says nothing.
        study = replace(study, ranking=replace(study.ranking, recommended="none"))
    ranked = tuple(sorted(_with_distinct_ids(found), key=_gravity))
    return replace(result, study=study, findings=ranked)


def _with_distinct_ids(findings: list[Finding]) -> list[Finding]:
    ids = [finding.id for finding in findings]
    namesakes = [ids[:index].count(own) for index, own in enumerate(ids)]
    return [
        replace(finding, id=f"{finding.id}-{earlier + 1}") if earlier else finding
        for finding, earlier in zip(findings, namesakes, strict=True)
    ]


def _gravity(finding: Finding) -> tuple[int, bool, float, int]:
    return (
        get_args(Severity).index(finding.severity),
        not finding.voids_accuracy,
        -(finding.accuracy_cost or 0),
        get_args(Kind).index(finding.kind),
    )
