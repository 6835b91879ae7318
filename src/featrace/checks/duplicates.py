"""Do samples repeat each other, within a split or under two labels?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.dataset import TEST, VALIDATION, Dataset
from featrace.data.duplicates import Duplicates, leaked_from
from featrace.data.wording import counted
from featrace.issues.issue import NEVER, Issue, Scale, Statement, scores_on, spread
from featrace.issues.words import class_list, joined, percent, quoted


@dataclass(frozen=True)
class Limits:
    """Shares of the data. Set on TrashNet, Bhuvaji's brain MRI and scikit-learn's digits."""

    many_conflicts: float = 0.01
    many_repeats: float = 0.1
    # Up to this share of doubtful pairs are only listed in the table, so that a fixed set passes.
    few_look_alikes: float = 0.01


_LIMITS = Limits()


class Repeats(Check):
    name = "duplicates"
    requires = ("all labels",)

    def run(self, context: Context) -> CheckResult:
        dataset, duplicates, notes = context.dataset, context.duplicates, []
        if len(duplicates.crowded):
            notes.append(
                f"{counted(len(duplicates.crowded), dataset.noun)} are so alike that they would "
                "make much of a class one set of duplicates, so only the closest were joined. If "
                "they are frames of a few videos, accuracy is inflated: name the video with "
                "--split-by."
            )
        issues = [*_under_two_labels(dataset, duplicates), *_repeated(dataset, duplicates, notes)]
        # Blank samples repeat each other, and no label would be right for them.
        blank = [own.affected for own in context.issues if own.kind == "outliers"]
        issues = [one for one in issues if not any(own[one.affected].all() for own in blank)]
        issues += _twins(dataset, duplicates)
        tables = {"duplicates": _table(dataset, duplicates)}
        return CheckResult.ran(issues, tables=tables, notes=notes)


def _under_two_labels(dataset: Dataset, duplicates: Duplicates) -> Iterator[Issue]:
    sets, links = duplicates.sets, duplicates.links
    torn = np.flatnonzero(dataset.labels[links.first] != dataset.labels[links.second])
    if not len(torn):
        return
    torn = torn[np.argsort(-links.similarity[torn], kind="stable")]
    closest = torn[np.sort(np.unique(sets[links.first[torn]], return_index=True)[1])]
    pairs = np.c_[links.first, links.second][closest]
    rows = np.flatnonzero(np.isin(sets, sets[pairs[:, 0]]))
    names = np.sort(dataset.class_names(dataset.labels[pairs]), axis=1)
    counts = pd.Series([f"{quoted(a)} against {quoted(b)}" for a, b in names]).value_counts()
    n_exact = np.count_nonzero(dataset.digests[pairs[:, 0]] == dataset.digests[pairs[:, 1]])
    statement = Statement(
        title=f"{counted(len(pairs), dataset.noun)} {_verb('appear', pairs)} under two labels",
        details=(
            f"Duplicates disagree: {joined([f'{pair} ({n:,})' for pair, n in counts.items()])}. "
            f"Of these pairs, {n_exact:,} are exact."
        ),
        cost="A model cannot be right on both, and memorises the difference.",
        certainty="confirmed" if duplicates.confirmed[torn].any() else "likely",
        step="relabel",
        action="Give each set one label; in duplicates.csv they are marked conflict.",
        pairs=pairs,
    )
    yield Issue(
        kind="duplicates",
        key=("labels",),
        scores=scores_on(rows, len(dataset), duplicates.best_matches()[1][rows]),
        evidence=statement,
        scale=Scale(_LIMITS.many_conflicts, NEVER),
    )


def _twins(dataset: Dataset, duplicates: Duplicates) -> Iterator[Issue]:
    if not len(duplicates.twins.first):
        return
    pairs = np.c_[duplicates.twins.first, duplicates.twins.second]
    pairs = np.take_along_axis(pairs, dataset.labels[pairs].argsort(axis=1), axis=1)
    rows, noun = np.unique(pairs), dataset.noun
    classes = np.unique(dataset.labels[rows]).tolist()
    statement = Statement(
        title=f"{class_list(classes, dataset)} are the same {noun}s, with and without an edit",
        details=(
            f"At least {len(rows):,} {noun}s have a twin under another label. The audit keeps "
            "twins on one side of its own split."
        ),
        cost=f"The edit is the class. A model learns it, and may fail on {noun}s made otherwise.",
        action=f"Unless this very edit is the task, test on real {noun}s of each class.",
        pairs=pairs[spread(np.arange(len(pairs)))],
    )
    yield Issue(
        kind="confounded",
        key=("twins",),
        scores=scores_on(rows, len(dataset)),
        evidence=statement,
        classes=tuple(classes),
        scale=Scale(0, NEVER),
    )


def _repeated(dataset: Dataset, duplicates: Duplicates, notes: list[str]) -> Iterator[Issue]:
    def again(sets: Array, keep: str | bool = "first") -> Array:
        """The rows whose set, split and class an earlier row has too."""
        kin = pd.DataFrame({"set": sets, "part": dataset.parts, "label": dataset.labels})
        return np.flatnonzero(kin.duplicated(keep=keep))

    repeats, exact = again(duplicates.sets), again(dataset.digests)
    tested, share = dataset.parts == TEST, len(repeats) / len(dataset)
    confirmed, n_tested = not tested[again(duplicates.confirmed_sets)].all(), tested[repeats].sum()
    n_doubtful, noun = len(repeats) - n_tested, dataset.noun
    in_test = (
        f"In the test split, which stays as it is, {counted(n_tested, noun)} "
        f"{_verb('repeat', repeats[:n_tested])} another."
    )
    many = n_doubtful > _LIMITS.few_look_alikes * len(dataset)
    # With a validation split of the user's own, the check of leaks says whether it is sound.
    if not confirmed and (not many or len(dataset.rows_of(VALIDATION))):
        said = [in_test] * bool(n_tested)
        said += [f"{counted(n_doubtful, noun)} may repeat another of the same split."] * bool(many)
        notes += [" ".join([*said, "See duplicates.csv."])] * bool(said)
        return
    match, similarity = duplicates.best_matches()
    rows, shown = again(duplicates.sets, keep=False), spread(repeats)
    statement = Statement(
        title=(
            f"{counted(len(repeats), dataset.noun)} {_verb('repeat', repeats)} another, exactly or "
            f"nearly ({percent(share)} of the data)"
        ),
        details=(
            f"Exact duplicates: {len(exact):,}. Near-duplicates: {len(repeats) - len(exact):,}. "
            "The audit counts each set once, and keeps it on one side of its own split."
            + (f" {in_test}" if n_tested else "")
        ),
        cost="A random split would put duplicates on both sides, and inflate the accuracy.",
        certainty="confirmed" if confirmed else "likely",
        step="split again",
        action="Run `featrace fix`, or keep each cluster of duplicates.csv within one split.",
        extent=share,
        pairs=np.c_[shown, match[shown]],
    )
    yield Issue(
        kind="duplicates",
        key=(),
        scores=scores_on(rows, len(dataset), similarity[rows]),
        evidence=statement,
        scale=Scale(_LIMITS.many_repeats, NEVER),
    )


def _verb(plural: str, subjects: Array) -> str:
    return plural if len(subjects) > 1 else f"{plural}s"


def _table(dataset: Dataset, duplicates: Duplicates) -> pd.DataFrame:
    sets = duplicates.sets
    rows = duplicates.rows[np.argsort(sets[duplicates.rows], kind="stable")]
    match, similarity = duplicates.partners(dataset.parts), duplicates.best_matches()[1]
    # A leaked row's partner need not be its closest duplicate.
    direct = duplicates.similarity_of(np.c_[rows, match[rows]])
    exact = dataset.digests[rows] == dataset.digests[match[rows]]
    similarity[rows] = np.where(exact, 1, direct)
    labels = pd.Series(dataset.labels[rows]).groupby(sets[rows])
    return pd.DataFrame(
        {
            "cluster": pd.factorize(sets[rows])[0],
            "file": dataset.ids_of(rows),
            "split": dataset.parts[rows],
            "label": dataset.class_names(dataset.labels[rows]),
            "match": np.where(exact, "exact", "edited"),
            "like": dataset.ids_of(match[rows]),
            "similarity": similarity[rows].round(3),
            "conflict": labels.transform("nunique").to_numpy() > 1,
            "leaked": leaked_from(dataset.parts, sets)[rows] >= 0,
        }
    ).astype(dict.fromkeys(["file", "split", "label", "match", "like"], str))
