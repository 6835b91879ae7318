"""Texts or features in a table, written as one table with a column of splits."""

from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import TEST
from featrace.data.fixed_layout import Description
from featrace.data.images.classes import class_name
from featrace.data.images.label_table import LabelledRows, labelled_rows
from featrace.data.records import Source, open_table, read_records
from featrace.data.tables import find_column
from featrace.data.tables.table import loose
from featrace.data.wording import listed
from featrace.jobs.fix.audited import Audited
from featrace.jobs.fix.cells import Cells, cells_of, write_cells
from featrace.jobs.fix.plan import Plan, left_out
from featrace.jobs.fix.written import Written
from featrace.modalities.sources import checksum_of

_UNUSED = "It has no class or no split, or its class was not audited"


def write_rows(audited: Audited, plan: Plan, folder: Path, out: Path) -> Written:
    table, reading, samples = open_table(audited.data), audited.reading, plan.samples
    ids = find_column(table.typed, reading.file_column, table.name) if reading.file_column else None
    labelled = _labelled_rows(audited, table, ids)
    cells, n_given = _with_the_test(cells_of(audited.data, table), audited), len(table.typed)
    places = _places(samples, labelled, n_given if audited.test is not None else None)
    kept = plan.kept[np.argsort(places[plan.kept])]
    frame, notes = cells.frame.iloc[places[kept]].reset_index(drop=True), []

    labels = list(labelled.label_columns)
    if reading.one_label is None:
        rows = _rows_of_the_labels(samples, places, n_given)[kept]
        frame = frame.assign(**{name: cells.frame[name].iloc[rows].array for name in labels})
    else:
        frame = frame.drop(columns=labels[1:]).assign(
            **{labels[0]: samples["label"].iloc[kept].array}
        )
        notes.append(f"The column {labels[0]!r} now holds the two classes that were audited.")
        labels = labels[:1]
    old = [name for name in labelled.columns if name not in (*labelled.label_columns, ids)]
    split = _free_name("split", frame.columns.difference(old))
    if old not in ([], [split]):
        notes.append(f"The column {split!r} takes the place of {listed(old)}.")
    frame = frame.drop(columns=[name for name in old if name != split])
    frame[split] = samples["split"].iloc[kept].to_numpy(object)

    name, files = f"data.{cells.kind}", pd.Series([f"#{row}" for row in range(len(kept))], kept)
    if ids is not None:
        own = frame[ids].astype(object).where(frame[ids].notna(), "").map(class_name)
        # A test table may count its rows afresh, or have no ids.
        if own.is_unique and (own != "").all():
            files = own.set_axis(kept)
        else:
            ids = None
    write_cells(replace(cells, frame=frame), folder / name)
    description = Description(
        modality=audited.run["modality"],
        table=name,
        table_checksum=None if ids else checksum_of(folder / name),
        text_column=audited.origin.text_columns,
        label_column=",".join(labels),
        file_column=ids,
        split_column=split,
    )
    unused = np.setdiff1d(np.arange(len(cells.frame)), places)
    names = [f"#{row}" if row < n_given else f"test#{row - n_given}" for row in unused]
    others = left_out(names, np.where(unused < n_given, "", TEST).tolist(), _UNUSED)
    return Written(description, files, changes=[others], notes=notes)


def _labelled_rows(audited: Audited, table: Source, ids: str | None) -> LabelledRows:
    """As the audit found them. They say which columns gave the labels and the splits."""
    origin, reading = audited.origin, audited.reading
    fields = [find_column(table.typed, name, table.name) for name in origin.text_columns]
    others = read_records(table, None, reading, origin.classes, fields).columns
    taken = [name for name in table.typed if name not in others]
    return labelled_rows(table.frame(taken), reading, origin.classes, ids)


def _with_the_test(cells: Cells, audited: Audited) -> Cells:
    """Its rows come last, under the names that the columns have in training."""
    if audited.test is None:
        return cells
    test = cells_of(audited.test, open_table(audited.test))
    if test.kind != cells.kind:
        cells, test = cells.as_text(), test.as_text()
    names = {loose(name): name for name in cells.frame if name not in test.frame}
    unmatched = [name for name in test.frame if name not in cells.frame]
    rows = test.frame.rename(columns={own: names.get(loose(own), own) for own in unmatched})
    frame = pd.concat([cells.frame, rows.filter(cells.frame.columns)], ignore_index=True)
    return replace(cells, frame=frame.fillna("") if cells.kind == "csv" else frame)


def _places(samples: pd.DataFrame, labelled: LabelledRows, test_from: int | None) -> Array:
    """Each sample's row of the cells."""
    by_id = dict(zip(labelled.ids, labelled.rows.tolist(), strict=True))
    return np.array(
        [
            by_id[file]
            if part != TEST or test_from is None
            else test_from + int(file.removeprefix("test#"))
            for file, part in zip(samples["file"], samples["given_split"], strict=True)
        ]
    )


def _rows_of_the_labels(samples: pd.DataFrame, places: Array, n_given: int) -> Array:
    """The row from which each sample gets its label's cells: its own, or another of its class.

    So a new label is spelt and typed as the table has it, in one column or in one-hot ones.
    """
    models = pd.Series(places).groupby(samples["given_label"].to_numpy()).min()
    is_own = (samples["label"] == samples["given_label"]).to_numpy() & (places < n_given)
    return np.where(is_own, places, models[samples["label"]].to_numpy())


def _free_name(name: str, columns: pd.Index) -> str:
    taken = set(map(loose, columns))
    choices = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(own for own in choices if loose(own) not in taken)
