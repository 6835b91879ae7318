"""What the files' paths say, once a pattern has named their parts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import pandas as pd

from featrace.data.images.layouts.frames import Frame
from featrace.data.images.layouts.pattern import choices_of, fields_of, literal
from featrace.data.images.layouts.split_column import is_about, splits_in_names
from featrace.data.images.splits import split_named
from featrace.data.wording import listed
from featrace.errors import InputError

_EXAMPLES = 200


@dataclass(frozen=True, eq=False)
class Paths:
    """`splits` has every file that fits the pattern, with "" for no split.

    split_names: what the paths call each split. metadata: the other fields, indexed by file.
    is_told: the splits are those that --split-column asks for.
    """

    splits: dict[str, str]
    labels: dict[str, str]
    split_names: dict[str, str]
    metadata: pd.DataFrame | None
    is_told: bool


def read_paths(pattern: str, files: Sequence[str], split_column: str | None) -> Paths:
    table = fields_of(pattern, files)
    labels = dict(table.pop("label").items()) if "label" in table else {}
    frame = Frame("The paths", table.reset_index(drop=True), pd.DataFrame)
    splits, names = [""] * len(table), dict[str, list[str]]()
    if column := splits_in_names(frame, split_column):
        splits = column.splits
        for name, split in dict(zip(table.pop(column.name), splits, strict=True)).items():
            names.setdefault(split, []).append(name)
    return Paths(
        dict(zip(table.index, splits, strict=True)),
        {file: label for file, label in labels.items() if label},
        {split: _one_name(own) for split, own in names.items()},
        None if table.columns.empty else table,
        column is not None and is_about(frame, split_column),
    )


def anchored(pattern: str, files: Sequence[str], source: object) -> str:
    """The user's pattern, begun below any folders that wrap the whole set if it needs that."""
    ends = zip(min(files).split("/")[:-1], max(files).split("/")[:-1], strict=False)
    wrappers = [first for first, _ in takewhile(lambda pair: pair[0] == pair[1], ends)]
    fitting = []
    for depth in range(len(wrappers) + 1):
        start = "".join(f"{literal(name)}/" for name in wrappers[:depth])
        own = "; ".join(start + choice for choice in choices_of(pattern))
        if len(table := fields_of(own, files)):
            fitting.append(own)
            varied = "label" not in table or table["label"].nunique() > 1
            if varied and ("split" not in table or any(map(split_named, set(table["split"])))):
                return own
    if not fitting:
        raise InputError(
            f"--pattern {pattern!r} fits no image in {source}, which holds "
            f"{listed(files[:: max(1, len(files) // 2)], 2)}. A pattern describes the whole path, "
            "so end it with /* if its last part is a folder."
        )
    return fitting[0]


def cut_short(pattern: str, files: Sequence[str]) -> list[str]:
    """A note if {label} could as well take more of a name, as in {label}_* for sea_lion_7.jpg."""
    longest = pattern.replace("{label}", "{label:*}")
    sample = files[:: max(1, len(files) // _EXAMPLES)]
    short, long = (fields_of(own, sample).get("label") for own in (pattern, longest))
    if short is None or short.equals(long) or 2 * long.nunique() > len(long):
        return []
    file = (short != long).idxmax()
    return [
        f"In {file!r}, the label is {short[file]!r}. For {long[file]!r}, write {{label:*}} in "
        "--pattern."
    ]


def _one_name(names: list[str]) -> str:
    """train-* for the shards train-000 and train-001."""
    if len(names) > 1:
        names = sorted({re.sub(r"\d+", "*", name) for name in names})
    return " and ".join(f"{name}/" for name in names)
