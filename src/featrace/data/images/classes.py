"""The order of the classes, and the matching of held-out labels to them by name."""

import unicodedata
from collections.abc import Iterable, Sequence

from featrace.data.file_names import without_zeros
from featrace.data.wording import listed, natural_order, twin_notes
from featrace.errors import InputError, nearest_names

NO_LABEL = "-1"
NO_LABEL_NOTE = "A label of -1 was taken for no label. If it is a class, list it in --classes."


def class_name(label: object) -> str:
    """One name for a label, whether it came as 3 or 3.0, bytes, or with decomposed accents."""
    if isinstance(label, bytes):
        label = label.decode("utf-8", "replace")
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return unicodedata.normalize("NFC", str(label))


def choose_classes(
    source: object, present: Iterable[str], empty: Iterable[str], order: Sequence[object] | None
) -> tuple[tuple[str, ...], list[str]]:
    """The classes in order, and notes. `empty` names classes that may have no images."""
    names = sorted(set(present), key=natural_order)
    if all(name.removeprefix("-").isdecimal() for name in names):
        names.sort(key=int)
    hollow = sorted(set(empty) - set(names), key=natural_order)
    cause = f"there is no readable image in {listed(hollow)}" if hollow else ""
    notes = [f"Some classes were left out: {cause}."] if hollow else []
    if order is not None and names:
        chosen = [class_name(name) for name in order]
        for name in chosen:
            if name not in names:
                why = cause if name in hollow else f"there is no class {name!r}"
                raise InputError(f"{source}: {why}. {nearest_names(name, names)}")
            if chosen.count(name) > 1:
                raise InputError(f"The class {name!r} is listed twice. List each class once.")
        if left_out := [name for name in names if name not in chosen]:
            notes.append(f"Left out {listed(left_out)}, which the list of classes does not name.")
        names = chosen
    if len(names) < 2:
        has = f"only one class, {names[0]!r}" if names else "no readable images"
        raise InputError(
            f"{source} has {has}{'; ' if cause else ''}{cause}. At least two classes are needed: "
            "give the folder that holds one subfolder for each, or labels that differ."
        )
    return tuple(names), notes + twin_notes("classes", names)


def match_classes(labels: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    """The index of each label that is a class, but perhaps for its letter case or padding zeros."""
    exact = {name: index for index, name in enumerate(classes)}
    folded = {_folded(name): index for name, index in exact.items()}
    if len(folded) < len(exact):
        folded = {}
    found = {label: exact.get(label, folded.get(_folded(label))) for label in set(labels)}
    return {label: index for label, index in found.items() if index is not None}


def marks_no_label(labels: Iterable[str], classes: Sequence[object] | None) -> bool:
    """True if -1 means "no label", as it does unless it stands beside one label or is listed."""
    distinct = set(labels) - {""}
    if NO_LABEL not in distinct or NO_LABEL in map(class_name, classes or ()):
        return False
    return len(distinct) > 2 and sum(label.startswith("-") for label in distinct) == 1


def name_numbers(labels: Iterable[str], names: Sequence[object] | None) -> dict[str, str]:
    """The names of the labels 0, 1, 2..., or nothing if `names` does not cover `labels`."""
    by_number = {str(number): class_name(name) for number, name in enumerate(names or ())}
    return by_number if set(labels) - {""} <= by_number.keys() else {}


def _folded(name: str) -> str:
    return without_zeros(name.casefold())
