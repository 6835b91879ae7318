"""Makes a dataset yield each sample's id."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from torch.utils.data import Dataset, IterableDataset

from featrace.errors import InputError

ID_KEY = "sample_id"
LABEL_KEYS = ("labels", "label", "y", "target", "targets")


class _WithIds(Dataset[Any]):
    def __init__(self, dataset: Any, ids: Sequence[int | str]) -> None:
        self.dataset, self.ids = dataset, ids

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> Any:
        return _attach(self.ids[index], self.dataset[index])

    def __getitems__(self, indices: list[int]) -> list[Any]:
        # A DataLoader prefers this, and some datasets read a batch much faster than its items.
        fetch = getattr(self.dataset, "__getitems__", None)
        items = fetch(indices) if fetch else [self.dataset[index] for index in indices]
        return [_attach(self.ids[i], item) for i, item in zip(indices, items, strict=True)]

    def __getattr__(self, name: str) -> Any:
        # `classes`, `targets` and the like. A worker's copy is asked before it has a dataset.
        if name == "dataset" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.dataset, name)


def _attach(sample_id: int | str, item: Any) -> Any:
    if isinstance(item, Mapping):
        return {**item, ID_KEY: sample_id}
    return (sample_id, *item) if isinstance(item, tuple | list) else (sample_id, item)


def text_ids(dataset: object) -> list[str]:
    """The ids that `with_ids` gave to `dataset`, if they are text."""
    if not isinstance(dataset, _WithIds) or isinstance(dataset.ids, range):
        return []
    return [sample_id for sample_id in dataset.ids if isinstance(sample_id, str)]


def with_ids(dataset: Any, ids: Sequence[int | str] | None = None) -> Dataset[Any]:
    """`dataset`, with `(id, x, y)` in place of `(x, y)`. A dict gains the key `sample_id`.

    The ids are the samples' positions, unless you give others, such as file names.
    """
    if isinstance(dataset, IterableDataset) or not hasattr(dataset, "__len__"):
        raise InputError(
            f"A {type(dataset).__name__} has no fixed order to number its samples by. "
            "Have it yield an id of its own with each sample."
        )
    if hasattr(dataset, "batch_sampler"):
        raise InputError("with_ids takes the dataset: DataLoader(with_ids(dataset), ...).")
    if ids is None:
        return _WithIds(dataset, range(len(dataset)))
    given = ids.tolist() if hasattr(ids, "tolist") else ids
    index = pd.Index([i if isinstance(i, int) else str(i) for i in given])
    if len(index) != len(dataset):
        raise InputError(f"There are {len(index)} ids for {len(dataset)} samples. Give one each.")
    if index.has_duplicates:
        repeated = index[index.duplicated()].tolist()[0]
        raise InputError(f"The id {repeated!r} is given twice. Each sample needs its own.")
    return _WithIds(dataset, index.tolist())
