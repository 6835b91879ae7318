"""Decisions matched to a dataset's rows, and the rows that the next training does without."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import PARTS, TEST, TRAIN
from featrace.data.decisions import DROP, KEEP, RELABEL, Decision, unescaped
from featrace.data.file_names import match_files
from featrace.data.images.classes import class_name, match_classes
from featrace.data.images.splits import split_named
from featrace.data.wording import counted, listed
from featrace.errors import InputError, nearest_names

# Reasons to drop a row, beside the ids of other findings.
REPEATS, DECIDED = "duplicates", "decision"
_MOST_NAMES_OFFERED = 20_000


@dataclass(frozen=True, eq=False)
class Choices:
    """For each row: its `decision` ("" if none), and its class in `labels` once that is applied."""

    decision: Array
    labels: Array


def match_decisions(
    decisions: Sequence[Decision], samples: pd.DataFrame, classes: Sequence[str]
) -> Choices:
    """`samples` has the manifest's columns file, given_split and label.

    Raises:
        InputError: For an unknown sample or class, or two decisions that contradict each other.
    """
    words, labels = np.full(len(samples), "", object), np.array(samples["label"], object)
    earlier: dict[int, Decision] = {}
    for own, row in zip(decisions, _rows(decisions, samples), strict=True):
        label = _class_of(own, classes) if own.decision == RELABEL else labels[row]
        if row in earlier and {words[row], own.decision} != {KEEP, RELABEL}:
            if (words[row], labels[row]) != (own.decision, label):
                raise InputError(
                    f"{own.place}: {own.file!r} has another decision in {earlier[row].place}. "
                    "Delete one of the two."
                )
        elif words[row] != RELABEL:
            words[row], labels[row], earlier[row] = own.decision, label, own
    return Choices(words, labels)


def reasons_to_drop(
    rows: pd.DataFrame, drops: pd.DataFrame, choices: Choices, intended: Collection[str]
) -> Array:
    """For each row, why it is dropped: a finding's id, `DECIDED`, or "" if it stays.

    rows: given_split; cluster; repeats, equal for confirmed duplicates and else -1; and rank, by
        which the first of those is kept.
    drops: the row, finding and kind of each row that a finding asks to drop, the most severe first.
    """
    reasons = np.where(choices.decision == DROP, DECIDED, "").astype(object)
    part, kept = pd.Index(PARTS).get_indexer(rows["given_split"]), choices.decision == KEEP
    # A training row leaks no more once the user has dropped all that it leaked into.
    left = pd.Series(np.where(reasons == "", part, -1)).groupby(rows["cluster"].to_numpy())
    had = pd.Series(part).groupby(rows["cluster"].to_numpy()).transform("max").to_numpy()
    released = (left.transform("max").to_numpy() <= part) & (had > part)
    for (finding, kind), own in drops.groupby(["finding", "kind"], sort=False)["row"]:
        if finding not in intended:
            at = own.to_numpy()
            at = at[(reasons[at] == "") & ~kept[at] & ~(released[at] & (kind == "leak"))]
            reasons[at] = finding
    if REPEATS not in intended:
        # Chosen last, so that one of each set stays whichever the user dropped.
        open_ = (reasons == "") & (rows["repeats"] >= 0) & (rows["given_split"] != TEST)
        sets = rows.assign(
            label=choices.labels, undecided=choices.decision == "", row=np.arange(len(rows))
        )
        sets = sets[open_].sort_values(["undecided", "rank"])
        again = sets["row"][sets.duplicated(["repeats", "given_split", "label"])].to_numpy()
        reasons[again[~kept[again]]] = REPEATS
    return reasons


def ranks_to_keep(ids: Sequence[str], sizes: Array) -> Array:
    """Of duplicates, the one of least rank stays. `sizes` (N, 2) are NaN for what has none.

    The largest image is likeliest to be the original, and then the one with the shortest name.
    """
    lengths = [len(name) * ("#" not in name) for name in ids]
    return np.argsort(np.lexsort((lengths, -np.nan_to_num(sizes.prod(axis=1)))))


def classes_left(classes: Sequence[str], labels: Array, parts: Array, what: str) -> tuple[str, ...]:
    """Those that still have a sample. `what` took the others away.

    Raises:
        InputError: If fewer than two can be trained on, or one is only in a held-out split.
    """
    trained, present = set(labels[parts == TRAIN]), set(labels)
    if lost := [name for name in classes if name in present - trained]:
        raise InputError(
            f"{what} would leave no training sample of {listed(lost)}, which a held-out split "
            "has. Keep some in a decisions file, split the data again, or audit without that "
            "class, by --classes."
        )
    if len(trained) < 2:
        raise InputError(f"{what} would leave fewer than two classes. Keep more samples.")
    return tuple(name for name in classes if name in trained)


def _class_of(own: Decision, classes: Sequence[str]) -> str:
    name = class_name(unescaped(own.label))
    # A spreadsheet may have made 1.0 of 1, or TRUE of true.
    spellings = [class_name(own.label), name, name.removesuffix(".0")]
    found = match_classes(spellings, classes)
    if not found:
        raise InputError(f"{own.place}: there is no class {name!r}. {nearest_names(name, classes)}")
    return classes[next(found[spelling] for spelling in spellings if spelling in found)]


def _rows(decisions: Sequence[Decision], samples: pd.DataFrame) -> list[int]:
    if not decisions:
        return []
    by_name: dict[str, list[int]] = defaultdict(list)
    for row, name in enumerate(samples["file"]):
        by_name[name].append(row)
    names = _names(decisions, by_name)
    if unknown := [own for own, name in zip(decisions, names, strict=True) if name is None]:
        raise _unknown(unknown, list(by_name))
    parts = samples["given_split"].to_numpy()
    found = zip(decisions, filter(None, names), strict=True)
    return [_in_its_split(own, by_name[name], parts) for own, name in found]


def _names(decisions: Sequence[Decision], known: Collection[str]) -> list[str | None]:
    """The sample's name for each. The exact spelling comes first."""
    written = [unescaped(own.file) for own in decisions]
    names = [
        next((name for name in (own.file, plain, f"#{plain}") if name in known), None)
        for own, plain in zip(decisions, written, strict=True)
    ]
    if loose := [at for at, name in enumerate(names) if name is None]:
        files = list(known)
        for at, match in zip(loose, match_files([written[at] for at in loose], files), strict=True):
            names[at] = None if match is None else files[match]
    return names


def _in_its_split(own: Decision, rows: list[int], parts: Array) -> int:
    split = split_named(own.split)
    fitting = [row for row in rows if parts[row] == split]
    if len(fitting) == 1:
        return fitting[0]
    # The audit's own validation rows are the user's training rows, and may be called either.
    held_out = [row for row in rows if parts[row] == TRAIN and split == PARTS[1]]
    if len(held_out) == 1 or (len(rows) == 1 and split is None):
        return (held_out or rows)[0]
    where = listed(dict.fromkeys(parts[rows]))
    if len(rows) == 1 or split is not None:
        raise InputError(f"{own.place}: {own.file!r} is in {where}, not in {own.split!r}. Mend it.")
    raise InputError(
        f"{own.place}: there is a {own.file!r} in each of {where}. Say which, under 'split'."
    )


def _unknown(unknown: list[Decision], files: list[str]) -> InputError:
    own, name = unknown[0], unescaped(unknown[0].file)
    others = f" The same goes for {counted(len(unknown) - 1, 'more row')}." if unknown[1:] else ""
    if len(namesakes := [file for file in files if file.endswith(f"/{name}")]) > 1:
        return InputError(f"{own.place}: {name!r} could be {listed(namesakes)}. Say which.{others}")
    offer = nearest_names(name, files[:_MOST_NAMES_OFFERED])
    offer = f"{offer} " if offer.startswith("Did") else ""
    return InputError(
        f"{own.place}: there is no sample {name!r}. {offer}Name it as the column 'file' of "
        f"manifest.csv does, such as {files[0]!r}.{others}"
    )
