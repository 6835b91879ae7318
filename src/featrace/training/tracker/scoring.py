"""From a reading of the probe to rows of the curve and the race."""

from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.training.tracker.history import Row
from featrace.training.tracker.probe import ALL_CUES, PLAIN, Reading


class Scorer:
    def __init__(self, labels: Array, groups: Any, balanced: bool) -> None:
        self._strata = labels if balanced else np.zeros_like(labels)
        self._groups: dict[str, Array] = {}
        if groups is not None:
            names = pd.Series(groups.tolist() if hasattr(groups, "tolist") else list(groups))
            if len(names) != len(labels):
                raise InputError(
                    f"There are {len(names)} probe groups for {len(labels)} probe samples. "
                    "Give each sample's group."
                )
            members = names.groupby(names.dropna().map(str)).indices
            self._groups = dict(members)

    def rows(self, step: int, reading: Reading) -> tuple[Row, list[Row]]:
        margin = reading.margin.cpu().numpy().astype(np.float64)
        correct = {key: value.cpu().numpy().astype(float) for key, value in reading.correct.items()}
        plain = correct.pop(PLAIN)
        with np.errstate(invalid="ignore"):
            curve = {
                "step": step,
                "probe_accuracy": _mean(plain, self._strata)[0],
                "R": _mean(margin, self._strata)[0],
                "Q": _mean(margin**2, self._strata)[0],
            }
        cues = [feature for feature in correct if feature[0] == "cue"]
        if cues:
            shuffled = correct.pop(ALL_CUES, correct[cues[0]])
            curve["shuffled_accuracy"] = _mean(shuffled, self._strata)[0]
        race = [
            _race_row(step, name, kind, plain - shuffled, self._strata)
            for (kind, name), shuffled in correct.items()
        ]
        # A group's accuracy is never balanced: one class may have a single sample in it.
        for name, members in self._groups.items():
            row = _race_row(step, name, "group", plain[members], np.zeros_like(members))
            with np.errstate(invalid="ignore"):
                mean, error = _mean(margin[members], np.zeros_like(members))
            race.append(row | {"margin": mean, "margin_error": error})
        return curve, race


def _race_row(step: int, name: str, kind: str, values: Array, strata: Array) -> Row:
    mean, error = _mean(values, strata)
    row = {"step": step, "feature": name, "kind": kind, "strength": mean}
    return row | {"standard_error": error, "n": len(values)}


def _mean(values: Array, strata: Array) -> tuple[float, float]:
    """The mean of the strata's means, and its standard error."""
    sizes = np.bincount(strata)
    weights = 1 / (sizes[strata] * np.count_nonzero(sizes))
    means = np.bincount(strata, values) / np.maximum(sizes, 1)
    error = np.sqrt(np.sum(np.square(weights * (values - means[strata]))))
    return float(means[sizes > 0].mean()), float(error)
