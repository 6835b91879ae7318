"""Two ways to hold the filters. Gradient descent only ever adds basis vectors to them."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from featrace.arrays import Array
from featrace.theory.multiview import cyclic
from featrace.theory.multiview.draws import Draw
from featrace.theory.multiview.outcome import State


class Engine(State, Protocol):
    def step(self, coefficients: Array, shrink: float) -> None:
        """W = shrink W + coefficients @ basis."""


class DenseEngine:
    """Holds the filters themselves. A step costs N C d."""

    def __init__(self, draw: Draw) -> None:
        self._basis = draw.basis()
        self._filters = draw.filters.copy()
        self.alignments = self._filters @ self._basis.T

    def step(self, coefficients: Array, shrink: float) -> None:
        if shrink != 1:
            self._filters *= shrink
        self._filters += coefficients @ self._basis
        np.matmul(self._filters, self._basis.T, out=self.alignments)

    def filters(self) -> Array:
        return self._filters

    def filter_gram(self) -> Array:
        gram: Array = self._filters @ self._filters.T
        return gram


class GramEngine:
    """Holds W = c W(0) + A basis as c and A. A step costs N^2 C, whatever d is.

    `product` multiplies by the basis's Gram matrix, or by a stand-in for it.
    """

    def __init__(self, draw: Draw, product: Callable[[Array], Array] | None = None) -> None:
        self._draw = draw
        self._product = product or cyclic.gram_product(draw.vectors, draw.order)
        self._initial = draw.alignments(draw.filters)
        self._initial_gram = draw.filters @ draw.filters.T
        self._kept = 1.0
        self._added = np.zeros_like(self._initial)
        self.alignments = self._initial.copy()

    def step(self, coefficients: Array, shrink: float) -> None:
        if shrink != 1:
            self._kept *= shrink
            self._added *= shrink
            self.alignments *= shrink
        self._added += coefficients
        self.alignments += self._product(coefficients)

    def filters(self) -> Array:
        draw = self._draw
        filters = self._kept * draw.filters
        for places in range(draw.order):
            added = self._added[:, places :: draw.order] @ draw.vectors
            filters += cyclic.shift(added, places, draw.order)
        return filters

    def filter_gram(self) -> Array:
        gram: Array = (
            self._kept**2 * self._initial_gram
            + self._kept * self._initial @ self._added.T
            + self._added @ self.alignments.T
        )
        return gram
