"""Which class each sample looks like, going by one feature alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array

NOT_EXAMINED = -1


@dataclass(frozen=True, eq=False)
class Sides:
    """`side` (N,) is a class. `against` is above zero where that is not the sample's own."""

    side: Array
    against: Array

    @classmethod
    def of(cls, count: int, rows: Array, classes: Array, own: Array, odds: Array) -> "Sides":
        """`odds` (rows, classes) are logs against each row's `own` column, and -inf in it."""
        side, against = np.full(count, NOT_EXAMINED), np.full(count, np.nan)
        against[rows] = np.logaddexp.reduce(odds, axis=1)
        side[rows] = classes[np.where(against[rows] > 0, odds.argmax(axis=1), own)]
        return cls(side, against)

    @property
    def odd(self) -> Array:
        """Which samples are counter-examples."""
        return np.asarray(self.against > 0)

    @property
    def examined(self) -> Array:
        return np.flatnonzero(self.side != NOT_EXAMINED)


# A fitted rule, which places every row whose label is not hidden.
Rule = Callable[[Array], Sides]
