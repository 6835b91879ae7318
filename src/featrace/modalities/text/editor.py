"""Edits texts and encodes them again. Only those that changed cost a pass of the encoder."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.evaluate.model import Augmented, Mitigation
from featrace.modalities.text.masking import Masking, Words
from featrace.models.text_encoder import TextEncoder

# A mitigation encodes at most this share of the training texts again, or this number.
_EDITED_SHARE, _LEAST_EDITED = 0.12, 200


@dataclass(frozen=True)
class Removal:
    words: Words


def features_of(encoder: TextEncoder, texts: pd.DataFrame) -> Array:
    """A pair also has the difference and the product of its fields, by which they are compared."""
    fields = [encoder.embed(texts[name].tolist()) for name in texts]
    if len(fields) == 1:
        return fields[0]
    first, second = fields
    # A product of unit vectors is far smaller than they are.
    product = first * second * np.float32(np.sqrt(first.shape[1]))
    return np.hstack([first, second, np.abs(first - second), product])


@dataclass(frozen=True, eq=False)
class TextEditor:
    """A transform is `Words`, which come from each row's partner, or a `Removal`."""

    texts: pd.DataFrame
    features: Array
    encoder: TextEncoder

    def edited(
        self,
        rows: Array,
        transforms: Sequence[Words | Removal],
        seed: int,
        partners: Array | None = None,
    ) -> Array:
        cells = self.texts.iloc[rows].to_numpy(object, copy=True)
        donors = self.texts.iloc[rows if partners is None else partners].to_numpy(object)
        for own in transforms:
            for place in np.ndindex(cells.shape):
                if isinstance(own, Removal):
                    cells[place] = own.words.masked(cells[place])
                else:
                    cells[place] = own.moved(cells[place], donors[place])
        return self._encoded(rows, cells)

    def augmented(
        self,
        mitigation: Mitigation,
        draw: Callable[[int], list[Array]],
        available: int,
        targets: Callable[[Array], Array],
        seed: int,
    ) -> Augmented:
        """Changed texts replace their originals, and those beyond the budget are left out."""
        masking: Masking = mitigation.augmentation
        generator = np.random.default_rng([seed, 13])
        rows = generator.permutation(np.concatenate(draw(available)))
        before = self.texts.iloc[rows].to_numpy(object)
        cells = before.copy()
        for field, texts in enumerate(before.T):
            donors = [[t for t in texts if re.search(own.pattern, t)] for own in masking.words]
            cells[:, field] = [masking(text, donors, generator) for text in texts]
        changed = (cells != before).any(axis=1)
        kept = ~changed | (changed.cumsum() <= max(_EDITED_SHARE * available, _LEAST_EDITED))
        rows = rows[kept]
        return Augmented(rows, self._encoded(rows, cells[kept]), targets(rows), replace=True)

    def _encoded(self, rows: Array, cells: Array) -> Array:
        features = self.features[rows]
        changed = (cells != self.texts.iloc[rows].to_numpy(object)).any(axis=1)
        if changed.any():
            features[changed] = features_of(self.encoder, pd.DataFrame(cells[changed]))
        return features
