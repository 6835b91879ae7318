"""The gate for CI: which findings fail it, and what became of those of an earlier audit."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from featrace.data.wording import listed
from featrace.errors import InputError
from featrace.issues.words import percent
from featrace.jobs.audit.records import Brief, Comparison, FindingRecord, Gap, GateRecord, Summary
from featrace.jobs.audit.severity import SEVERITIES, is_worse
from featrace.runs.folder import PathLike
from featrace.runs.record import Run, read_summary

# An acceptance lapses once the finding's share of the samples is this many times what it was.
_GROWTH = 2


@dataclass(frozen=True)
class Gate:
    """`earlier` are the findings of the audit at `baseline`, if there is one."""

    fail_on: str | None = None
    accept: tuple[str, ...] = ()
    allow_incomplete: bool = False
    baseline: str | None = None
    earlier: tuple[FindingRecord, ...] = ()

    @classmethod
    def asked_for(
        cls,
        fail_on: str | None,
        accept: Sequence[str],
        allow_incomplete: bool,
        baseline: Run | PathLike | None,
    ) -> "Gate":
        """It is read before the audit starts, so the new run may overwrite its baseline."""
        if fail_on is not None and fail_on not in SEVERITIES:
            raise InputError(f"--fail-on takes high, medium or low, not {fail_on!r}.")
        ids = tuple(filter(None, (part.strip() for own in accept for part in own.split(","))))
        if baseline is None:
            return cls(fail_on, ids, allow_incomplete)
        if isinstance(baseline, Run):
            summary, path = baseline.summary, str(baseline.path or "the earlier run")
        else:
            summary, path = read_summary(baseline), os.fspath(baseline)
        if summary["kind"] != "audit":
            raise InputError(f"--baseline takes an audit, and {path} is a {summary['kind']} run.")
        try:
            earlier = tuple(FindingRecord(**finding) for finding in summary["findings"])
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} has damaged findings ({error}). Audit again.") from None
        return cls(fail_on, ids, allow_incomplete, path, earlier)

    def judged(self, summary: Summary) -> Summary:
        """`summary` with each finding's standing, the comparison and the gate's outcome."""
        findings = [self._standing(finding) for finding in summary.findings]
        gone = [old for old in self.earlier if not _same_as(old, findings)]
        reasons = {old.id: _why_unchecked(old, summary) for old in gone}
        unchecked = [old for old in gone if reasons[old.id]]
        gaps = [*summary.incomplete, *(Gap(old.id, reasons[old.id]) for old in unchecked)]
        comparison = gate = None
        if self.baseline is not None:
            comparison = Comparison(
                run=self.baseline,
                fixed=_briefs([old for old in gone if not reasons[old.id]]),
                new=_briefs([own for own in findings if own.status == "new"]),
                persisting=_briefs([own for own in findings if own.status == "persisting"]),
                unchecked=_briefs(unchecked),
            )
        if self.fail_on is not None:
            level = self.fail_on
            failed = [f.id for f in findings if not is_worse(level, f.severity) and not f.accepted]
            passed = not failed and (self.allow_incomplete or not gaps)
            gate = GateRecord(level, passed, failed, [g.name for g in gaps], self.allow_incomplete)
        known = {own for finding in findings for own in self._ids_of(finding)}
        notes = list(summary.notes)
        if unknown := [own for own in self.accept if own not in known]:
            notes.insert(0, f"No finding has the accepted id {listed(unknown)}.")
        return replace(
            summary, findings=findings, incomplete=gaps, gate=gate, baseline=comparison, notes=notes
        )

    def _ids_of(self, finding: FindingRecord) -> set[str]:
        """Its own, and the one under which the baseline has it."""
        earlier = _same_as(finding, self.earlier)
        return {finding.id, earlier.id} if earlier else {finding.id}

    def _standing(self, finding: FindingRecord) -> FindingRecord:
        accepted = not self._ids_of(finding).isdisjoint(self.accept)
        if (earlier := _same_as(finding, self.earlier)) is None:
            return replace(
                finding, accepted=accepted, status=None if self.baseline is None else "new"
            )
        lapsed = None
        if accepted and is_worse(finding.severity, earlier.severity):
            lapsed = f"it was {earlier.severity}"
        elif accepted and 0 < _GROWTH * earlier.share <= finding.share:
            lapsed = f"it grew from {percent(earlier.share)} to {percent(finding.share)} of samples"
        return replace(
            finding,
            accepted=accepted and not lapsed,
            lapsed=lapsed,
            status="persisting",
            earlier_severity=earlier.severity,
        )


def _same_as(finding: FindingRecord, others: Sequence[FindingRecord]) -> FindingRecord | None:
    """Issues are merged by cause, so a finding can come back with another one in the lead."""
    causes = set(map(tuple, finding.causes))
    same = [own for own in others if own.id == finding.id]
    same += [own for own in others if not causes.isdisjoint(map(tuple, own.causes))]
    return same[0] if same else None


def _why_unchecked(finding: FindingRecord, summary: Summary) -> str:
    """An audit that did not look where the earlier one did cannot call its finding fixed."""
    checks = {check.name: check for check in summary.checks}
    for name, needs in finding.needs.items():
        if name not in checks or checks[name].status != "ran":
            return f"The baseline's finding needs the check {name}, which did not run."
        if unseen := [need for need in needs if need not in checks[name].examined]:
            return f"The baseline's finding needs {listed(unseen)}, which {name} did not examine."
        if left_out := [
            own
            for own in finding.classes
            if own not in summary.classes or own in checks[name].too_small
        ]:
            return f"The baseline's finding is about {listed(left_out)}, which was not checked."
    return ""


def _briefs(findings: Sequence[FindingRecord]) -> list[Brief]:
    return [Brief(own.id, own.kind, own.severity, own.title) for own in findings]
