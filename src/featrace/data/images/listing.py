"""A catalogue divided into its splits, each a list of labelled images."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from featrace.data.images.content import Picture
from featrace.data.images.layouts.catalogue import Catalogue, Entry
from featrace.data.images.layouts.split_column import NO_PART
from featrace.data.images.splits import SPLITS, spoken
from featrace.data.imageset import Skipped
from featrace.data.wording import counted, listed
from featrace.errors import InputError

_NAMED_FOR_LABELS = re.compile(r"(?i)label|class|categor|target|species|breed|diagnos")


@dataclass
class Listing:
    """Labelled images, not yet opened. The other fields are those of `Catalogue`."""

    source: object
    files: list[str]
    pictures: list[Picture]
    labels: list[str]
    together: list[str]
    metadata: pd.DataFrame | None = None
    folders: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def divide(catalogue: Catalogue, wanted: Sequence[str]) -> tuple[dict[str, Listing], list[str]]:
    """The `wanted` splits that have labels, and notes. With one split only, that is "train"."""
    notes = list(catalogue.notes)
    catalogue = replace(catalogue, metadata=_without_the_label(catalogue))
    if catalogue.metadata is not None:
        notes.append(f"Kept as metadata: {listed(catalogue.metadata.columns, 8)}.")
    by_split: dict[str, list[Entry]] = defaultdict(list)
    for entry in catalogue.entries:
        by_split[entry.split or "train"].append(entry)
    if aside := by_split.pop(NO_PART, None):
        notes.append(
            f"Left out {counted(len(aside), 'image')} in no split, such as {aside[0].file!r}. To "
            "ignore the splits, use --split-column none."
        )
    if len(by_split) == 1:
        ((split, entries),) = by_split.items()
        if split != "train" and "train" in wanted:
            notes.append(f"There is only a {split} split, so it was read as the whole set.")
        return {"train": _listing(catalogue, entries, True)}, notes

    names = {s: catalogue.split_names.get(s, f"The {spoken(s)} split") for s in by_split}
    if "train" in wanted and "train" not in by_split:
        raise InputError(
            f"{catalogue.source} has {listed(by_split) or 'no split'} but no train/. Give one of "
            "them, or ignore a table's splits with --split-column none."
        )
    parts: dict[str, Listing] = {}
    for split in SPLITS:
        if split not in wanted or split not in by_split:
            continue
        labels = [entry.label for entry in by_split[split] if entry.label]
        if split != "train" and not labels:
            notes.append(f"{names[split]} was left out, as it has no labelled images.")
        elif split != "train" and catalogue.from_table and _are_placeholders(labels):
            notes.append(
                f"{names[split]} was left out: all its labels are {labels[0]!r}, which looks "
                "like a placeholder."
            )
        else:
            parts[split] = _listing(catalogue, by_split[split], split == "train")
    return parts, notes


def _without_the_label(catalogue: Catalogue) -> pd.DataFrame | None:
    """The metadata, less columns such as class_name that only spell the label another way.

    Any other column that goes one for one with the label stays: it may be a confounder.
    """
    if catalogue.metadata is None:
        return None
    labelled = [entry for entry in catalogue.entries if entry.label]
    rows = catalogue.metadata.reindex([entry.file for entry in labelled])
    labels = pd.Series([entry.label for entry in labelled], index=rows.index)
    twins = []
    for name in rows.columns:
        cells = rows[name].dropna()
        own = labels.reindex(cells.index)
        if cells.nunique() == own.nunique() == len(set(zip(cells, own, strict=True))) and (
            _NAMED_FOR_LABELS.search(name) or set(cells) == set(own)
        ):
            twins.append(name)
    rest = catalogue.metadata.drop(columns=twins)
    return None if rest.empty else rest


def _are_placeholders(labels: Sequence[str]) -> bool:
    return len(labels) > 1 and len(set(labels)) == 1


def _listing(catalogue: Catalogue, entries: Sequence[Entry], is_first: bool) -> Listing:
    labelled = [entry for entry in entries if entry.label]
    skipped = [Skipped(entry.file, catalogue.unlabelled) for entry in entries if not entry.label]
    return Listing(
        catalogue.source,
        [entry.file for entry in labelled],
        [entry.picture for entry in labelled],
        [entry.label for entry in labelled],
        [entry.together for entry in labelled],
        catalogue.metadata,
        catalogue.folders,
        skipped + catalogue.skipped if is_first else skipped,
    )
