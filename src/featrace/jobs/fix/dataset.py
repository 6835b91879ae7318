"""`Run.dataset`: a split of the audited data for a DataLoader, read from where it lies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch.utils.data import Dataset

from featrace.arrays import Array
from featrace.data.dataset import PARTS, TRAIN
from featrace.data.decisions import read_decisions
from featrace.data.images.originals import Changed, Original
from featrace.data.images.splits import split_named
from featrace.data.records import open_table
from featrace.data.wording import listed
from featrace.errors import InputError
from featrace.jobs.fix.audited import Audited, changed, open_audit
from featrace.jobs.fix.folders import text_loads, texts_of
from featrace.jobs.fix.images import find_images
from featrace.jobs.fix.plan import Plan, plan_for
from featrace.modalities.sources import columns_named
from featrace.modalities.tables.read import read_table_of_features
from featrace.runs.record import Run


class _Samples(Protocol):
    def __getitem__(self, index: int, /) -> Any: ...


@dataclass(frozen=True, eq=False, repr=False)
class SplitDataset(Dataset[tuple[Any, int]]):
    """`files`, `labels`, `weights` and `rows` have an entry for each item.

    rows: those of the manifest. columns: for a table, the name of each entry of a sample.
    """

    split: str
    classes: tuple[str, ...]
    files: tuple[str, ...]
    labels: Array
    weights: Array
    rows: Array
    columns: tuple[str, ...]
    transform: Callable[[Any], Any] | None
    _samples: _Samples

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        try:
            sample = self._samples[index]
        except Changed:
            raise changed([self.files[index]]) from None
        return self.transform(sample) if self.transform else sample, int(self.labels[index])

    def __repr__(self) -> str:
        return f"SplitDataset({self.split!r}, {len(self):,} samples, {len(self.classes)} classes)"


def dataset_of(
    run: Run,
    split: str,
    transform: Callable[[Any], Any] | None,
    size: int | None,
    decisions: Any,
    data: Any,
    test: Any,
) -> SplitDataset:
    """`Run.dataset` documents the arguments."""
    audited = open_audit(run, data, test)
    plan, form = plan_for(audited, read_decisions(decisions)), audited.origin.form
    stay = plan.samples.iloc[plan.kept]
    own = stay[stay["split"] == split_named(str(split))]
    if own.empty:
        present = [part for part in PARTS if (stay["split"] == part).any()]
        raise InputError(f"This audit has no split {split!r}. Choose from {listed(present)}.")
    if size is not None and (form != "images" or size < 1):
        raise InputError("size is the side of an image in pixels. Give one above 0, for images.")
    rows, columns = own.index.to_numpy(), tuple[str, ...]()
    samples: _Samples
    if form == "images":
        originals = find_images(audited, plan, None).originals
        usual = (run["backbone"] or run["settings"])["size"] if transform is None else None
        samples = _Images([originals[row] for row in rows], size or usual, transform is None)
    elif form == "features":
        samples, columns = _table(audited, plan, rows)
    elif form == "embeddings":
        assert run.embeddings is not None
        samples = _Vectors(run.embeddings, own["row"].to_numpy())
    else:
        samples = _texts(audited, plan, rows)
    return SplitDataset(
        split=own["split"].iloc[0],
        classes=plan.classes,
        files=tuple(own["file"]),
        labels=pd.Index(plan.classes).get_indexer(own["label"]),
        weights=own["weight"].to_numpy(float),
        rows=own["row"].to_numpy(),
        columns=columns,
        transform=transform,
        _samples=samples,
    )


@dataclass(frozen=True, eq=False)
class _Images:
    originals: Sequence[Original]
    size: int | None
    as_tensors: bool

    def __getitem__(self, index: int) -> Any:
        pixels = self.originals[index].pixels(self.size)
        if not self.as_tensors:
            return Image.fromarray(pixels)
        return torch.from_numpy(pixels.transpose(2, 0, 1).astype(np.float32, order="C") / 255)


@dataclass(frozen=True, eq=False)
class _Vectors:
    matrix: Array
    rows: Array

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.from_numpy(np.array(self.matrix[self.rows[index]], np.float32))


@dataclass(frozen=True, eq=False)
class _Rows:
    """`codes` (rows, categorical columns) has the entry of a sample that is 1, or -1 if none is.

    One-hot columns can be many times the table, so they are made for one row at a time.
    """

    numbers: Array
    codes: Array
    width: int

    def __getitem__(self, index: int) -> torch.Tensor:
        sample, codes = np.zeros(self.width, np.float32), self.codes[index]
        sample[: self.numbers.shape[1]] = self.numbers[index]
        sample[codes[codes >= 0]] = 1
        return torch.from_numpy(sample)


def _texts(audited: Audited, plan: Plan, rows: Array) -> list[Any]:
    records = texts_of(audited)
    if audited.origin.form == "text files":
        for row, load in text_loads(audited, plan, records)[0].items():
            try:
                load()
            except Changed:
                raise changed([plan.samples["file"].iloc[row]]) from None
    places = audited.places_in(records.dataset.parts, records.dataset.ids)
    fields = records.columns.iloc[places[rows]].itertuples(index=False, name=None)
    return [own if len(own) > 1 else own[0] for own in fields]


def _table(audited: Audited, plan: Plan, rows: Array) -> tuple[_Rows, tuple[str, ...]]:
    """The audit's own features, which leave out identifiers, prose and the columns of groups."""
    origin = audited.origin
    wanted = columns_named(origin.split_by, origin.groups)
    records, features = read_table_of_features(
        open_table(audited.data), audited.test, audited.reading, origin.classes, wanted
    )
    places = audited.places_in(records.dataset.parts, records.dataset.ids)
    train = places[plan.kept[plan.samples["split"].to_numpy()[plan.kept] == TRAIN]]
    numeric = np.flatnonzero(~features.categorical)
    names = [features.names[at] for at in numeric]
    numbers = np.empty((len(rows), len(numeric)), np.float32)
    for place, at in enumerate(numeric):
        known = pd.Series(features.matrix[train, at], dtype=float)
        scaled = (features.matrix[places[rows], at] - known.mean()) / (known.std(ddof=0) or 1)
        numbers[:, place] = np.nan_to_num(scaled)
    codes = np.empty((len(rows), int(features.categorical.sum())), np.int32)
    for place, at in enumerate(np.flatnonzero(features.categorical)):
        name, column = features.names[at], features.matrix[:, at]
        cells = records.columns[name].iloc[train].astype(str)
        # The rarest values share one code.
        levels = cells.groupby(column[train]).agg(
            lambda c: c.iloc[0] if c.nunique() == 1 else "other"
        )
        found = levels.index.get_indexer(column[places[rows]])
        codes[:, place] = np.where(found < 0, -1, len(names) + found)
        names += [f"{name}={level}" for level in levels]
    return _Rows(numbers, codes, len(names)), tuple(names)
