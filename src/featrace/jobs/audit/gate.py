"""The gate for CI: which findings fail it, and what became of those of an earlier audit."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from featrace.data.wording import listed
from featrace.errors import InputError
from featrace.jobs.audit.findings.finding import Severity
from featrace.runs.folder import PathLike
from featrace.runs.record import Run, read_summary

Summary = Mapping[str, Any]

_SEVERITIES = get_args(Severity)
_BY_SOURCE = {
    "pixels": ["pixels"],
    "file": ["headers"],
    "metadata": ["metadata", "groups"],
    "content": ["features"],
}
_BY_KIND = {
    "labels": ["features", "a model"],
    "rare-view": ["groups", "a model"],
    "leak": ["pixels", "metadata", "a test set"],
    "duplicates": ["pixels"],
}


@dataclass(frozen=True)
class Gate:
    """`baseline` is the summary of the earlier audit, and `baseline_path` where it was."""

    fail_on: str | None = None
    accept: tuple[str, ...] = ()
    baseline: Summary | None = None
    baseline_path: str | None = None

    @classmethod
    def asked_for(
        cls, fail_on: str | None, accept: Sequence[str], baseline: Run | PathLike | None
    ) -> "Gate":
        """It is read before the audit starts, so the new run may overwrite its baseline."""
        if fail_on is not None and fail_on not in _SEVERITIES:
            raise InputError(f"--fail-on takes high, medium or low, not {fail_on!r}.")
        ids = tuple(filter(None, (part.strip() for own in accept for part in own.split(","))))
        if baseline is None:
            return cls(fail_on, ids)
        if isinstance(baseline, Run):
            summary, path = baseline.summary, str(baseline.path or "the earlier run")
        else:
            summary, path = read_summary(baseline), os.fspath(baseline)
        if summary["kind"] != "audit":
            raise InputError(f"--baseline takes an audit, and {path} is a {summary['kind']} run.")
        if "findings" not in summary:
            raise InputError(
                f"{path} was written before audits had findings, so there is nothing to compare. "
                "Audit the old data again, or leave out --baseline."
            )
        return cls(fail_on, ids, summary, path)

    def judged(self, summary: Summary) -> dict[str, Any]:
        """`summary` with each finding's standing, and with the keys `gate` and `baseline`."""
        findings = [
            finding | {"accepted": finding["id"] in self.accept} | self._history(finding)
            for finding in summary["findings"]
        ]
        notes = list(summary["notes"])
        if unknown := [own for own in self.accept if own not in {f["id"] for f in findings}]:
            notes.insert(0, f"No finding has the accepted id {listed(unknown)}.")
        return {
            **summary,
            "findings": findings,
            "notes": notes,
            "gate": self._outcome(findings),
            "baseline": self._comparison(summary),
        }

    def _history(self, finding: Summary) -> dict[str, str | None]:
        if self.baseline is None:
            return {"status": None, "earlier_severity": None}
        if earlier := _same_in(self.baseline, finding):
            return {"status": "persisting", "earlier_severity": earlier["severity"]}
        return {"status": "new", "earlier_severity": None}

    def _outcome(self, findings: list[Summary]) -> dict[str, object] | None:
        if self.fail_on is None:
            return None
        failing = _SEVERITIES[: _SEVERITIES.index(self.fail_on) + 1]
        failed = [f["id"] for f in findings if f["severity"] in failing and not f["accepted"]]
        return {"fail_on": self.fail_on, "passed": not failed, "failed": failed}

    def _comparison(self, summary: Summary) -> dict[str, object] | None:
        if self.baseline is None:
            return None
        found: dict[str, list[Summary]] = {
            "fixed": [],
            "new": [],
            "persisting": [],
            "unchecked": [],
        }
        for finding in summary["findings"]:
            found[str(self._history(finding)["status"])].append(finding)
        for finding in self.baseline["findings"]:
            if not _same_in(summary, finding):
                sought = _was_sought(finding, self.baseline, summary)
                found["fixed" if sought else "unchecked"].append(finding)
        keys = ("id", "kind", "severity", "title")
        brief = {name: [{k: f[k] for k in keys} for f in own] for name, own in found.items()}
        return {"run": self.baseline_path, **brief}


def _same_in(summary: Summary, finding: Summary) -> Summary | None:
    """Findings are merged by cause, so one can come back under another id with the same cue."""
    same: list[Summary] = [own for own in summary["findings"] if own["id"] == finding["id"]]
    same += [own for own in summary["findings"] if set(own["cues"]) & set(finding["cues"])]
    return same[0] if same else None


def _was_sought(finding: Summary, before: Summary, now: Summary) -> bool:
    """An audit that checked less than the earlier one cannot call its findings fixed."""
    return _means(before) & _needs(finding, before) <= _means(now)


def _means(summary: Summary) -> set[str]:
    """What an audit had to work with."""
    settings = summary["settings"]
    had = {
        "a scan": summary["n_scanned"],
        "pixels": summary["has_images"],
        "headers": summary["from_files"],
        "metadata": settings["metadata"],
        "groups": settings["groups"],
        "features": summary["backbone"] or settings["embeddings"],
        "a model": summary["validation_accuracy"] is not None,
        "a test set": summary["n_test"],
    }
    return {name for name, present in had.items() if present}


def _needs(finding: Summary, summary: Summary) -> set[str]:
    """What it may have taken to make the finding. Its first cue is the cause of the others."""
    needs = set(_BY_KIND.get(finding["kind"], ()))
    for cue in summary["cues"]:
        if [cue["id"]] == finding["cues"][:1]:
            needs |= {"a scan", *_BY_SOURCE[cue["source"]]}
    return needs
