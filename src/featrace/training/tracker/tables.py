"""A Tracker's history as the tables of a run: samples, curve and race."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.training.tracker import suspects, suspicion
from featrace.training.tracker.history import History, Row
from featrace.training.tracker.sample_statistics import SampleStatistics

_EPOCH_COLUMNS = ["step", "epoch", "train_accuracy", "train_loss", "train_R", "train_Q"]
_RACE_COLUMNS = ["step", "feature", "kind", "strength", "standard_error", "n"]


def samples_table(
    statistics: SampleStatistics, classes: Sequence[str] | None, *, judge: bool
) -> tuple[pd.DataFrame, float | None]:
    """One row a sample, and the threshold that a suspect must pass, if `judge`."""
    seen, weight = statistics["seen"], statistics["weight"]
    margin = statistics["weighted_margin"].astype(np.float64) / weight
    scores = suspicion.suspicion(
        margin, statistics["profile"] / weight[:, None], statistics["label"]
    )
    threshold, suspect = None, np.zeros(len(statistics), dtype=bool)
    if judge:
        judged = ~suspicion.only_seen_early(weight)
        threshold = suspects.threshold(scores[judged])
        suspect[judged] = suspects.like_wrong_labels(
            scores[judged] > threshold,
            scores[judged],
            margin[judged],
            statistics["label"][judged],
            statistics["rival"][judged],
        )

    def named(indices: Array) -> object:
        return indices if classes is None else pd.Index(classes, dtype=str).take(indices)

    table = {
        "id": statistics["id"].copy(),
        "label": named(statistics["label"].copy()),
        "learned_at": np.where(statistics["right_since"] > 0, statistics["right_since"], np.nan),
        "forgotten": statistics["forgotten"].copy(),
        "margin": statistics["margin"].astype(np.float64),
        "suspicion": scores,
        "suspect": suspect,
        "suggested": named(statistics["rival"].copy()),
        "confidence": statistics["confidence"].copy(),
        "variability": np.sqrt(statistics["scatter"].clip(min=0) / seen, dtype=np.float32),
        "seen": seen.copy(),
    }
    return pd.DataFrame(table, copy=False), threshold


def curve_table(history: History) -> pd.DataFrame:
    """One row for each epoch's end and each measurement. `epoch` is fractional in between."""
    epochs = pd.DataFrame(history.epochs, columns=[*_EPOCH_COLUMNS, "n_samples"], dtype=float)
    if not history.probes:
        curve = epochs
    else:
        curve = epochs.merge(pd.DataFrame(history.probes, dtype=float), on="step", how="outer")
        curve["epoch"] = epoch_at(history, curve["step"].to_numpy())
        curve["gap"] = curve["train_accuracy"] - curve["probe_accuracy"]
    return curve.astype({"step": int})


def race_table(history: History, samples: pd.DataFrame) -> pd.DataFrame:
    """The probe's rows, and the training accuracy of the suspects and of the user's groups."""
    rows = list(history.race)
    if samples["suspect"].any():
        names = ["other samples", "suspect labels"]
        rows += _training_rows(history, "samples", samples["suspect"].to_numpy(int), names)
    if "group" in samples:
        codes, names = pd.factorize(samples["group"], sort=True)
        rows += _training_rows(history, "training group", codes, list(names))
    race = pd.DataFrame(rows, columns=_RACE_COLUMNS)
    return race.assign(epoch=epoch_at(history, race["step"].to_numpy(float)))


def epoch_at(history: History, steps: Array) -> Array:
    ends = [0, *(row["step"] for row in history.epochs)]
    return np.asarray(np.interp(steps, ends, range(len(ends)), right=np.nan))


def _training_rows(history: History, kind: str, codes: Array, names: list[str]) -> list[Row]:
    """`codes` numbers each sample's group, with -1 for none."""
    rows = []
    for epoch in history.epochs:
        answers = history.statistics.correctness(epoch["epoch"], len(history.epochs))
        if answers is None:
            continue
        seen, right = (np.bincount(codes + 1, mask, len(names) + 1)[1:] for mask in answers)
        for index in np.flatnonzero(seen):
            accuracy, n = right[index] / seen[index], int(seen[index])
            error = np.sqrt(accuracy * (1 - accuracy) / n)
            row = (epoch["step"], names[index], kind, accuracy, error, n)
            rows.append(dict(zip(_RACE_COLUMNS, row, strict=True)))
    return rows
