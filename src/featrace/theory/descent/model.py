"""The teacher-student model, the ways to train it, and what is measured."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from featrace.arrays import Array
from featrace.errors import InputError, nearest_names

METHODS = ("flow", "gd", "ridge", "slides")
# Quadrature nodes grow like 1 / (1 - momentum), and the work like their square.
MAX_MOMENTUM = 0.995
# With mini-batches the number of steps that are solved for grows in the same way.
MAX_BATCH_MOMENTUM = 0.99
LONGEST_TIME = 1e18


@dataclass(frozen=True)
class TeacherStudent:
    """z ~ N(0, I/d), y = z.w* + noise * eps, and a linear student that sees x = F'z.

    There are `alpha * d` samples. Block i holds the fraction `shares[i]` of the coordinates and
    `teacher[i]` of the teacher's energy (default: its share); F scales it by `scales[i]`. A block
    of scale 0 is hidden from the student. Training starts at w = 0 and minimises half the *sum* of
    squared residuals plus `weight_decay / 2 * |w|^2`.
    """

    alpha: float
    shares: Sequence[float] = (1.0,)
    scales: Sequence[float] = (1.0,)
    teacher: Sequence[float] | None = None
    noise: float = 0.0
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        check_number(self.alpha, "--alpha", 1e-6, 1e9)
        check_number(self.noise, "--noise", 0, 1e9)
        check_number(self.weight_decay, "--weight-decay", 0, 1e18)
        shares = _fractions(self.shares, "--shares")
        teacher = shares if self.teacher is None else _fractions(self.teacher, "--teacher")
        scales = _vector(self.scales, "--scales")
        for flag, values in (("--scales", scales), ("--teacher", teacher)):
            if len(values) != len(shares):
                raise InputError(
                    f"{flag} has {len(values)} values and --shares has {len(shares)}. "
                    "Give one for each block."
                )
        if shares.min() == 0:
            raise InputError("--shares holds a 0. Leave the empty block out.")
        visible = scales[scales > 0]
        if not len(visible) or visible.min() < 1e-9 or visible.max() > 1e9:
            raise InputError(
                "--scales must lie between 1e-9 and 1e9. Some may be 0, which hides a block."
            )
        for name, values in (("shares", shares), ("scales", scales), ("teacher", teacher)):
            object.__setattr__(self, name, tuple(values.tolist()))

    @property
    def variances(self) -> Array:
        return np.square(self.scales)

    @property
    def top_eigenvalue(self) -> float:
        """The upper edge of the spectrum of X'X as d grows."""
        from scipy.optimize import brentq

        shares, largest = np.asarray(self.shares), self.variances.max()
        relative = self.variances / largest

        def slope(gap: float) -> float:
            return float(self.alpha - shares @ (relative / (1 - relative + gap)) ** 2)

        low = 0.5 * math.sqrt(shares[relative.argmax()] / self.alpha)
        gap = brentq(slope, low, 2 / math.sqrt(self.alpha), xtol=1e-15)
        edge = (1 + gap) * (self.alpha + shares @ (relative / (1 - relative + gap)))
        return float(largest * edge)


@dataclass(frozen=True)
class Training:
    """A method and, for "gd", its step: w <- w - eta * gradient + momentum * (w - previous w).

    With a `batch_share` under 1, each step estimates the gradient from that share of the samples.
    """

    method: str = "flow"
    eta: float | None = None
    momentum: float = 0.0
    batch_share: float = 1.0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(
                f"There is no --method {self.method!r}. {nearest_names(str(self.method), METHODS)}"
            )
        check_number(self.momentum, "--momentum", 0, MAX_MOMENTUM)
        if self.eta is not None:
            check_number(self.eta, "--eta", 1e-30, 1e30)
        if self.method != "gd" and (self.eta is not None or self.momentum):
            raise InputError(
                f"--eta and --momentum have no meaning for --method {self.method}. "
                "Add --method gd, or leave them out."
            )
        check_number(self.batch_share, "--batch-share", 1e-9, 1)
        if self.batch_share < 1 and self.method != "gd":
            raise InputError(
                f"--batch-share has no meaning for --method {self.method}, which takes no steps. "
                "Add --method gd, or leave it out."
            )
        if self.batch_share < 1 and self.momentum > MAX_BATCH_MOMENTUM:
            raise InputError(
                f"With --batch-share, --momentum is at most {MAX_BATCH_MOMENTUM}. Lower it, or "
                "use the full batch."
            )

    def step_size(self, model: TeacherStudent) -> float:
        """`eta`, or else one over the top curvature. An unstable one is refused."""
        curvature = model.top_eigenvalue + model.weight_decay
        eta = 1 / curvature if self.eta is None else self.eta
        check_stable(eta, curvature, self.momentum, "--eta")
        return eta

    def checked_times(self, times: Sequence[float] | Array) -> Array:
        values = _vector(times, "--times")
        if values.max() > LONGEST_TIME or (values[values > 0] < 1 / LONGEST_TIME).any():
            raise InputError("--times must be 0, or lie between 1e-18 and 1e18.")
        if self.method == "gd" and (values != np.round(values)).any():
            raise InputError("--times counts steps with --method gd. Give whole numbers.")
        return values


@dataclass(frozen=True)
class Curves:
    """With u = F w: R = w*.u / d and Q = |u|^2 / d, for each time (rows) and block (columns).

    `test_error_block` is |u - w*|^2 / 2d within the block. `train_loss` is half the mean squared
    residual, without the penalty. `learned` is the fraction of a block's teacher that u holds.
    """

    t: Array
    R_block: Array
    Q_block: Array
    test_error_block: Array
    learned: Array
    train_loss: Array

    @property
    def R(self) -> Array:
        return np.asarray(self.R_block.sum(axis=-1))

    @property
    def Q(self) -> Array:
        return np.asarray(self.Q_block.sum(axis=-1))

    @property
    def test_error(self) -> Array:
        """(1 + Q - 2R) / 2, on labels without noise."""
        return np.asarray(self.test_error_block.sum(axis=-1))

    @property
    def classification_error(self) -> Array:
        """arccos(R / sqrt(Q)) / pi: how often the student's sign is not the teacher's.

        A student that is still 0 guesses, and errs half the time.
        """
        cosine = np.divide(self.R, np.sqrt(self.Q), out=np.zeros_like(self.R), where=self.Q > 0)
        return np.asarray(np.arccos(cosine.clip(-1, 1)) / np.pi)


def check_stable(step: float, curvature: float, momentum: float, flag: str) -> None:
    """Contour sums stay finite where training diverges, so they cannot be left to show it."""
    limit = 2 * (1 + momentum) / curvature
    if step >= limit:
        raise unstable(step, limit, flag)


def unstable(step: float, limit: float, flag: str) -> InputError:
    # Rounded down, so that the value named is itself accepted.
    unit = 10.0 ** (math.floor(math.log10(limit)) - 3)
    largest = math.floor(limit * (1 - 1e-9) / unit) * unit
    return InputError(
        f"{flag} {step:g} is unstable: training would diverge. The largest stable step size "
        f"is {largest:.4g}. Give a smaller one, or leave {flag} out."
    )


def check_number(value: object, flag: str, low: float, high: float, *, whole: bool = False) -> None:
    number = float(value) if isinstance(value, Real) else math.nan
    if not low <= number <= high or (whole and not number.is_integer()):
        kind = "whole number" if whole else "number"
        raise InputError(f"{flag} takes a {kind} from {low:g} to {high:g}, not {value!r}.")


def _vector(values: Sequence[float] | Array, flag: str) -> Array:
    try:
        vector = np.atleast_1d(np.asarray(values, dtype=float))
    except (TypeError, ValueError):
        raise InputError(f"{flag} takes a list of numbers, not {values!r}.") from None
    if vector.ndim != 1 or not len(vector) or not (np.isfinite(vector) & (vector >= 0)).all():
        raise InputError(f"{flag} takes a list of finite numbers, none of them negative.")
    return vector


def _fractions(values: Sequence[float], flag: str) -> Array:
    vector = _vector(values, flag)
    # Thirds typed as 0.333 should pass.
    if abs(vector.sum() - 1) > 2e-3:
        raise InputError(
            f"{flag} must sum to 1, and sums to {vector.sum():g}. Divide each value by the sum."
        )
    return np.asarray(vector / vector.sum())
