"""What lies behind cues in pixels, headers and metadata: which share a cause, and its name."""

from typing import Literal

import numpy as np
from scipy.sparse.csgraph import connected_components

from featrace.cues.cue import Cue
from featrace.data.dataset import Dataset
from featrace.jobs.audit.findings.words import quoted, where
from featrace.stats.association import agreement

Cause = Literal["own", "metadata", "file", "mark", "processing"]

# The first of these among cues with the same carriers is taken to explain the others.
_ORDER: tuple[Cause, ...] = ("own", "mark", "metadata", "file", "processing")
_SAME_CARRIERS = 0.6
_MARKS = {
    "line": "a line",
    "changing_mark": "a mark that changes from image to image",
    "edge_mark": "a mark at the edges",
    "overlay": "a pattern over the whole image",
    "stripes": "fine stripes",
}


def cause_of(cue: Cue) -> Cause:
    if cue.family.name == "given":
        return "own"
    if cue.source == "file":
        return "file"
    if cue.source != "pixels":
        return "metadata"
    return "mark" if cue.family.located or cue.boxes is not None else "processing"


def by_cause(cues: list[Cue]) -> list[list[Cue]]:
    """The cues in groups that one change to the data would mend. The likeliest cause leads."""
    if not cues:
        return []
    links = np.array([[_related(first, second) for second in cues] for first in cues])
    count, group = connected_components(links, directed=False)
    groups = [[cue for cue, own in zip(cues, group, strict=True) if own == g] for g in range(count)]
    return [sorted(own, key=lambda cue: _ORDER.index(cause_of(cue))) for own in groups]


def title_of(cue: Cue, classes: str, dataset: Dataset) -> str:
    """`classes` are the quoted names of those that carry the cue."""
    cause = cause_of(cue)
    if len(classes_with_a_place(cue)) > 1:
        return f"The place of {what_mark(cue)} gives the class away"
    if cause == "mark":
        return f"Images of {classes} carry {in_words(cue, dataset)} that gives their class away"
    if cause == "processing":
        return f"Images of {classes} were taken or processed differently from the rest"
    if cause == "file":
        how = "have another size than" if cue.family.name == "size" else "were saved unlike"
        return f"Files of {classes} {how} those of the other classes"
    if cause == "metadata":
        return f"The class {classes} goes with {cue.name}"
    return f"The model relies on your cue {quoted(cue.name)}"


def in_words(cue: Cue, dataset: Dataset) -> str:
    """Its name without coordinates, which count the pixels of the scan and not of the files."""
    about = cue.description
    if cause_of(cue) != "mark":
        return cue.name
    place = f"in the {about.view}" if about.view else where(cue, dataset)
    return f"{what_mark(cue)} {place}".strip()


def what_mark(cue: Cue) -> str:
    return _MARKS.get(cue.description.kind, "a mark")


def classes_with_a_place(cue: Cue) -> list[int]:
    """Several, if one mark stands at another place in each."""
    places = (place for place in cue.description.places if place.rows and place.columns)
    return list(dict.fromkeys(place.label for place in places))


def _related(first: Cue, second: Cue) -> bool:
    causes = {cause_of(first), cause_of(second)}
    if "own" in causes:
        return first is second
    if causes == {"file"} and first.family.name == second.family.name:
        return True
    if causes == {"metadata"} and first.description.subject == second.description.subject:
        return True
    both = ~np.isnan(first.scores + second.scores)
    return abs(agreement(first.carriers[both], second.carriers[both])) > _SAME_CARRIERS
