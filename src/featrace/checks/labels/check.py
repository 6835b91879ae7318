"""Lists the labels that look wrong, from embeddings or else from a network's training."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.checks.labels.judge import judge_labels
from featrace.data.blocks import blocks
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.data.large_arrays import allocate
from featrace.data.wording import counted
from featrace.issues.feature import flagged_features
from featrace.issues.issue import Gallery, Issue, Statement, scores_on
from featrace.issues.words import joined, percent, quoted


@dataclass(frozen=True)
class Limits:
    """Set on PACS, CelebA, Waterbirds and the blood cells, with labels changed at random."""

    # Some of a shortcut is left to fool the judge, so more is asked of a counter-example.
    suspect_if_rare: float = 0.8
    # A network's suspects have no probability. About this share of them are wrong.
    precision_of_a_network: float = 0.5
    # The number of errors that the list must be expected to hold.
    worth_a_look: float = 0.5


_LIMITS = Limits()
_SUREST = 1e-9
_GALLERIES = 4


class Labels(Check):
    """Its table `samples` is the training's, with this check's verdicts. Its ids are rows."""

    name = "labels"
    requires = ("all labels",)

    def run(self, context: Context) -> CheckResult:
        dataset = context.dataset
        trained = context.study.plain.training.samples if context.study else None
        if context.embeddings is not None:
            judged = _judged(dataset, context.duplicates.with_twins, context.embeddings.matrix)
            if trained is not None:
                own = trained.drop(columns=judged.columns.drop("id"), errors="ignore")
                judged = judged.merge(own, on="id", how="left")
        elif trained is not None and "suspect" in trained:
            judged = trained.copy()
        else:
            return CheckResult.skipped("It needs embeddings, or a network's training.")
        # No label would be right for a blank sample.
        for issue in (own for own in context.issues if own.kind == "outliers"):
            judged["suspect"] &= ~issue.affected[judged["id"]]
        against = _counter_examples(context)
        excused = judged["suspect"] & against[judged["id"]]
        if context.embeddings is not None and excused.any():
            # A judge that takes the shortcut is sure of itself on the counter-examples.
            features = _without_the_shortcut(context.embeddings.matrix, against, dataset)
            again = _judged(dataset, context.duplicates.with_twins, features)
            excused &= ~(again["probability"] >= _LIMITS.suspect_if_rare)
        judged["suspect"] &= ~excused
        checked = judged["id"][judged.get("probability", judged["suspicion"]).notna()].to_numpy()
        suspects = judged[judged["suspect"]].drop(columns="suspect")
        suspects = suspects.sort_values("suspicion", ascending=False, kind="stable")
        named = suspects.assign(id=dataset.ids_of(suspects["id"].to_numpy()))
        tables = {"suspects": named.rename(columns={"id": "file"}).round(4).reset_index(drop=True)}
        if trained is not None:
            agreeing = judged.set_index("id").loc[trained["id"]].reset_index()
            types = trained.dtypes.drop("suspicion", errors="ignore").to_dict()
            tables["samples"] = agreeing.astype(types)
        method = "training" if context.embeddings is None else "embeddings"
        return CheckResult.ran(
            _issues(suspects, len(checked), int(excused.sum()), method, dataset),
            # Embeddings find all that a training does, and more.
            examined={"training", method},
            too_small=context.too_small(checked),
            tables=tables,
        )


def _judged(dataset: Dataset, sets: Array, features: Array) -> pd.DataFrame:
    """Held-out samples are judged too. Those of the test split are only ever scored."""
    rows = dataset.rows_of(TRAIN, VALIDATION)
    judgement = judge_labels(features[: len(rows)], dataset.labels[rows], sets[rows])
    wrong = np.nan_to_num(judgement.wrong).clip(_SUREST, 1 - _SUREST)
    return pd.DataFrame(
        {
            "id": rows,
            "label": dataset.class_names(dataset.labels[rows]),
            "suggested": dataset.class_names(judgement.suggested),
            "probability": judgement.wrong,
            "suspicion": np.log(wrong / (1 - wrong)),
            "suspect": judgement.suspect,
        }
    )


def _counter_examples(context: Context) -> Array:
    found = np.zeros(len(context.dataset), bool)
    for _, feature in flagged_features(context.issues):
        if (against := feature.counter_examples(context.dataset.labels)) is not None:
            found |= against > 0
    return found


def _without_the_shortcut(features: Array, against: Array, dataset: Dataset) -> Array:
    """Less the directions in which each class's counter-examples differ from the rest of it."""
    rows = dataset.rows_of(TRAIN, VALIDATION)
    means = (
        pd.DataFrame(features[: len(rows)], copy=False)
        .groupby([against[rows], dataset.labels[rows]])
        .mean()
    )
    offsets = (means.loc[True] - means.loc[False]).dropna().to_numpy()
    basis = np.linalg.qr(offsets.T)[0]
    rest = allocate(features.shape, features.dtype)
    for block in blocks(*features.shape):
        rest[block] = features[block] - features[block] @ basis @ basis.T
    return rest


def _issues(
    suspects: pd.DataFrame, n_checked: int, n_excused: int, method: str, dataset: Dataset
) -> Iterator[Issue]:
    count, measured = len(suspects), "probability" in suspects
    expected = suspects["probability"].sum() if measured else _LIMITS.precision_of_a_network * count
    if expected < _LIMITS.worth_a_look:
        return
    swaps = suspects.groupby(["label", "suggested"], sort=False)["id"].agg(list)
    swaps = swaps.iloc[np.argsort([-len(rows) for rows in swaps], kind="stable")]
    commonest = [f"{quoted(a)} as {quoted(b)} ({len(rows):,})" for (a, b), rows in swaps.items()]
    judge = "A model that never saw them" if measured else "Before it memorised them, the network"
    details = f"{judge} took these {dataset.noun}s for another class: {joined(commonest)}."
    if n_excused:
        details += f" Left out as counter-examples to a shortcut: {n_excused:,} more."
    cost = "A model memorises wrong labels, and they make a good one's accuracy read too low."
    if measured and count > 1:
        cost = f"About {expected:,.0f} of them should prove wrong. {cost}"
    rows = suspects["id"].to_numpy()
    statement = Statement(
        title=(
            f"{counted(count, 'label')} may be wrong "
            f"({percent(count / n_checked)} of those checked)"
        ),
        details=details,
        cost=cost,
        step="relabel",
        action="Look through suspects.csv from the top, until the labels stop being wrong.",
        rows=rows,
        extent=expected / n_checked,
        galleries=tuple(
            Gallery(f"Labelled {quoted(label)}, but like {quoted(suggested)}", np.array(own))
            for (label, suggested), own in swaps.iloc[:_GALLERIES].items()
        ),
    )
    # Scores must be above zero, and a suspicion may not be.
    scores = scores_on(rows, len(dataset), np.logaddexp(0, suspects["suspicion"].to_numpy()))
    yield Issue(kind="labels", key=(), scores=scores, evidence=statement, needs=(method,))
