"""Cells that hold several labels, and the one label that is audited against the rest."""

import re
from collections import Counter
from collections.abc import Iterable

from featrace.data.images.layouts.frames import LIST_SEPARATOR

_LIST = re.compile(r"\[.*\]")
# These also stand within the name of one class, as in "tench, Tinca tinca" and "hot dog".
_DOUBTFUL_SEPARATORS = ";, "


def labels_in_cells(cells: Iterable[str]) -> dict[str, list[str]] | None:
    """The labels in each distinct cell, or None if every cell is one label."""
    values = set(cells) - {""}
    if values and all(map(_LIST.fullmatch, values)):
        return {value: _parts(value[1:-1], ",") for value in values}
    if any(LIST_SEPARATOR in value for value in values):
        parts = {value: _parts(value, LIST_SEPARATOR) for value in values}
        return None if _is_hierarchy(list(parts.values())) else parts
    for separator in _DOUBTFUL_SEPARATORS:
        parts = {value: _parts(value, separator) for value in values}
        compounds = [labels for labels in parts.values() if len(labels) > 1]
        uses = Counter(label for labels in parts.values() for label in labels)
        # Among a thousand classes, "water bottle" may well stand beside "water" and "bottle".
        made_of_others = sum(values.issuperset(labels) for labels in compounds)
        mixed_freely = len(values) > 2 * len(uses) and len(set(map(len, parts.values()))) > 1
        if compounds and (2 * made_of_others > len(compounds) or mixed_freely):
            return parts
    return None


def against_the_rest(label: str, has_it: bool) -> str:
    return label if has_it else f"not {label}"


def _is_hierarchy(paths: list[list[str]]) -> bool:
    """True for "Animal|Cat" and "Animal|Dog": one depth, and each name under one parent only."""
    parents = {(label, tuple(path[:at])) for path in paths for at, label in enumerate(path)}
    names = {label for label, _ in parents}
    return len(paths) > 1 and len(set(map(len, paths))) == 1 and len(parents) == len(names)


def _parts(value: str, separator: str) -> list[str]:
    return [label for part in value.split(separator) if (label := part.strip(" '\""))]
