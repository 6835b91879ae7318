"""Copies, or the same patients, on both sides of a split."""

from collections.abc import Iterator, Sequence

import numpy as np

from featrace.arrays import Array
from featrace.cues.cue import Cue
from featrace.data.dataset import TRAIN, Dataset
from featrace.data.images.splits import spoken
from featrace.jobs.audit.findings.duplicates import certainty_of, worth_a_finding
from featrace.jobs.audit.findings.finding import (
    HIGH_COST,
    MEDIUM_COST,
    Finding,
    Severity,
    finding_id,
    spread,
)
from featrace.jobs.audit.findings.words import joined, noun, quoted
from featrace.jobs.audit.leaks import Leak, find_leaks
from featrace.jobs.audit.result import AuditResult
from featrace.represent.metadata import INDIVIDUAL

# A larger model memorises more than the audit's, so a large leak is grave whatever it cost here.
_HIGH_SHARE, _MEDIUM_SHARE = 0.1, 0.02


def leak_findings(result: AuditResult, earlier: Sequence[Finding]) -> Iterator[Finding]:
    leaks = find_leaks(result)
    for leak in leaks:
        if leak.column is not None:
            yield _of_individuals(leak, result)
        elif worth_a_finding(leak.rows, leak.size, result):
            yield _of_copies(leak, result)
    if not len(result.split.score) and not result.dataset.split_by:
        told = {leak.column for leak in leaks}
        for cue in result.cues:
            if cue.family.name == INDIVIDUAL and cue.description.subject not in told:
                yield _before_any_split(cue, result.dataset)


def _of_copies(leak: Leak, result: AuditResult) -> Finding:
    dataset, sets = result.dataset, result.copies.sets
    things, count = noun(dataset), len(leak.rows)
    match, similarity = result.copies.best_matches()
    # The most alike pair is the plainest to see, if it crosses the split.
    direct = dataset.parts[match[leak.rows]] == dataset.parts[leak.seen]
    seen = np.where(direct, match[leak.rows], leak.seen)
    n_exact = np.count_nonzero(dataset.copies[leak.rows] == dataset.copies[seen])
    sources = joined([spoken(part) for part in sorted(set(dataset.parts[seen]))])
    before = np.arange(len(dataset)) < dataset.rows_of(leak.part)[0]
    certainty, severity = certainty_of(leak.rows, result), _severity(leak)
    are, copies = ("is", "a copy") if count == 1 else ("are", "copies")
    if certainty != "confirmed" and result.copies.among_look_alikes:
        are = "may be"
        if severity == "medium" and (leak.overstated or 0) < MEDIUM_COST:
            severity = "low"
    return Finding(
        id=finding_id("leak", leak.part),
        kind="leak",
        severity=severity,
        title=(
            f"{count:,} of {leak.size:,} {leak.part} {things} {are} {copies} of {sources} {things}"
        ),
        evidence=(
            f"Exact copies: {n_exact:,}. Edited or nearly the same: {count - n_exact:,}. The table "
            "duplicates lists them all."
        ),
        cost=_cost(leak),
        certainty=certainty,
        step="split again",
        action="Leave out the files that manifest.csv marks drop, which keeps this split as it is.",
        accuracy_cost=leak.overstated,
        rows=leak.rows,
        scores=similarity[leak.rows],
        pairs=_pairs(leak.rows, seen),
        drop=np.flatnonzero(before & np.isin(sets, sets[leak.rows])),
    )


def _of_individuals(leak: Leak, result: AuditResult) -> Finding:
    dataset, column = result.dataset, str(leak.column)
    part = "held-out" if leak.own_split else leak.part
    action = f"Split the data again, with each {quoted(column)} in one split."
    if leak.own_split:
        action = f"Audit again with --split-by {column}, and split your own data that way too."
    return Finding(
        id=finding_id("leak", leak.part, column),
        kind="leak",
        severity="medium" if leak.own_split and _severity(leak) == "high" else _severity(leak),
        title=f"The same {quoted(column)} is on both sides of the {part} split",
        evidence=(
            f"{len(leak.rows):,} of {leak.size:,} {part} {noun(dataset)} share it with "
            f"{joined([spoken(part) for part in sorted(set(dataset.parts[leak.seen]))])} ones. "
            "A model can recognise it in place of the class."
        ),
        cost=_cost(leak),
        certainty="confirmed" if dataset.split_by else "likely",
        step="split again",
        action=action,
        accuracy_cost=leak.overstated,
        cues=tuple(c for c in result.cues if c.source == "metadata" and c.columns == (column,)),
        rows=leak.rows,
        pairs=_pairs(leak.rows, leak.seen),
    )


def _before_any_split(cue: Cue, dataset: Dataset) -> Finding:
    column, rows = cue.description.subject, dataset.rows_of(TRAIN)
    return Finding(
        id=finding_id("leak", column),
        kind="leak",
        severity="medium",
        title=f"The {quoted(column)} gives the class away, so a random split would leak",
        evidence=f"Many {noun(dataset)} have the same {quoted(column)}, and then the same class.",
        cost="No model was measured. One that recognises it would score well without learning.",
        certainty="likely",
        step="split again",
        action=f"Keep each {quoted(column)} in one split, as --split-by {column} does.",
        cues=(cue,),
        rows=rows[cue.carriers[rows]],
    )


def _severity(leak: Leak) -> Severity:
    share, cost = len(leak.rows) / leak.size, leak.overstated or 0
    if share >= _HIGH_SHARE or cost >= HIGH_COST:
        return "high"
    return "medium" if share >= _MEDIUM_SHARE or cost >= MEDIUM_COST else "low"


def _cost(leak: Leak) -> str:
    if leak.accuracy is None:
        return "No model was measured. Its score on them may show memory, and not skill."
    with_them = f"Accuracy on this split is {leak.accuracy.value:.0%} with them"
    if leak.accuracy_without is None:
        return f"{with_them}, and too few others remain to say what it is without."
    low, high = leak.accuracy_without.interval
    return f"{with_them}, and {leak.accuracy_without.value:.0%} ({low:.0%} to {high:.0%}) without."


def _pairs(rows: Array, seen: Array) -> Array:
    return np.asarray(np.c_[rows, seen][spread(np.arange(len(rows)))])
