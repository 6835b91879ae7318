"""The flag: the probability that a candidate in pixels is artificial, from its row of evidence.

It is a logistic model. Its log-odds are a weighted sum of the terms below, less the log of the
number of classes over two, since each class is one more chance of a false alarm. The weights in
weights.json are fitted by benchmarks/scan_fit.py.
"""

import json
from collections.abc import Mapping
from importlib import resources

import numpy as np
from scipy import special

from featrace.arrays import Array

_FITTED = json.loads(resources.files(__package__).joinpath("weights.json").read_text("utf-8"))
WEIGHTS: dict[str, float] = _FITTED["weights"]
# From this probability an artefact is flagged, and from the second it is an open question.
FLAGGED: float = _FITTED["flagged_from"]
DOUBTFUL = FLAGGED / 2

_OF_LIGHT = ("colour", "cast", "tone", "shading")
_OF_GRAIN = ("noise", "resampling", "compression", "detail", "sharpness")
_CHANGE_THE_LAYOUT = ("border", "shading")
# A cut explains this share of a bell curve's variance.
_BELL = 0.64


def terms(rows: Mapping[str, Array]) -> dict[str, Array]:
    """Each is bounded, so that no one extreme value decides. `traits.py` explains the columns."""
    family = rows["family"]
    pattern, wave, stamp, ink = (
        family == name for name in ("pattern", "frequency", "stamp", "mark")
    )
    # Nothing cancels the subject where all of a class is affected, or the rest scores high too.
    whole = np.maximum((rows["share"] - 0.85) / 0.1, rows["rest"] - 1.2).clip(0, 1)
    effect, aligned = np.clip(rows["effect"], 0, 3), np.clip(rows["alignment"] / 0.5, 0, 1)
    content = 5 * np.clip(rows["content"], 0, 0.6) * ~np.isin(family, _CHANGE_THE_LAYOUT)
    plainness = 3 * np.clip(rows["plainness"], 0, 1.5)
    # Half an image is added, since among few images none may be elsewhere by chance.
    elsewhere = (rows["other_share"] + 0.5 / rows["size"].clip(1)) / rows["share"].clip(0.001)
    clarity = np.clip((rows["clarity"] - _BELL) / 0.1, 0, 4)
    return {
        "constant": np.ones(len(family)),
        "gap between the classes": _depth(rows["outer_gap"]),
        "class falls in two": clarity,
        "class falls cleanly in two": np.maximum(clarity - 2.5, 0) * 3,
        "excess of affected images": np.log(np.clip(rows["excess"], 0.005, 0.2) / 0.2),
        "affected images are in one class only": -np.log(np.clip(elsewhere / 0.3, 1 / 30, 1)),
        "rest unlike the other classes": np.clip(rows["rest"], 0, 1.5),
        "affected images differ broadly": 3 * np.clip(rows["breadth"], 0, 1),
        "affected images are other pictures": content,
        "classes differ broadly": plainness,
        "subjects aligned": aligned,
        "on a whole class": 3 * whole,
        "on a whole class that differs broadly": whole * plainness,
        "on a whole class, of grain": 3 * whole * np.isin(family, _OF_GRAIN),
        "of light or colour": np.isin(family, _OF_LIGHT),
        "of grain": np.isin(family, _OF_GRAIN),
        "of levels": family == "levels",
        "a fixed pattern": pattern,
        "a fixed pattern's effect": pattern * effect * np.clip(3 * rows["crispness"], 0, 1),
        "a fixed pattern's crispness": pattern * np.clip(3 * rows["crispness"], 0, 4),
        "a fixed pattern among aligned subjects": pattern * aligned * 3,
        "a wave's effect": 2 * wave * effect,
        "a stamp's sameness": stamp * np.clip(10 * (rows["sameness"] - 0.6), -2, 3),
        "a stamp's crispness": stamp * np.clip(5 * rows["crispness"], 0, 3),
        "an ink": ink,
        "an ink's sameness": ink * 4 * rows["sameness"],
        "an ink on a whole class": 3 * ink * whole,
    }


def log_odds(rows: Mapping[str, Array], weights: Mapping[str, float]) -> Array:
    total = sum(weights[name] * values for name, values in terms(rows).items())
    return np.asarray(total - np.log(rows["rivals"] / 2))


def probabilities(rows: Mapping[str, Array]) -> Array:
    """A score that is no commoner in its class than elsewhere is no artefact, however it looks."""
    return np.asarray(special.expit(log_odds(rows, WEIGHTS)) * (rows["excess"] > 0))


def _depth(gap: Array) -> Array:
    return np.asarray(-np.log(np.clip(gap, 0.05, 3)))
