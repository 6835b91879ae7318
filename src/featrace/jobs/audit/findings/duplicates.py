"""Copies under two labels, and copies within a split."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import TRAIN
from featrace.jobs.audit.findings.finding import Certainty, Finding, finding_id, spread
from featrace.jobs.audit.findings.words import joined, noun, percent, quoted
from featrace.jobs.audit.result import AuditResult

# From these shares of the data on, the finding is of medium severity.
_MANY_CONFLICTS, _MANY_REPEATS = 0.01, 0.1
# Below this similarity a pair may be two shots of one thing. Up to this share are let pass.
_PLAINLY_A_COPY, _FEW_LOOK_ALIKES = 0.9, 0.01


def duplicate_findings(result: AuditResult, earlier: Sequence[Finding]) -> Iterator[Finding]:
    labels, sets, links = result.dataset.labels, result.copies.sets, result.copies.links
    torn = links.only(labels[links.first] != labels[links.second])
    if len(torn.first):
        order = np.argsort(-torn.similarity, kind="stable")
        firsts = order[np.sort(np.unique(sets[torn.first[order]], return_index=True)[1])]
        yield _under_two_labels(np.c_[torn.first, torn.second][firsts], result)
    rows = result.copies.rows
    kin = pd.DataFrame({"set": sets, "part": result.dataset.parts, "label": labels}).iloc[rows]
    if worth_a_finding(rows[kin.duplicated()], len(labels), result):
        yield _repeated(rows[kin.duplicated(keep=False)], rows[kin.duplicated()], result)


def certainty_of(rows: Array, result: AuditResult) -> Certainty:
    """In embeddings alone, and among look-alikes, only an exact copy is confirmed."""
    doubtful = result.dataset.images is None or result.copies.among_look_alikes
    least = 1 if doubtful else _PLAINLY_A_COPY
    return "confirmed" if (result.copies.best_matches()[1][rows] >= least).any() else "likely"


def worth_a_finding(rows: Array, among: int, result: AuditResult) -> bool:
    """A handful of doubtful pairs are only listed in the table, so that a mended set passes."""
    return certainty_of(rows, result) == "confirmed" or len(rows) > _FEW_LOOK_ALIKES * among


def _under_two_labels(pairs: Array, result: AuditResult) -> Finding:
    dataset, sets = result.dataset, result.copies.sets
    rows = np.flatnonzero(np.isin(sets, sets[pairs[:, 0]]))
    names = np.sort(dataset.class_names(dataset.labels[pairs]), axis=1)
    counts = pd.Series([f"{quoted(a)} against {quoted(b)}" for a, b in names]).value_counts()
    exact = dataset.copies[pairs[:, 0]] == dataset.copies[pairs[:, 1]]
    things = noun(dataset)
    subject = f"{len(pairs):,} {things} appear" if len(pairs) > 1 else f"1 {things[:-1]} appears"
    return Finding(
        id=finding_id("duplicates", "labels"),
        kind="duplicates",
        severity="medium" if len(rows) >= _MANY_CONFLICTS * len(dataset) else "low",
        title=f"{subject} under two labels",
        evidence=(
            f"Copies disagree: {joined([f'{pair} ({n:,})' for pair, n in counts.items()])}. "
            f"Of these pairs, {exact.sum():,} are exact copies."
        ),
        cost="A model cannot be right on both, and learns the difference by rote.",
        certainty=certainty_of(pairs[:, 0], result),
        step="relabel",
        action="Give each set one label; in duplicates.csv they are marked conflict.",
        rows=rows,
        scores=result.copies.best_matches()[1][rows],
        pairs=pairs,
    )


def _repeated(rows: Array, repeats: Array, result: AuditResult) -> Finding:
    """`repeats` are the `rows` that are not the first of their set, class and split."""
    dataset, things = result.dataset, noun(result.dataset)
    match, similarity = result.copies.best_matches()
    same = pd.DataFrame({"copy": dataset.copies, "part": dataset.parts, "label": dataset.labels})
    exact = repeats[same.duplicated().to_numpy()[repeats]]
    share, shown = len(repeats) / len(dataset), spread(repeats)
    subject = (
        f"{len(repeats):,} {things} repeat" if len(repeats) > 1 else f"1 {things[:-1]} repeats"
    )
    return Finding(
        id=finding_id("duplicates"),
        kind="duplicates",
        severity="medium" if share >= _MANY_REPEATS else "low",
        title=f"{subject} another, exactly or nearly ({percent(share)} of the data)",
        evidence=(
            f"Exact copies: {len(exact):,}. Edited or nearly the same: "
            f"{len(repeats) - len(exact):,}. The audit counts each set once, and keeps it on one "
            "side of its own split."
        ),
        cost="A random split would put copies on both sides, and overstate the accuracy.",
        certainty=certainty_of(repeats, result),
        step="split again",
        action="When you split the data, keep together each cluster of duplicates.csv.",
        rows=rows,
        scores=similarity[rows],
        pairs=np.c_[shown, match[shown]],
        drop=exact[dataset.parts[exact] == TRAIN],
    )
