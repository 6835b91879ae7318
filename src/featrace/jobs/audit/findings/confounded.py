"""A class that is wholly from a source of its own, or that a column gives away and may be one."""

from collections.abc import Iterator, Sequence

import numpy as np

from featrace.arrays import Array
from featrace.cues.confounding import OwnSource, own_sources
from featrace.cues.metadata_scan import Tie
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.data.metadata import SUB_FOLDER
from featrace.jobs.audit.findings.causes import in_words
from featrace.jobs.audit.findings.finding import Finding, Gallery, finding_id, spread
from featrace.jobs.audit.findings.words import joined, noun, percent, quoted
from featrace.jobs.audit.result import AuditResult
from featrace.represent.metadata import OTHER

_MOST_TRACES_NAMED = 8


def confounded_findings(result: AuditResult, earlier: Sequence[Finding]) -> Iterator[Finding]:
    dataset = result.dataset
    sources = own_sources(result.cues, dataset.labels, dataset.rows_of(TRAIN))
    # Three classes from three sources are one fault, with one cure.
    if sources:
        yield _from_own_sources(sources, dataset)
    explained = {cue for source in sources for cue in (source.witness, *source.traces)}
    for cue in result.cues:
        if cue.source == "metadata" and not cue.flagged and cue not in explained:
            ties = [tie for tie in result.ties if tie.column.name == cue.description.subject]
            if telling := [tie for tie in ties if _may_be_a_source(tie)]:
                yield _given_away(telling, result)


def _from_own_sources(sources: list[OwnSource], dataset: Dataset) -> Finding:
    classes = sorted({label for source in sources for label in source.classes})
    names = [quoted(dataset.classes[label]) for label in classes]
    cues = [cue for source in sources for cue in (source.witness, *source.traces)]
    title = f"The class {names[0]} comes from another source than the rest"
    if len(classes) > 1:
        title = f"The classes {joined(names)} come from sources of their own"
    rows = dataset.rows_of(TRAIN, VALIDATION)
    return Finding(
        id=finding_id("confounded", *(dataset.classes[label] for label in classes)),
        kind="confounded",
        severity="high",
        title=title,
        evidence=" ".join(_evidence(source, dataset) for source in sources[:_MOST_TRACES_NAMED]),
        cost=(
            "No accuracy on these data can be trusted: a model that knows only the source scores "
            "as well, and may do no better than chance elsewhere."
        ),
        certainty="likely" if sources[0].witness.source == "pixels" else "confirmed",
        step="recollect",
        action="Collect every class from every source, since no augmentation mends this.",
        voids_accuracy=True,
        cues=tuple(cues),
        rows=rows[np.isin(dataset.labels[rows], classes)],
        galleries=_galleries(sources[0].classes, rows, dataset),
    )


def _evidence(source: OwnSource, dataset: Dataset) -> str:
    rows = dataset.rows_of(TRAIN)
    rows = rows[~np.isnan(source.witness.scores[rows])]
    carries, own = source.witness.carriers[rows], np.isin(dataset.labels[rows], source.classes)
    names = joined([quoted(dataset.classes[label]) for label in source.classes])
    text = (
        f"Found: {in_words(source.witness, dataset)}, in {percent(carries[own].mean())} of {names} "
        f"and {percent(carries[~own].mean())} of the other {noun(dataset)}."
    )
    traces = [in_words(cue, dataset) for cue in source.traces]
    traces += [a.name for cue in (source.witness, *source.traces) for a in cue.also if not a.places]
    if traces:
        named = joined(list(dict.fromkeys(traces)), _MOST_TRACES_NAMED)
        text += f" The same divide shows in: {named}."
    return text


def _may_be_a_source(tie: Tie) -> bool:
    """Several values in a class, like its sub-folders, are more often kinds of it than sources."""
    plain = tie.column.family == OTHER and tie.column.name != SUB_FOLDER
    return plain and tie.holds and tie.exclusive and len(tie.values) == 1


def _given_away(ties: list[Tie], result: AuditResult) -> Finding:
    dataset, tie, column = result.dataset, ties[0], ties[0].column.name
    rows, name = dataset.rows_of(TRAIN, VALIDATION), quoted(dataset.classes[tie.target])
    return Finding(
        id=finding_id("confounded", "column", column),
        kind="confounded",
        severity="medium",
        title=f"The column {quoted(column)} alone tells {name} from the other classes",
        evidence=(
            f"It is {quoted(tie.in_words)} for {percent(tie.evidence.share)} of {name} and for "
            f"{percent(tie.evidence.other_share)} of the other {noun(dataset)}. The audit cannot "
            "tell whether it records where they come from, or only restates the class."
        ),
        cost=f"If it records how the {noun(dataset)} were made, no accuracy here can be trusted.",
        certainty="undetermined",
        step="recollect",
        action="Unless it only restates the class, collect every class with each of its values.",
        cues=tuple(c for c in result.cues if c.source == "metadata" and c.columns == (column,)),
        rows=rows[tie.carriers[rows]],
        galleries=_galleries((tie.target,), rows, dataset),
    )


def _galleries(classes: tuple[int, ...], rows: Array, dataset: Dataset) -> tuple[Gallery, ...]:
    own = np.isin(dataset.labels[rows], classes)
    names = joined([quoted(dataset.classes[label]) for label in classes])
    return Gallery(names, spread(rows[own])), Gallery("The other classes", spread(rows[~own]))
