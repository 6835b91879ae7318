"""Is a class marked by a stamp, a pattern, or the way that its images were processed?"""

from dataclasses import asdict, dataclass, replace

import numpy as np

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.dataset import Dataset
from featrace.data.split import LEAST_PER_CLASS
from featrace.issues.feature import (
    WHOLE_CLASS,
    Feature,
    affected_classes,
    class_shares,
    examined_rows,
)
from featrace.issues.intervention import Edit, Exclusion, Intervention
from featrace.issues.issue import NEVER, Gallery, Issue, Precedence, Scale, Statement, spread
from featrace.issues.words import joined, percent, quoted
from featrace.modalities.images.editing.editors import to_arrays
from featrace.modalities.images.editing.lazy import LazyEdit
from featrace.modalities.images.images import Images
from featrace.modalities.images.scan.artefact import Artefact
from featrace.modalities.images.scan.description import THIRDS, Place
from featrace.modalities.images.scan.flag.table import evidence_table
from featrace.modalities.images.scan.search import scan


@dataclass(frozen=True)
class Limits:
    """Set on artefacts planted in twelve domains. The flag's own weights are in `scan/flag`."""

    confirmed: float = 0.9
    # Unmeasured, it is severe once it gives away this much more of its class than of the others.
    gives_away: float = 0.5
    # A box over this share of the image has no one place.
    wide: float = 0.4


_LIMITS = Limits()
_MARKS = {
    "line": "a line",
    "changing_mark": "a mark that changes from image to image",
    "edge_mark": "a mark at the edges",
    "overlay": "a pattern over the whole image",
    "stripes": "fine stripes",
}
# A processing's name can change with the seed, and what it acts on does not.
_ACTS_ON = dict.fromkeys(
    ("tone", "extremes", "levels", "colour", "cast", "palette"), "light"
) | dict.fromkeys(("border", "shading", "spot"), "frame")


@dataclass(frozen=True, eq=False)
class Artefacts(Check):
    """`shrunk` if the learner is given the shrunken images, and not the files."""

    images: Images
    shrunk: bool
    name = "artefacts"

    def run(self, context: Context) -> CheckResult:
        dataset, split = context.dataset, context.split
        if not len(split.selection):
            return CheckResult.too_few(LEAST_PER_CLASS)
        found, candidates = scan(self.images, dataset.labels, split, context.seed, self.shrunk)
        return CheckResult.ran(
            [_issue(artefact, self.images, context) for artefact in found],
            too_small=context.too_small(split.selection),
            tables={"evidence": evidence_table(candidates, dataset.classes)},
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class InPixels(Feature):
    artefact: Artefact
    side: int

    def particulars(self, dataset: Dataset) -> dict[str, object]:
        places = [
            {name: value for name, value in asdict(place).items() if value is not None}
            for place in self.artefact.description.places
        ]
        return {"places": [{"class": dataset.classes[own.pop("label")], **own} for own in places]}

    def explain(self, issue: Issue, dataset: Dataset) -> Statement:
        artefact, boxes = self.artefact, self.artefact.boxes
        boxes = np.full((len(dataset), 4), np.nan) if boxes is None else boxes
        statement = replace(super().explain(issue, dataset), boxes=boxes)
        if len(places := _fixed_places(artefact)) > 1:
            return self._with_a_place_for_each_class(statement, places, issue, dataset)
        distinct = np.unique(boxes[issue.affected], axis=0)
        if len(distinct) != 1 or np.isnan(distinct).any():
            return statement
        left, top, right, bottom = distinct[0].astype(int)
        place = f"It lies within columns {left} to {right - 1} and rows {top} to {bottom - 1}."
        return replace(statement, details=f"{statement.details} {place}")

    def _with_a_place_for_each_class(
        self, statement: Statement, places: dict[int, Place], issue: Issue, dataset: Dataset
    ) -> Statement:
        rows, what = examined_rows(issue.scores, dataset), _what_mark(self.artefact)
        shares = class_shares(issue.scores, dataset.labels, rows, len(dataset.classes))
        rows, names = rows[issue.affected[rows]], [quoted(name) for name in dataset.classes]
        each = [
            f"{_where(place, self.side) or 'at its place'} in {percent(shares[k])} of {names[k]}"
            for k, place in places.items()
        ]
        return replace(
            statement,
            title=f"The place of {what} gives the class away",
            details=f"Found: {what} {joined(each)}.",
            extent=float(shares.max()),
            galleries=tuple(
                Gallery(names[k], spread(rows[dataset.labels[rows] == k])) for k in places
            ),
        )


def _issue(artefact: Artefact, images: Images, context: Context) -> Issue:
    dataset, about = context.dataset, artefact.description
    n_classes, places = len(dataset.classes), _fixed_places(artefact)
    shares = class_shares(artefact.scores, dataset.labels, context.split.train, n_classes)
    classes = tuple(places) if len(places) > 1 else affected_classes(shares, artefact.target)
    is_mark, where = artefact.family.located or artefact.boxes is not None, ""
    if len(places) == 1:
        where = _where(next(iter(places.values())), images.size)
    words = artefact.name
    if is_mark:
        words = f"{_what_mark(artefact)} {f'in the {about.view}' if about.view else where}".strip()
    whole_class = shares.max() > WHOLE_CLASS and not about.places
    may_be_subject = artefact.family.of_scenes or (
        whole_class and not artefact.family.of_processing
    )
    # A mark that cannot be pointed to is never firm, whatever its probability.
    firm = artefact.probability >= _LIMITS.confirmed and not (is_mark and about.view)
    feature = InPixels(
        name=artefact.name,
        in_words=words,
        predicate=f"carry {words}" if is_mark else f"are {words}",
        source="pixels",
        family=artefact.family.name,
        step="re-encode",
        action=(
            "Export these images again without the mark, or cover that place in every class."
            if is_mark
            else "Put the originals of every class through the same processing, and audit again."
        ),
        looks=artefact.looks,
        doubt=artefact.doubt,
        certainty="confirmed" if firm and not may_be_subject else "likely",
        probability=artefact.probability,
        separation=artefact.evidence,
        visible=artefact.survives,
        may_be_subject=bool(may_be_subject),
        arrays=_arrays(artefact),
        artefact=artefact,
        side=images.size,
    )
    owner = dataset.classes[classes[0]] if len(classes) == 1 else ""
    key = ("processing", owner, _ACTS_ON.get(artefact.family.name, "grain"))
    if is_mark:
        key = ("mark", owner, about.kind if about.kind in ("overlay", "stripes") else where)
    scale = Scale(0, _LIMITS.gives_away if firm else NEVER)
    return Issue(
        kind="shortcut" if artefact.flagged else None,
        key=key,
        scores=artefact.scores,
        evidence=feature,
        classes=classes,
        intervention=_intervention(artefact, images.size),
        scale=Scale(_LIMITS.gives_away, NEVER) if artefact.survives is False else scale,
        precedence=Precedence.MARK if is_mark else Precedence.PROCESSING,
    )


def _intervention(artefact: Artefact, size: int) -> Intervention | None:
    mitigate, editors = bool(artefact.survives), artefact.editors
    if not editors:
        return None if artefact.looks == "natural" else Exclusion(mitigate)
    exact = artefact.boxes is not None or bool(artefact.description.places)
    shuffle, remove = (LazyEdit(editors, size, shuffles) for shuffles in (True, False))
    return Edit(shuffle, remove, exact=exact, mitigate=mitigate)


def _arrays(artefact: Artefact) -> dict[str, Array]:
    picture = {} if artefact.picture is None else {"picture": artefact.picture.transpose(1, 2, 0)}
    return picture | to_arrays(artefact.editors, "editor")


def _what_mark(artefact: Artefact) -> str:
    return _MARKS.get(artefact.description.kind, "a mark")


def _fixed_places(artefact: Artefact) -> dict[int, Place]:
    """By class. There are several if one mark stands at another place in each."""
    return {own.label: own for own in artefact.description.places if own.rows and own.columns}


def _where(place: Place, side: int) -> str:
    """Such as "at the top left", or "" if it has no one place."""
    assert place.rows and place.columns
    (top, bottom), (left, right) = place.rows, place.columns
    if (bottom + 1 - top) * (right + 1 - left) > _LIMITS.wide * side**2:
        return ""
    down, across = (3 * (sum(span) + 1) // (2 * side) for span in (place.rows, place.columns))
    return f"at the {THIRDS[down][across]}"
