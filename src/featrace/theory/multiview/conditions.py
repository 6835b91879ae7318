"""Whether the theorems apply to a run: Lemma 1 on the draw, Assumption 2 on the settings."""

from dataclasses import dataclass
from math import isqrt, log, sqrt

import numpy as np

from featrace.arrays import Array
from featrace.theory.multiview import cyclic
from featrace.theory.multiview.draws import Draw
from featrace.theory.multiview.recipe import require_papers_data
from featrace.theory.multiview.settings import Settings

# The lemma leaves its constants open. These are ours.
_FALSE_ALARMS = 1e-3  # for each union bound
_LEAST_LEAD = 0.25
_NORM_SLACK = 0.5
_NO_NOISE = 1e-100  # below this, inner products underflow
_PAIR_WORK = 10**10  # multiplications; a larger draw has only its first samples' pairs checked


@dataclass(frozen=True)
class Condition:
    """A quantity that should be at most `bound`, or at least `bound` if `lower`."""

    name: str
    quantity: str
    value: float
    bound: float
    lower: bool = False

    @property
    def holds(self) -> bool:
        return bool(self.value >= self.bound if self.lower else self.value <= self.bound)


def check_lemma_1(draw: Draw) -> tuple[Condition, ...]:
    """The five conditions at initialisation, each in units of its own standard deviation."""
    require_papers_data(draw.settings, "Lemma 1")
    settings, root_d = draw.settings, sqrt(draw.settings.dimension)
    alignments = draw.alignments(draw.filters) / settings.sigma_0
    lengths = np.linalg.norm(draw.filters, axis=1) / (settings.sigma_0 * root_d)
    conditions = [
        *_lead_and_size("1", "w.v / sigma_0", alignments[:, : settings.views]),
        _near_one("5", "|w| / (sigma_0 sqrt(d))", lengths),
    ]
    if (scale := settings.sigma_xi) > _NO_NOISE:
        noises = draw.vectors[draw.noise.start // draw.order : draw.noise.stop // draw.order]
        squares = draw.squared_norms()[draw.noise] / scale**2
        conditions[2:2] = [
            *_lead_and_size("2", "y w.xi / (sigma_0 sigma_xi)", alignments[:, draw.noise] / scale),
            _near_one("3", "|xi|^2 / sigma_xi^2", squares),
            _noise_pairs(draw, noises, scale**2 / root_d),
            _small(
                "4", "xi.v / (sigma_xi / sqrt(d))", noises[:, : settings.views] * root_d / scale
            ),
        ]
    return tuple(conditions)


@np.errstate(all="ignore")
def check_assumption_2(settings: Settings) -> tuple[Condition, ...]:
    """Each "a = o(b)" as the ratio a / b without logarithms. The proofs need it far below 1."""
    q, n, views, root_d = settings.q, settings.n, settings.views, sqrt(settings.d)
    noise, start = np.float64(settings.sigma_xi), np.float64(settings.sigma_0)
    rho = [*sorted(settings.rho, reverse=True), 0.0]
    ratios: list[tuple[str, str, float]] = [
        ("1", "sigma_xi^q / (n rho_1)", noise**q / (n * rho[0])),
        ("1", "n rho_2 / sigma_xi^q", n * rho[1] / noise**q),
        ("2", "1 / sigma_xi^q", 1 / noise**q),
        ("2", "sigma_xi^q / n", noise**q / n),
        ("3", "sigma_0 sigma_xi", start * noise),
        (
            "4",
            "n K / ((sigma_0 sigma_xi)^(q-1) sqrt(d))",
            n * views / ((start * noise) ** (q - 1) * root_d),
        ),
    ]
    if settings.alpha and settings.background_patches:
        time = max(n / noise**q, views) * start ** (2 - q)
        ceiling = noise * min(1 / root_d, start) / (time * settings.patches ** (1 / q))
        ratios += [
            ("5", "1 / (alpha P)", 1 / (settings.alpha * settings.patches)),
            (
                "5",
                "alpha eta T P^(1/q) / (sigma_xi min(1/sqrt(d), sigma_0))",
                settings.alpha / ceiling,
            ),
        ]
    degree = Condition("q", "q", q, 3.0, lower=True)
    return (*(Condition(name, what, float(ratio), 1.0) for name, what, ratio in ratios), degree)


def _lead_and_size(name: str, quantity: str, alignments: Array) -> list[Condition]:
    lead = float(alignments.max(axis=0).min())
    return [
        Condition(name, f"{quantity}, in the weakest leading channel", lead, _LEAST_LEAD, True),
        _small(name, quantity, alignments),
    ]


def _small(name: str, quantity: str, values: Array) -> Condition:
    largest = float(np.abs(values).max())
    return Condition(name, f"{quantity}, largest in size", largest, _union_bound(values.size))


def _near_one(name: str, quantity: str, ratios: Array) -> Condition:
    farthest = float(np.abs(ratios - 1).max())
    return Condition(name, f"{quantity}, farthest from 1 by", farthest, _NORM_SLACK)


def _noise_pairs(draw: Draw, noises: Array, deviation: float) -> Condition:
    checked = noises[: min(2000, max(2, isqrt(_PAIR_WORK // (noises.shape[1] * draw.order))))]
    largest = 0.0
    # Shifts past K/2 give the transposes of earlier ones.
    for places in range(draw.order // 2 + 1):
        products = checked @ cyclic.shift(checked, places, draw.order).T
        if places == 0:
            np.fill_diagonal(products, 0)
        largest = max(largest, float(np.abs(products).max()) / deviation)
    # A noise and its image under T^(K/2) have twice the usual variance.
    bound = _union_bound(len(checked) ** 2 * draw.order) * sqrt(1 + draw.settings.permuted)
    among = f" among the first {len(checked)}" if len(checked) < len(noises) else ""
    return Condition(
        "3", f"xi.xi' / (sigma_xi^2 / sqrt(d)), largest in size{among}", largest, bound
    )


def _union_bound(count: int) -> float:
    return sqrt(2 * log(2 * count / _FALSE_ALARMS))
