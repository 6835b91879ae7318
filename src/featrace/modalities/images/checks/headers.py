"""Were the files of one class saved unlike the others: in another size, format or camera?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.columns import Column, in_ranges
from featrace.data.dataset import Dataset
from featrace.data.split import LEAST_PER_CLASS
from featrace.issues.feature import Feature, affected_classes, class_shares
from featrace.issues.intervention import Exclusion
from featrace.issues.issue import NEVER, Issue, Precedence, Scale, Statement
from featrace.modalities.images.images import Images
from featrace.modalities.images.shrinking import leaves_a_trace
from featrace.stats.columns import Association, associations


@dataclass(frozen=True)
class Limits:
    """Lower bounds on a class's excess of some values. Set on the guard's datasets."""

    least_excess: float = 0.03
    # Upright subjects come in upright frames, so sizes must differ on much of a class.
    excess_of_sizes: float = 0.3
    # Values that are not this many times as common in the class need so much more excess.
    exclusive_ratio: float = 3
    more_if_shared: float = 0.22
    # Ranges of sizes overlap between ordinary classes, so they must lie this d' apart.
    effect_of_ranges: float = 2.35
    # Values that fewer training images have count as one.
    least_common: int = 3
    # A model cannot read a header, so one is severe only if the pixels show it too.
    gives_away: float = 0.5


_LIMITS = Limits()
_SIZE, _ASPECT, _AREA = "size", "aspect ratio", "area in pixels"
# Header: its family and its name in words. Causes come before what follows from them.
_HEADERS = {
    "format": ("format", "file format"),
    "mode": ("mode", "colour mode"),
    "size": (_SIZE, "image size"),
    "jpeg_quality": ("format", "JPEG quality"),
    "subsampling": ("format", "JPEG chroma subsampling"),
    "camera": ("metadata", "camera"),
    "software": ("metadata", "software"),
    "extension": ("format", "file extension"),
    "orientation": ("metadata", "EXIF orientation"),
    "icc_profile": ("metadata", "colour profile"),
    "dpi": ("metadata", "resolution tag"),
}


@dataclass(frozen=True, eq=False)
class Headers(Check):
    """`shrunk` if the learner is given the shrunken images, and not the embeddings."""

    images: Images
    shrunk: bool
    name = "headers"

    def run(self, context: Context) -> CheckResult:
        if self.images.headers is None:
            return CheckResult.skipped("The images came as an array, which has no headers.")
        split = context.split
        if not len(split.selection):
            return CheckResult.too_few(LEAST_PER_CLASS)
        columns = list(_columns(self.images.headers, split.train))
        held = filter(_holds, associations(columns, context.dataset.labels, split))
        strongest: dict[str, Association] = {}
        for own in sorted(held, key=lambda own: (own.exclusive, own.strength[0]), reverse=True):
            rivals = strongest.setdefault(own.column.role, own)
            if own.column is rivals.column and own.strength > rivals.strength:
                strongest[own.column.role] = own
        distinct: list[Association] = []
        for own in strongest.values():
            if not any(np.array_equal(own.affected, old.affected) for old in distinct):
                distinct.append(own)
        return CheckResult.ran(
            [self._issue(own, context) for own in distinct],
            too_small=context.too_small(split.selection),
        )

    def _issue(self, held: Association, context: Context) -> Issue:
        dataset, column, rows = context.dataset, held.column, context.split.searched
        seen = None if self.shrunk or context.embeddings is None else context.embeddings.matrix
        own = rows[dataset.labels[rows] == held.target]
        visible = leaves_a_trace(own, held.affected, self.images, seen)
        name = f"{column.name} {held.in_words}" if any(held.values) else f"no {column.name}"
        scores = np.where(held.affected, 0.5, -0.5)
        shares = class_shares(scores, dataset.labels, rows, len(dataset.classes))
        feature = _Header(
            name=name,
            predicate=f"have {name}",
            source="file",
            family=column.role,
            step="re-encode",
            action="Export every class from its originals with the same size, format and settings.",
            separation=held.separation,
            visible=visible,
            # Crops of tall and of wide subjects differ in shape, wherever they come from.
            names_a_source=column.name != _ASPECT,
        )
        severe = _LIMITS.gives_away if visible else NEVER
        return Issue(
            kind="shortcut",
            key=("header", column.role),
            scores=scores,
            evidence=feature,
            classes=affected_classes(shares, held.target),
            intervention=Exclusion(mitigate=bool(visible)),
            scale=Scale(_LIMITS.gives_away if visible is False else 0, severe),
            precedence=Precedence.HEADER,
        )


class _Header(Feature):
    def explain(self, issue: Issue, dataset: Dataset) -> Statement:
        # Boxes, though empty, make the report show a part of each example at full size.
        statement = replace(
            super().explain(issue, dataset), boxes=np.full((len(dataset), 4), np.nan)
        )
        if self.visible is not False:
            return statement
        cost = "The model's input shows no trace of it, but the class may have another source."
        return replace(statement, cost=cost)


def _columns(headers: pd.DataFrame, train: Array) -> Iterator[Column]:
    width, height, quality = (
        headers[name].to_numpy(float) for name in ("width", "height", "jpeg_quality")
    )
    text = headers.assign(
        size=[f"{w:.0f} x {h:.0f}" for w, h in zip(width, height, strict=True)],
        jpeg_quality=pd.Series(quality).map("{:.0f}".format).replace("nan", ""),
    )
    for header, (family, words) in _HEADERS.items():
        values = text[header].fillna("").astype(str)
        common = values.map(values.iloc[train].value_counts()) >= _LIMITS.least_common
        if values.iloc[train].nunique() > 1:
            yield Column.of(words, family, values.where(common, "rare ones").to_numpy(object))
    for name, numbers, form in ((_AREA, width * height, ",.0f"), (_ASPECT, width / height, ".2f")):
        if np.ptp(numbers[train]):
            written = np.array([format(number, form) for number in numbers], object)
            yield Column.of(name, _SIZE, in_ranges(numbers, written, train))


def _holds(association: Association) -> bool:
    own, column = association.separation, association.column
    if column.name in (_AREA, _ASPECT):
        return own.effect > _LIMITS.effect_of_ranges
    least = _LIMITS.excess_of_sizes if column.role == _SIZE else _LIMITS.least_excess
    return own.excess > least + _LIMITS.more_if_shared * (own.ratio <= _LIMITS.exclusive_ratio)
