"""What an audit has to tell the user of the data, beside its findings."""

from collections.abc import Iterator, Sequence

import numpy as np

from featrace.data.dataset import TRAIN, Dataset
from featrace.data.imageset import Skipped
from featrace.data.split import Split
from featrace.data.wording import counted, listed

_AMPLE_CLASS = 200
_IMBALANCE = 1.5


def about_the_data(dataset: Dataset, split: Split, skipped: Sequence[Skipped]) -> Iterator[str]:
    rows, names, noun = dataset.rows_of(TRAIN), np.array(dataset.classes), dataset.noun
    distinct = np.bincount(dataset.labels[dataset.distinct(rows)], minlength=len(names))
    searched = np.isin(np.arange(len(names)), dataset.labels[split.selection])
    if (small := searched & (distinct < _AMPLE_CLASS)).any():
        yield (
            f"In a class of under {_AMPLE_CLASS} different {noun}s, a spurious feature can be "
            f"confirmed only if it is plain and on most of them: {listed(names[small].tolist())}."
        )
    counts = np.bincount(dataset.labels[rows], minlength=len(names))
    if counts.max() > _IMBALANCE * counts.min():
        yield (
            f"Classes have from {counts.min():,} to {counts.max():,} training {noun}s. Accuracies "
            "are balanced, and training weighs the classes equally."
        )
    if skipped:
        count = counted(len(skipped), "file")
        yield f"Skipped {count}, such as {skipped[0].file}: {skipped[0].reason}."
