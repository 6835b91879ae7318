"""The visual attributes that images are scored on: ours, and the user's."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.checks.base import NO_VALUE
from featrace.errors import InputError

# Vision-language models are trained to be read as logits at about this multiple of their cosines.
LOGIT_SCALE = 100
# How far a value's logit may lie below that of the subject. With SigLIP, true ones in CelebA, PACS
# and Waterbirds lie within 2, and those that do not apply 3 to 12 below.
_BELOW_THE_SUBJECT = 2.0


@dataclass(frozen=True, eq=False)
class Attribute:
    """`values` has each one's phrases. `otherwise` is the value of an image that none of them fits.

    With None, the best of them holds in any case. about: the kinds of subject, or None for all.
    """

    values: Mapping[str, Sequence[str]]
    otherwise: str | None
    about: Sequence[str] | None = None


def attributes(words: Sequence[str] = (), pairs: Sequence[str] = ()) -> dict[str, Attribute]:
    """By name. Each of `words` is there or not, and each of `pairs` is "one end/the other"."""
    found = {}
    for name, own in _bank()["attributes"].items():
        values = {v: list(map(own["prompt"].format, said)) for v, said in own["values"].items()}
        found[name] = Attribute(values, own.get("otherwise", NO_VALUE), own["about"])
    found |= {word: Attribute({word: [photo_of(word)]}, "anything else") for word in words}
    return found | {
        pair: Attribute({e: [photo_of(e)] for e in _ends(pair)}, None) for pair in pairs
    }


def logits_of(
    bank: Mapping[str, Attribute], cosines: Callable[[list[str]], Array]
) -> dict[str, pd.DataFrame]:
    """For each attribute, (images, values). `cosines` gives (images, phrases)."""
    kind_of = {photo_of(own): kind for kind, every in _bank()["subjects"].items() for own in every}
    subjects = list(kind_of)
    said = [phrase for own in bank.values() for value in own.values.values() for phrase in value]
    phrases = list(dict.fromkeys([*subjects, *said]))
    logits = pd.DataFrame(LOGIT_SCALE * cosines(phrases), columns=phrases)
    floor, tables = logits[subjects].max(axis=1) - _BELOW_THE_SUBJECT, {}
    kinds = logits[subjects].idxmax(axis=1).map(kind_of)
    for name, own in bank.items():
        columns = {value: logits[list(said)].max(axis=1) for value, said in own.values.items()}
        if own.otherwise is not None:
            columns[own.otherwise] = np.maximum(columns.get(own.otherwise, floor), floor)
        tables[name] = table = pd.DataFrame(columns)
        if own.about is not None:
            table[NO_VALUE] = table.get(NO_VALUE, -np.inf)
            table.loc[~kinds.isin(own.about), NO_VALUE] = np.inf
    return tables


def photo_of(words: str) -> str:
    return f"a photo of {words}"


def _ends(pair: str) -> list[str]:
    ends = [end.strip() for end in pair.split("/")]
    if len(ends) < 2 or not all(ends) or len(set(ends)) < len(ends):
        raise InputError(
            f"--attribute {pair!r} needs two different ends with a slash between them, such as "
            '"a mole with a ruler/a mole alone".'
        )
    return ends


@cache
def _bank() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "attributes.toml").read_text())
