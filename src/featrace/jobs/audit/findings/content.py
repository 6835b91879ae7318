"""Shortcuts that are part of the scene, and groups that a model only memorises."""

from collections.abc import Iterator, Sequence

import numpy as np

from featrace.arrays import Array
from featrace.cues.content.content import Content
from featrace.cues.content.groups import balanced_away, go_together, traces_of
from featrace.cues.cue import Cue
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.jobs.audit.findings.finding import (
    HIGH_COST,
    Finding,
    Gallery,
    Severity,
    Step,
    finding_id,
    severity_of,
    spread,
)
from featrace.jobs.audit.findings.words import joined, noun, percent, points, quoted
from featrace.jobs.audit.result import AuditResult

_CONFIRMED = 0.9
# A class needs so many exceptions before rebalancing has enough to learn from, and is advised to
# have the larger of this share and that number.
_ENOUGH_EXCEPTIONS = 12
_ADVISED_SHARE, _ADVISED = 0.05, 30
_CLASSES_SHOWN = 2
_CURES = {
    "rebalance": "Train with the audit's weights, which draw the exceptions more often",
    "refit": "Use the refitted last layer that the audit saved",
    "background_swap": "Train with the remedy background_swap",
}


def content_findings(result: AuditResult, earlier: Sequence[Finding]) -> Iterator[Finding]:
    taken, labels = {cue for finding in earlier for cue in finding.cues}, result.dataset.labels
    for cue in balanced_away(result.cues):
        traces = [other for other in traces_of(cue, result.cues, labels) if other not in taken]
        named_by_others = not traces and any(
            other.flagged and not other.content and go_together(cue, other, labels)
            for other in result.cues
        )
        if cue not in taken and not named_by_others:
            taken.update(traces)
            yield _shortcut(cue, traces, result)


def rare_view_findings(result: AuditResult, earlier: Sequence[Finding]) -> Iterator[Finding]:
    """Only the user's groups: a cue's exceptions are part of that cue's finding."""
    study, dataset = result.study, result.dataset
    if study is None or study.named_groups is None:
        return
    for group in study.groups:
        if group.verdict != "memorised" or group.held_out_accuracy is None:
            continue
        own = study.named_groups[study.rows] == group.name
        loss = float(study.trials[0].answers.plain[~own].mean()) - group.held_out_accuracy
        rows = dataset.rows_of(TRAIN, VALIDATION)
        members = study.named_groups[rows] == group.name
        step, action = _for_a_rare_view(group.held_out_accuracy, group.held_out_with_remedy, result)
        yield Finding(
            id=finding_id("rare-view", group.name),
            kind="rare-view",
            severity=severity_of(loss),
            title=f"The model memorises the group {quoted(group.name)}, and does not learn it",
            evidence=(
                f"It is right on {percent(group.train_accuracy or 0)} of the group's training "
                f"{noun(dataset)}, and on {percent(group.held_out_accuracy)} of "
                f"{group.n_held_out:,} that it has not seen."
            ),
            cost=f"On this group it is {points(loss)} less accurate than on the rest.",
            certainty="confirmed",
            step=step,
            action=action,
            accuracy_cost=loss,
            rows=rows[members],
            galleries=(
                Gallery(quoted(group.name), spread(rows[members])),
                Gallery("The rest", spread(rows[~members])),
            ),
        )


def _for_a_rare_view(before: float, after: float | None, result: AuditResult) -> tuple[Step, str]:
    remedy = result.study.ranking.recommended if result.study else None
    if after is not None and after - before >= HIGH_COST:
        return "augment", f"Train with the remedy {remedy}, which raises it to {percent(after)}."
    return "recollect", f"Collect more {noun(result.dataset)} of this group."


def _shortcut(cue: Cue, traces: list[Cue], result: AuditResult) -> Finding:
    dataset, content = result.dataset, cue.content
    assert content is not None and cue.exceptions is not None
    rows = np.flatnonzero(content.odd(dataset.labels))
    severity, cost, loss = _price(cue, result)
    step, action = _action(content, result)
    sure = content.signs is not None and (cue.probability or 0) >= _CONFIRMED
    return Finding(
        id=finding_id("shortcut", "content", *(dataset.classes[k] for k in content.classes)),
        kind="shortcut",
        severity=severity,
        title=_title(cue, content, dataset),
        evidence=_evidence(cue, content, traces, dataset),
        cost=cost,
        certainty="confirmed" if sure else "likely",
        step=step,
        action=action,
        accuracy_cost=loss,
        cues=(cue, *traces),
        rows=rows,
        scores=cue.exceptions[rows],
        galleries=_galleries(content, cue.exceptions, dataset),
    )


def _title(cue: Cue, content: Content, dataset: Dataset) -> str:
    names = cue.description.subject.rpartition(": ")[2]
    if content.in_background:
        return "The background gives the class away" + (f": {names}" if content.naming else "")
    if content.naming:
        return f"Something beside the subject gives the class away: {names}"
    classes = joined([quoted(dataset.classes[label]) for label in content.classes])
    return f"Something beside the subject may tell {classes} apart"


def _evidence(cue: Cue, content: Content, traces: list[Cue], dataset: Dataset) -> str:
    said = []
    if content.naming:
        words = content.naming.words.items()
        pairs = [f"{quoted(dataset.classes[label])} with {word}" for label, word in words]
        said.append(f"Mostly, the data show {joined(pairs, 6)}.")
    if content.signs:
        said.append(
            f"A model learns this first. About {percent(content.signs.share)} of the "
            f"{noun(dataset)} go against it. They look like another class to a model that has only "
            "begun to learn, yet their own class can be learned, so their labels are not at fault."
        )
    if content.background and content.in_background:
        right = percent(content.background.accuracy)
        said.append(
            f"From the background alone, the class is guessed {right} "
            f"of the time, against {percent(content.background.chance)} by chance."
        )
    if columns := [quoted(column) for column in cue.columns]:
        said.append(f"It goes with the column {joined(columns)}.")
    if others := [trace.name for trace in traces if trace.source != "metadata"]:
        said.append(f"With it: {joined(others)}.")
    return " ".join(said)


def _price(cue: Cue, result: AuditResult) -> tuple[Severity, str, float | None]:
    baseline = result.study.baseline if result.study else None
    use = baseline.uses.get(cue) if baseline else None
    if use is None or use.reliance is None:
        return "medium", "No model was measured. One that leans on this fails without it.", None
    low, high = use.reliance.interval
    if use.used == "yes":
        sentence = (
            "The model is taking a shortcut: once it no longer goes with the class, accuracy falls "
            f"by {points(use.reliance.value)} ({round(100 * low)} to {round(100 * high)})."
        )
        return severity_of(use.reliance.value), sentence, use.reliance.value
    if use.used == "no":
        return "low", "The audit's model does not rely on it, but another model might.", 0
    sentence = f"Whether the model relies on it is undetermined: it costs up to {points(high)}."
    return "medium" if high >= HIGH_COST else "low", sentence, None


def _action(content: Content, result: AuditResult) -> tuple[Step, str]:
    ranking = result.study.ranking if result.study else None
    cure, wanted = "", _to_collect(content, result.dataset)
    if ranking and ranking.recommended in _CURES:
        scores = {remedy.name: remedy.score or 0 for remedy in ranking.remedies}
        gain = points(scores[ranking.recommended] - scores["none"])
        cure = f"{_CURES[ranking.recommended]}: it wins back {gain}."
        if not wanted:
            return "augment" if ranking.recommended == "background_swap" else "rebalance", cure
    advice = wanted or f"more {noun(result.dataset)} like the exceptions"
    return "recollect", f"Collect {advice}." + (
        cure and f" Until then: {cure[0].lower()}{cure[1:]}"
    )


def _to_collect(content: Content, dataset: Dataset) -> str:
    """What the classes with too few exceptions need, or "" if none has too few."""
    rows = dataset.rows_of(TRAIN)
    sizes = np.bincount(dataset.labels[rows], minlength=len(dataset.classes))
    # A background probe's mistakes are mostly backgrounds that say nothing, not other ones.
    counted = content.odd(dataset.labels)[rows] & (content.signs is not None)
    have = np.bincount(dataset.labels[rows], counted, len(sizes))
    short = [label for label in content.classes.tolist() if have[label] < _ENOUGH_EXCEPTIONS]
    if not short:
        return ""
    lacking = np.maximum(_ADVISED, _ADVISED_SHARE * sizes[short]) - have[short]
    count, things = int(10 * np.ceil(lacking.mean() / 10)), noun(dataset)
    classes = joined([quoted(dataset.classes[label]) for label in short])
    if len(short) > 1:
        classes = "each class" if len(short) == len(dataset.classes) else f"each of {classes}"
    how = "against other backgrounds" if content.in_background else "like the exceptions"
    return f"about {count} more {things} of {classes}, {how}"


def _galleries(content: Content, exceptions: Array, dataset: Dataset) -> tuple[Gallery, ...]:
    labels, odd = dataset.labels, content.odd(dataset.labels)
    counts = np.bincount(labels, odd)[content.classes]
    words, galleries = content.naming.words if content.naming else {}, []
    for label in content.classes[np.argsort(-counts, kind="stable")[:_CLASSES_SHOWN]].tolist():
        name, against = quoted(dataset.classes[label]), np.flatnonzero(odd & (labels == label))
        typical = np.flatnonzero((content.sides == label) & (labels == label))
        usual = f"{name}, with {words[label]}" if label in words else f"{name}, as it mostly is"
        galleries.append(Gallery(usual, spread(typical)))
        if len(against):
            strongest = against[np.argsort(-exceptions[against], kind="stable")]
            galleries.append(Gallery(f"Exceptions: {name}", strongest))
    return tuple(galleries)
