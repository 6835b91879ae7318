"""The penalty on Q: gradient flow with a fading penalty on the student's squared outputs.

Q is the mean squared output on fresh inputs. Training can only penalise its stand-in |Xw|^2, which
multiplies X'X by 1 + gamma(t). The iterate is still a function of X'X, so the limit is exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.theory.descent.exact import flow_contour, mixture_curves
from featrace.theory.descent.model import Curves, TeacherStudent, Training, check_number

# gamma is held constant on pieces over which it falls by at most this fraction of its start.
_PIECES = 1000


@dataclass(frozen=True)
class OutputPenalty:
    """gamma(t) = strength * log2(1 + exp(-t / fade)), the authors' schedule."""

    strength: float
    fade: float

    def __post_init__(self) -> None:
        check_number(self.strength, "strength", 0, 100)
        check_number(self.fade, "fade", 1e-30, 1e30)

    def at(self, times: Array) -> Array:
        return np.asarray(self.strength * np.log2(1 + np.exp(-times / self.fade)))


def penalised_curves(
    model: TeacherStudent,
    times: Sequence[float] | Array,
    penalty: OutputPenalty,
    *,
    groups: Sequence[int] | Array | None = None,
) -> Curves:
    """Gradient flow on the training loss plus gamma(t) / 2 * |Xw|^2.

    Args:
        model: The data, the teacher and the weight decay.
        times: When to measure, in any order.
        penalty: The schedule gamma(t).
        groups: A label for each block. Blocks with one label are reported as one, which is faster
            for a long spectrum.
    """
    t = Training().checked_times(times)
    contour = flow_contour(model, t.max())
    levels = np.r_[np.arange(1, _PIECES) / _PIECES, np.geomspace(1e-9, 1 / _PIECES, 30)]
    edges = np.unique(np.r_[0, t, -penalty.fade * np.log(2**levels - 1)])
    edges = edges[edges <= t.max()]
    lengths = np.diff(edges)
    gamma = penalty.at(edges[:-1] + lengths / 2)

    response = np.zeros((len(edges), len(contour.penalties)), dtype=complex)
    for piece, length in enumerate(lengths):
        rate = (1 + gamma[piece]) * contour.penalties - model.weight_decay
        change = np.expm1(rate * length)
        response[piece + 1] = response[piece] * (1 + change) + change / rate
    weights = response[np.searchsorted(edges, t)] * contour.measure
    return mixture_curves(model, t, contour.penalties, weights, groups)
