"""The flag: the probability that a candidate in pixels is artificial, from its row of evidence.

There are two logistic models: one for marks, waves and other things with a place, and one for the
statistics of whole images. The log-odds are a weighted sum of the terms below, less the log of the
number of classes over two, since each class is one more chance of a false alarm. Each term is
bounded, so that no one extreme value decides. `traits.py` explains the columns, and
benchmarks/scan_fit.py fits weights.json.
"""

import json
from collections.abc import Mapping
from importlib import resources

import numpy as np
from scipy import special

from featrace.arrays import Array

_FITTED = json.loads(resources.files(__package__).joinpath("weights.json").read_text("utf-8"))
# From this probability an artefact is flagged, and from the second it is an open question.
FLAGGED: float = _FITTED["flagged_from"]
DOUBTFUL = FLAGGED / 2

PLACED = ("pattern", "frequency", "stamp", "mark", "region", "palette")
# A cut explains this share of a bell curve's variance.
_BELL = 0.64
# The standard error of a mean of some 25 independent squares, for one image.
_DOUBT = 0.28
_WHOLE = 0.93
# A d'. Synthetic textures that differ only in their direction reached 4.8.
_APART = 6
# Taken off the log-odds of processing. Part of a class of synthetic textures reached 0.71 without.
_CAUTION = 0.25

Rows = Mapping[str, Array]


def placed_terms(rows: Rows) -> dict[str, Array]:
    family = rows["family"]
    pattern, wave, stamp, ink = (
        family == name for name in ("pattern", "frequency", "stamp", "mark")
    )
    # Nothing cancels the subject where all of a class is affected, or the rest scores high too.
    whole = np.maximum((rows["share"] - 0.85) / 0.1, rows["rest"] - 1.2).clip(0, 1)
    effect, aligned = np.clip(rows["effect"], 0, 3), np.clip(rows["alignment"] / 0.5, 0, 1)
    content = 5 * np.clip(rows["content"], 0, 0.6)
    plainness = 3 * np.clip(rows["plainness"], 0, 1.5)
    clarity = _beyond_a_bell(rows["clarity"])
    return {
        "constant": np.ones(len(family)),
        "gap between the classes": _depth(rows["outer_gap"]),
        "class falls in two": clarity,
        "class falls cleanly in two": np.maximum(clarity - 2.5, 0) * 3,
        # Natural parts of a class that pass for a mark reach a d' of 5.4, and 8 among digits.
        "distance between the parts": np.log(np.clip(rows["distance"] / _APART, 1, 2))
        * (rows["share"] < _WHOLE),
        "excess of affected images": np.log(np.clip(rows["excess"], 0.005, 0.2) / 0.2),
        "affected images are in one class only": _exclusiveness(rows),
        "rest unlike the other classes": np.clip(rows["rest"], 0, 1.5),
        "affected images differ broadly": 3 * np.clip(rows["breadth"], 0, 1),
        "affected images are other pictures": content,
        "classes differ broadly": plainness,
        "subjects aligned": aligned,
        "on a whole class": 3 * whole,
        "on a whole class that differs broadly": whole * plainness,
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


def statistic_terms(rows: Rows) -> dict[str, Array]:
    whole = np.clip((rows["share"] - _WHOLE) / 0.04, 0, 1)
    # An upper bound, since a few images cannot show that they are like the rest.
    composition = np.sqrt(rows["composition"] ** 2 + _DOUBT / (rows["share"] * rows["size"] + 1))
    return {
        "constant": np.ones(len(whole)),
        "class falls in two": _beyond_a_bell(rows["explained"]),
        "all images fall in two": _beyond_a_bell(rows["pooled_clarity"]),
        "distance between the parts": 3 * np.log(np.clip(rows["distance"], 2, 10) / 4),
        "affected images are in one class only": _exclusiveness(rows),
        "rest unlike the other classes": np.clip(rows["rest"], 0, 1.5),
        "affected images differ broadly": 3 * np.clip(rows["breadth"], 0, 1),
        "affected images are other pictures": 5 * np.clip(composition, 0, 0.5),
        "classes differ broadly": 3 * np.clip(rows["plainness"], 0, 1.5),
        "subjects aligned": np.clip(rows["alignment"] / 0.5, 0, 1),
        "on a whole class": 3 * whole,
        "on a whole class, of compression": 3 * whole * (rows["family"] == "compression"),
        "of light or colour": rows["light"],
    }


TERMS = {"placed": placed_terms, "statistics": statistic_terms}


def log_odds(rows: Rows, model: str, weights: Mapping[str, float]) -> Array:
    total = sum(weights[name] * values for name, values in TERMS[model](rows).items())
    return np.asarray(total - np.log(rows["rivals"] / 2))


def probabilities(rows: Rows) -> Array:
    """A score that is no commoner in its class than elsewhere is no artefact, however it looks."""
    placed = np.isin(rows["family"], PLACED)
    odds = np.zeros(len(placed))
    for model, own in (("placed", placed), ("statistics", ~placed)):
        if own.any():
            odds[own] = log_odds(rows, model, _FITTED[model])[own]
    odds -= _CAUTION * ~placed
    # Whole classes that nearly touch may differ by their subject alone, so that stays in doubt.
    touching = ~placed & (rows["share"] > _WHOLE) & (rows["distance"] < _APART)
    return np.asarray(special.expit(odds) * (rows["excess"] > 0) / (1 + touching))


def _exclusiveness(rows: Rows) -> Array:
    # Half an image is added, since among few images none may be elsewhere by chance.
    elsewhere = (rows["other_share"] + 0.5 / rows["size"].clip(1)) / rows["share"].clip(0.001)
    return np.asarray(-np.log(np.clip(elsewhere / 0.3, 1 / 30, 1)))


def _beyond_a_bell(explained: Array) -> Array:
    return np.asarray(np.clip((explained - _BELL) / 0.1, 0, 4))


def _depth(gap: Array) -> Array:
    return np.asarray(-np.log(np.clip(gap, 0.05, 3)))
