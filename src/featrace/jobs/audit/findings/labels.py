"""Labels that look wrong."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from featrace.jobs.audit.findings.finding import Finding, Gallery, Severity, finding_id
from featrace.jobs.audit.findings.words import joined, noun, percent, quoted
from featrace.jobs.audit.result import AuditResult

_HIGH_SHARE, _MEDIUM_SHARE = 0.1, 0.02
# The number of errors that the list must be expected to hold.
_WORTH_A_LOOK = 0.5
_GALLERIES = 4


def label_findings(result: AuditResult, earlier: Sequence[Finding]) -> Iterator[Finding]:
    suspects, things = result.suspects, noun(result.dataset)
    if suspects is None or suspects.table.empty:
        return
    table, count = suspects.table, len(suspects.table)
    # A network's suspects come with no probability, and include samples that it found hard.
    measured = "probability" in table
    expected = table["probability"].sum() if measured else count / 2
    if expected < _WORTH_A_LOOK:
        return
    swaps = table.groupby(["label", "suggested"], sort=False)["id"].agg(list)
    swaps = swaps.iloc[np.argsort([-len(rows) for rows in swaps], kind="stable")]
    commonest = [f"{_swap(*names)} ({len(rows):,})" for names, rows in swaps.items()]
    judge = "A model that never saw them" if measured else "Before it memorised them, the network"
    evidence = f"{judge} took these {things} for another class: {joined(commonest)}."
    if suspects.n_excused:
        evidence += f" Left out as rare views of their class: {suspects.n_excused:,} more."
    cost = "Wrong labels are learned by rote, and make a good model's accuracy read too low."
    if measured and count > 1:
        cost = f"About {expected:,.0f} of them should prove wrong. {cost}"
    yield Finding(
        id=finding_id("labels"),
        kind="labels",
        severity=_severity(expected / suspects.n_judged) if measured else "low",
        title=(
            f"{count:,} {'label' if count == 1 else 'labels'} may be wrong "
            f"({percent(count / suspects.n_judged)} of those checked)"
        ),
        evidence=evidence,
        cost=cost,
        certainty="likely",
        step="relabel",
        action="Look through suspects.csv from the top, until the labels stop being wrong.",
        rows=suspects.rows,
        scores=table["suspicion"].to_numpy(),
        galleries=_galleries(swaps),
    )


def _severity(share: float) -> Severity:
    if share >= _HIGH_SHARE:
        return "high"
    return "medium" if share >= _MEDIUM_SHARE else "low"


def _swap(label: str, suggested: str) -> str:
    return f"{quoted(label)} as {quoted(suggested)}"


def _galleries(swaps: pd.Series) -> tuple[Gallery, ...]:
    return tuple(
        Gallery(f"Labelled {quoted(label)}, but like {quoted(suggested)}", np.array(rows))
        for (label, suggested), rows in swaps.iloc[:_GALLERIES].items()
    )
