"""Every sample that an audit read, with what a later job needs to copy it and to check it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.choices import classes_left, match_decisions
from featrace.data.dataset import TEST, Dataset
from featrace.data.decisions import DROP, KEEP, RELABEL, Decision, Decisions
from featrace.data.metadata import as_text
from featrace.data.wording import counted
from featrace.modalities.sources import Origin
from featrace.modalities.text.read import listed_texts

# The columns of the table `inventory` that hold metadata start with this.
COLUMN = "column:"


@dataclass(frozen=True, eq=False)
class Inventory:
    """`samples` is in the user's order, and has the rows that decisions took out of the audit.

    Its columns are file, given_split, given_label, label, decision and checksum, and the
    metadata that could not be read from the data again.
    """

    origin: Origin
    samples: pd.DataFrame
    decisions: Decisions

    @property
    def audited(self) -> Array:
        """The rows of `samples` that the manifest has."""
        return np.flatnonzero(self.samples["decision"] != DROP)

    def notes(self) -> list[str]:
        counts = self.samples["decision"].value_counts()
        done = {DROP: "dropped", RELABEL: "relabelled", KEEP: "kept"}
        said = [f"{done[own]} {counted(counts[own], 'sample')}" for own in done if own in counts]
        return [f"The decisions {', '.join(said)}."] if said else []


def samples_of(
    dataset: Dataset, decisions: Sequence[Decision], checksums: Array, columns: pd.DataFrame
) -> pd.DataFrame:
    names = dataset.class_names(dataset.labels)
    table = pd.DataFrame({"file": dataset.ids, "given_split": dataset.parts, "label": names})
    choices = match_decisions(decisions, table, dataset.classes)
    table = table.assign(
        given_label=names, label=choices.labels, decision=choices.decision, checksum=checksums
    )
    return table.assign(**{f"{COLUMN}{name}": as_text(own) for name, own in columns.items()})


def relabelled(dataset: Dataset, samples: pd.DataFrame) -> Dataset:
    """With the labels that were decided. A class that has no sample left is gone."""
    if not samples["decision"].isin([DROP, RELABEL]).any():
        return dataset
    labels, stays = samples["label"].to_numpy(), (samples["decision"] != DROP).to_numpy()
    classes = classes_left(dataset.classes, labels[stays], dataset.parts[stays], "The decisions")
    return replace(dataset, classes=classes, labels=pd.Index(classes).get_indexer(labels))


def text_files(dataset: Dataset, folder: Any, test: Any, exclude: Sequence[str]) -> list[Path]:
    """The path of each text. Those of a test set that was given apart are known by number."""
    root = Path(folder).expanduser()
    apart = (
        []
        if test is None
        else [Path(test).expanduser() / f for f in listed_texts(test, exclude)["file"]]
    )
    return [
        apart[int(name.removeprefix("test#"))]
        if part == TEST and name.startswith("test#")
        else root / name
        for name, part in zip(dataset.ids, dataset.parts, strict=True)
    ]
