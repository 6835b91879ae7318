"""Shortcuts that are no part of the scene: marks, processing, file headers and metadata."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.cues.cue import Cue
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.jobs.audit.findings.causes import (
    Cause,
    by_cause,
    cause_of,
    classes_with_a_place,
    in_words,
    title_of,
    what_mark,
)
from featrace.jobs.audit.findings.finding import (
    HIGH_COST,
    Certainty,
    Finding,
    Gallery,
    Severity,
    Step,
    finding_id,
    severity_of,
    spread,
)
from featrace.jobs.audit.findings.words import (
    file_sizes,
    joined,
    noun,
    percent,
    points,
    quoted,
    relative_box,
    where,
)
from featrace.jobs.audit.result import AuditResult

# A class carries a cue if its share is at least this part of the largest share.
_COMMON = 1 / 3
# Unmeasured, a cue is grave once it gives away this much more of its class than of the others.
_GIVES_AWAY = 0.5
_CONFIRMED = 0.9
_MENDS: dict[Cause, tuple[Step, str]] = {
    "mark": (
        "re-encode",
        "Export these images again without the mark, or cover that place in every class.",
    ),
    "processing": (
        "re-encode",
        "Put the originals of every class through the same processing, and audit again.",
    ),
    "file": (
        "re-encode",
        "Export every class from its originals with the same size, format and settings.",
    ),
    "metadata": ("recollect", "Collect every class under the same conditions, in like numbers."),
    "own": ("rebalance", "Add examples until your cue is equally common in every class."),
}


@dataclass(frozen=True)
class _Price:
    severity: Severity
    sentence: str
    accuracy: float | None = None
    used: bool = False


def artefact_findings(result: AuditResult, earlier: Sequence[Finding]) -> Iterator[Finding]:
    taken = {cue for finding in earlier for cue in finding.cues}
    cues = [cue for cue in result.cues if cue not in taken and _is_artefact(cue, result)]
    for group in by_cause(cues):
        yield _finding(group, result)


def _is_artefact(cue: Cue, result: AuditResult) -> bool:
    if cause_of(cue) == "own":
        return _price([cue], 0, result).used
    return cue.flagged and cue.source != "content"


def _finding(cues: list[Cue], result: AuditResult) -> Finding:
    lead, dataset = cues[0], result.dataset
    rows = dataset.rows_of(TRAIN, VALIDATION)
    shares = lead.shares(dataset.labels, rows, len(dataset.classes))
    carrying = _carrying_classes(lead, shares)
    elsewhere = rows[~np.isin(dataset.labels[rows], carrying) & ~np.isnan(lead.scores[rows])]
    other_share = float(lead.carriers[elsewhere].mean()) if len(elsewhere) else 0.0
    price = _price(cues, shares.max() - other_share, result)
    step, action = _action(lead, price, result)
    names = [quoted(dataset.classes[label]) for label in carrying]
    carriers = rows[lead.carriers[rows]]
    cause = cause_of(lead)
    subject = {"own": lead.name, "metadata": lead.description.subject}.get(cause, "")
    return Finding(
        id=finding_id("shortcut", cause, subject, dataset.classes[lead.target]),
        kind="shortcut",
        severity=price.severity,
        title=title_of(lead, joined(names), dataset),
        evidence=_evidence(cues, shares, carrying, other_share, dataset),
        cost=price.sentence,
        certainty=_certainty(lead, shares),
        step=step,
        action=action,
        accuracy_cost=price.accuracy,
        cues=tuple(cues),
        rows=carriers,
        scores=lead.scores[carriers],
        galleries=_galleries(lead, carrying, rows, joined(names), dataset),
    )


def _carrying_classes(cue: Cue, shares: Array) -> list[int]:
    """The cue's own class first. At least one class is left to compare them with."""
    if len(placed := classes_with_a_place(cue)) > 1:
        return placed
    order = [int(label) for label in np.argsort(-shares, kind="stable") if label != cue.target]
    others = [label for label in order[:-1] if shares[label] > _COMMON * shares[cue.target]]
    return [cue.target, *others]


def _evidence(
    cues: list[Cue], shares: Array, carrying: list[int], other_share: float, dataset: Dataset
) -> str:
    lead = cues[0]
    if not lead.carriers.any():
        return "Your function shuffles this cue but does not score it, so no carriers are known."
    own = [f"{percent(shares[label])} of {quoted(dataset.classes[label])}" for label in carrying]
    if len(classes_with_a_place(lead)) > 1:
        places = [where(lead, dataset, label) or "at its own place" for label in carrying]
        each = [f"{place} in {share}" for place, share in zip(places, own, strict=True)]
        text = f"Found: {what_mark(lead)} {joined(each)}."
    else:
        text = (
            f"Found: {in_words(lead, dataset)}, in {joined(own)}, against {percent(other_share)} "
            f"of the other {noun(dataset)}.{_extent(lead, dataset)}"
        )
    traces = [in_words(cue, dataset) for cue in cues[1:]]
    traces += [about.name for about in lead.also if not about.places]
    if traces:
        text += f" With it: {joined(list(dict.fromkeys(traces)))}."
    if cause_of(lead) != "metadata" and lead.columns:
        text += f" It goes with the metadata's {joined([quoted(own) for own in lead.columns])}."
    if lead.flagged and lead.may_be_signal(shares):
        text += " The subject itself could look like this, so check the examples."
    return text


def _extent(cue: Cue, dataset: Dataset) -> str:
    """Where a fixed mark lies in the files' own pixels, if they all have one size."""
    box = relative_box(cue, dataset)
    if box is None:
        return ""
    sizes = np.unique(file_sizes(dataset, np.flatnonzero(cue.carriers)), axis=0)
    if len(sizes) != 1:
        return ""
    left, top, right, bottom = np.rint(box * np.tile(sizes[0], 2)).astype(int)
    return (
        f" It lies within columns {left} to {right - 1} and rows {top} to {bottom - 1} of these "
        f"{sizes[0, 0]:.0f} x {sizes[0, 1]:.0f} px images."
    )


def _certainty(cue: Cue, shares: Array) -> Certainty:
    return "confirmed" if _is_firm(cue) and not cue.may_be_signal(shares) else "likely"


def _is_firm(cue: Cue) -> bool:
    """A mark that cannot be pointed to is not, whatever its probability."""
    if cause_of(cue) == "mark" and cue.description.view and cue.boxes is None:
        return False
    return cue.probability is None or cue.probability >= _CONFIRMED


def _price(cues: list[Cue], excess: float, result: AuditResult) -> _Price:
    """By what the model loses. Where that is unknown, by how much of a class is given away."""
    baseline = result.study.baseline if result.study else None
    uses = [baseline.uses[cue] for cue in cues if cue in baseline.uses] if baseline else []
    measured = [(use.reliance, use.used) for use in uses if use.reliance is not None]
    if relied := [reliance for reliance, used in measured if used == "yes"]:
        loss = max(relied, key=lambda reliance: reliance.value)
        low, high = (round(100 * end) for end in loss.interval)
        sentence = (
            f"The model is taking a shortcut: without it, accuracy falls by {points(loss.value)} "
            f"({low} to {high})."
        )
        return _Price(severity_of(loss.value), sentence, loss.value, used=True)
    if measured and all(used == "no" for _, used in measured):
        return _Price("low", "The audit's model does not rely on it, but another model might.", 0)
    if measured and baseline and baseline.validation.interval[0] > baseline.chance:
        most = max(reliance.interval[1] for reliance, _ in measured)
        sentence = f"Whether the model relies on it is undetermined: it costs up to {points(most)}."
        return _Price("medium" if most >= HIGH_COST else "low", sentence)
    if all(cue.survives is False for cue in cues):
        sentence = "The audit saw no trace of it once the images were shrunk."
        if excess < _GIVES_AWAY:
            return _Price("low", f"{sentence} A model at full size may see more.")
        return _Price("medium", f"{sentence} But the class may come from another source.")
    reason = "No model was measured"
    if baseline is not None:
        reason = "The model learned too little to measure its use"
    if baseline is not None and not measured:
        reason = "Its cost cannot be measured, since too few held-out samples lack it"
    sentence = f"{reason}. A model can use it in place of the subject, and fail where it is absent."
    # A model cannot read a header, so one is grave only if the pixels are known to show it too.
    shows = any(cue.source != "file" or cue.survives for cue in cues)
    grave = excess >= _GIVES_AWAY and shows and _is_firm(cues[0])
    return _Price("high" if grave else "medium", sentence)


def _action(cue: Cue, price: _Price, result: AuditResult) -> tuple[Step, str]:
    """Mending the data comes first. A remedy is named only if it takes out this very cue."""
    step, action = _MENDS[cause_of(cue)]
    remedy = result.study.ranking.recommended if result.study else None
    if price.used and remedy and remedy.startswith("cue_shuffle") and cue.can_shuffle:
        action += f" Until then, train with the remedy {remedy}."
    return step, action


def _galleries(
    cue: Cue, carrying: list[int], rows: Array, names: str, dataset: Dataset
) -> tuple[Gallery, ...]:
    rows = rows[~np.isnan(cue.scores[rows])]
    if len(classes_with_a_place(cue)) > 1:
        rows = rows[cue.carriers[rows]]
        return tuple(
            Gallery(quoted(dataset.classes[label]), spread(rows[dataset.labels[rows] == label]))
            for label in carrying
        )
    own, marked = np.isin(dataset.labels[rows], carrying), cue.carriers[rows]
    parts = {
        f"{names} with it": own & marked,
        "Other classes without it": ~own & ~marked,
        f"Exceptions: {names} without it": own & ~marked,
        "Exceptions: other classes with it": ~own & marked,
    }
    return tuple(Gallery(title, spread(rows[mask])) for title, mask in parts.items() if mask.any())
