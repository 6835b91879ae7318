"""The wording of what an audit has to tell the user beside its findings."""

from collections.abc import Iterator, Sequence

import numpy as np

from featrace.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from featrace.data.imageset import Skipped
from featrace.data.split import LEAST_PER_CLASS, Split
from featrace.data.wording import counted, listed
from featrace.represent.copies.search import Copies, leaked_from

NO_LAST_LAYER = "The model does not end in one linear layer, so its last layer was not refitted."
CROSS_FITTED = (
    "Too few samples or exceptions could be held out, so the set was cross-fitted: each sample was "
    "scored by a probe that was trained without it and its copies."
)
_AMPLE_CLASS = 200
_IMBALANCE = 1.5


def about_the_data(
    dataset: Dataset, copies: Copies, split: Split, skipped: Sequence[Skipped]
) -> list[str]:
    found = [*_copies(dataset, copies), *_class_sizes(dataset, split)]
    if skipped:
        count = counted(len(skipped), "file")
        found.append(f"Skipped {count}, such as {skipped[0].file}: {skipped[0].reason}.")
    return found


def no_backbone(error: Exception) -> str:
    return f"{error} The audit went on without a backbone, and trained a small network instead."


def no_images(error: Exception) -> str:
    return f"The embeddings were audited without images, since none could be read: {error}"


def unnamed_embeddings(ids: Sequence[str]) -> str:
    return (
        f"The embeddings have no names, so their rows were taken in the order {listed(ids, 3)}. "
        "If that is wrong, save an .npz with 'embeddings' and 'files'."
    )


def output_order(classes: Sequence[str]) -> str:
    return (
        f"The model's outputs were read in the order {listed(classes, 30)}. "
        "If it was trained with another order, give that with --classes."
    )


def remedy_not_tried(name: str) -> str:
    return f"The remedy {name} was not tried: these data give it nothing to do."


def _noun(dataset: Dataset) -> str:
    return "sample" if dataset.images is None else "image"


def _copies(dataset: Dataset, copies: Copies) -> Iterator[str]:
    """The findings say what they cost and what to do."""
    noun = _noun(dataset)
    if len(rows := copies.rows):
        n_exact = len(dataset) - len(np.unique(dataset.copies))
        n_edited = len(rows) - len(np.unique(copies.sets[rows])) - n_exact
        counts = [counted(n_exact, "exact duplicate"), counted(n_edited, "near-duplicate")]
        yield (
            f"Found {' and '.join(count for count in counts if not count.startswith('0'))} "
            f"({listed(dataset.ids_of(rows), 2)}). Copies count once, and are kept on one side of "
            "the audit's own split."
        )
    leaked = leaked_from(dataset.parts, copies.sets) >= 0
    for part in (VALIDATION, TEST):
        if count := int(np.count_nonzero(leaked[dataset.rows_of(part)])):
            yield f"Found {counted(count, f'{part} {noun}')} that duplicate those of another split."
    if len(copies.crowded):
        yield (
            f"{counted(len(copies.crowded), noun)} are so alike that they would make much of a "
            "class one set of copies, so only the closest were joined. If they are frames of a few "
            "videos, the accuracy is overstated: name the video with --split-by."
        )


def _class_sizes(dataset: Dataset, split: Split) -> Iterator[str]:
    rows, names = dataset.rows_of(TRAIN), np.array(dataset.classes)
    distinct = dataset.distinct(rows)
    counts = np.bincount(dataset.labels[distinct], minlength=len(names))
    searched = np.isin(np.arange(len(names)), dataset.labels[split.discover])
    noun = _noun(dataset)
    if not searched.all():
        yield (
            f"Not scanned, since that takes {LEAST_PER_CLASS} different training {noun}s in each "
            f"of two classes: {listed(names[~searched].tolist())}. Whether they carry a cue is "
            "undetermined, and their accuracy is very uncertain."
        )
    if (small := searched & (counts < _AMPLE_CLASS)).any():
        yield (
            f"In a class of under {_AMPLE_CLASS} {noun}s, only a plain cue on most of them can be "
            f"confirmed: {listed(names[small].tolist())}."
        )
    if counts.max() > _IMBALANCE * counts.min():
        yield (
            f"Classes have from {counts.min():,} to {counts.max():,} {noun}s. Accuracies are means "
            "over classes, and training weighs the classes equally."
        )
