"""Who wins the race, and when, without training the network.

While the margins are small, a channel's alignment z with a basis vector follows
dz/dt = rate * z^(q-1), so it reaches 1 after climb / rate steps, where the climb is the
integral of dz / z^(q-1). The rate is eta n_k / 2N for a view and eta sigma_xi^2 / 2N for a noise.

Cutout and CutMix do not change that race, but keep it from ending. A view is shown without its own
noise for a share p of the steps, and then pulls as if its sample had never been memorised. So it
goes on climbing at p times its first rate.
"""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.theory.multiview import recipe
from featrace.theory.multiview.descent import descend
from featrace.theory.multiview.draws import Draw
from featrace.theory.multiview.engines import GramEngine
from featrace.theory.multiview.general.loop import ORTHOGONAL, train_together
from featrace.theory.multiview.outcome import Training
from featrace.theory.multiview.settings import Settings

CONFIDENCE = 0.9
_VIEW_AND_NOISE = 2
_NORMAL = NormalDist()
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


@dataclass(frozen=True, eq=False)
class Forecast:
    """The closed forms, for a typical initialisation and the expected number of samples a view.

    `learned_at` (K,), `memorised_at` and `spurious_at` are the steps at which each would reach
    strength 1 if it ran alone, and `stop_at` the step at which every margin is reached. A view with
    `cutoff_count` samples, a share `cutoff_frequency` of the training set, has an even chance of
    being learned; `chance` (K,) is each view's own. `copies_needed` (K,) is the least augmentation
    that lifts it to 90%: the samples of other views to copy into it, or None if all are too few.

    With Cutout or CutMix, "learned" means by the last step. `left_out` names the methods and kinds
    of data in use that have no formula: the forecast is that of the same run without them.
    """

    learned_at: Array
    memorised_at: float
    spurious_at: float
    stop_at: float
    cutoff_count: float
    cutoff_frequency: float
    chance: Array
    copies_needed: tuple[int | None, ...]
    left_out: tuple[str, ...]

    @property
    def learned(self) -> Array:
        return self.chance >= 0.5


@dataclass(frozen=True)
class _Race:
    """Full-batch descent on plain data that climbs as the run does, and the share `rescue`, p."""

    settings: Settings
    eta: np.float64
    sigma_0: np.float64
    noise: np.float64
    rescue: float
    left_out: tuple[str, ...]

    @property
    def pace(self) -> np.float64:
        return 2 * self.settings.training_size / self.eta

    def climb(self, length: float, quantile: float) -> np.float64:
        """The climb from a quantile of the first strength of a vector of this length."""
        start = length * self.sigma_0 * _leading_channel(quantile, self.settings.channels)
        return np.float64(_climb(np.minimum(start, 1), self.settings.q))


@np.errstate(all="ignore")  # What cannot happen takes an infinite time.
def forecast(settings: Settings) -> Forecast:
    """From the settings alone, for large d. Background patches and weight decay are left out."""
    q, size, counts = settings.q, settings.training_size, settings.expected_counts
    race = _race(settings)
    noise, pace = race.noise, race.pace / (1 - race.rescue)

    view_climb, pull = race.climb(1, 0.5), _pull_of_a_sample(race)
    if race.rescue and not settings.stop:
        rescued = _pull_before_rescue(race) + race.rescue * settings.steps / race.pace
        pull = min(rescued, settings.steps / pace)
    slowest_start = _start_of_climb(counts * pull, q) / race.sigma_0
    chance = np.nan_to_num([1 - _NORMAL.cdf(z) ** settings.channels for z in slowest_start])
    needed = race.climb(1, 1 - CONFIDENCE) / pull
    copies = np.ceil(needed - counts).clip(0)

    # Past 1 the alignment is the margin m, and the logistic factor falls as 1 / (1 + e^m).
    finish = max(settings.margin - 1 / q + np.exp(settings.margin) - np.exp(1 / q), 0) / 2
    last_noises = np.array([race.climb(noise, 1 / (count + 2)) for count in counts])
    fitted_at = np.fmin((view_climb + finish) / counts, (last_noises + finish) / noise**2)
    positive, negative = settings.spurious or (0.0, 0.0)
    spurious_count = np.float64(settings.n * abs(positive - negative) / 2)
    return Forecast(
        learned_at=_steps_to_learn(race, view_climb / counts),
        memorised_at=float(pace * race.climb(noise, 0.5) / noise**2),
        spurious_at=float(pace * view_climb / spurious_count),
        stop_at=float(pace * fitted_at[counts > 0].max()),
        cutoff_count=float(view_climb / pull),
        cutoff_frequency=float(view_climb / pull / size),
        chance=chance,
        copies_needed=tuple(int(count) if needed <= settings.n else None for count in copies),
        left_out=race.left_out,
    )


def forecast_draw(draw: Draw) -> Training:
    """The race from this draw's initial alignments, as if its basis were orthogonal.

    Each alignment then follows its own recursion, tied to the others only through the margins.
    That costs N C a step, needs no inner product between samples, and is exact as d grows.
    """
    if draw.settings.inject:
        raise InputError(
            "Injected noise has no fixed basis to forecast in. Train the draw instead."
        )
    if not recipe.is_papers(draw.settings):
        return train_together([draw], ORTHOGONAL)[0]
    squared_norms = draw.squared_norms()
    return descend(draw, GramEngine(draw, lambda coefficients: coefficients * squared_norms))


@np.errstate(all="ignore")
def rescued_at(draw: Draw) -> Array | None:
    """(K,): the closed form of Cutout and CutMix, from this draw's counts and initial alignments.

    None if neither is in use, or if the formula leaves out something else that is.
    """
    settings, race = draw.settings, _race(draw.settings)
    if not race.rescue or race.left_out or settings.smooth:
        return None
    starts = draw.alignments(draw.filters)[:, : settings.views].max(axis=0)
    return _steps_to_learn(race, _climb(starts.clip(0, 1), settings.q) / draw.counts)


def _race(settings: Settings) -> _Race:
    """Mini-batches and permutation on the fly keep the mean gradient, so they change nothing."""
    covered = {"view_energy"}
    eta, sigma_0 = np.float64(settings.eta / (1 - settings.momentum)), np.float64(settings.sigma_0)
    noise, rescue = np.float64(settings.sigma_xi), 0.0
    if settings.smooth and settings.smooth_chance == 1:
        # A fixed filter only changes the lengths of the views and of the noise.
        squared_gains = np.square(settings.smooth)
        view_gain = np.sqrt(squared_gains @ recipe.view_energy(settings))
        noise *= np.sqrt((squared_gains * recipe.noise_spectrum(settings)).mean()) / view_gain
        eta, sigma_0 = eta * view_gain**2, sigma_0 * view_gain
        covered.add("smooth")
    patches = recipe.patch_count(settings)
    alone = settings.noise_patches == 1 and not (
        settings.mixup or settings.cutout * settings.cutmix
    )
    if alone and settings.cutout:
        rescue = settings.cutout / patches
        covered.add("cutout")
    elif alone and settings.cutmix and patches == _VIEW_AND_NOISE:
        # Half of the mixed samples hold a view without its noise, and their soft targets halve
        # the pull, whatever the other patch's margin is.
        rescue = settings.cutmix / 4
        covered.add("cutmix")
    # At large d the noise's spectrum changes neither its length nor its initial alignments.
    covered.add("noise_spectrum")
    in_use = (*recipe.late_methods(settings), *recipe.richer_data(settings))
    left_out = tuple(name for name in in_use if name not in covered)
    return _Race(settings, eta, sigma_0, noise, rescue, left_out)


def _steps_to_learn(race: _Race, climbs: Array) -> Array:
    """`climbs` are each view's climb over its number of samples."""
    unopposed = race.pace * climbs / (1 - race.rescue)
    if not race.rescue:
        return np.asarray(unopposed)
    rescued = race.pace * (climbs - _pull_before_rescue(race)) / race.rescue
    return np.asarray(np.fmax(unopposed, rescued))


def _pull_before_rescue(race: _Race) -> np.float64:
    """Of the 1 - p of the steps that show the noise, 1 - 2 p show the view beside it."""
    return _pull_of_a_sample(race) * (1 - 2 * race.rescue) / (1 - race.rescue)


def _pull_of_a_sample(race: _Race) -> np.float64:
    """How far one sample makes its view climb before its own noise has fitted it.

    The noise climbs to 1, and then on to whatever margin m it has when the slowest sample of a view
    at the cut-off is fitted. Meanwhile m + e^m grows twice as fast as that one climbs.
    """
    noise, q, margin = race.noise, race.settings.q, race.settings.margin
    climbs = np.array([race.climb(noise, quantile) for quantile in _QUANTILES])
    slowest = race.climb(noise, 1 / (min(race.settings.n, noise**q) + 2))
    total = margin + np.exp(margin) + 2 * (slowest - climbs).clip(0)
    final_margins = np.fmax(np.log(total - np.log(total)), margin)
    return np.float64((climbs + (final_margins - 1 / q).clip(0)).mean() / noise**2)


def _climb(start: Array, q: float) -> Array:
    """The integral of dz / z^(q-1) from `start` to 1."""
    return np.asarray(-np.log(start) if q == 2 else (start ** (2 - q) - 1) / (q - 2))


def _start_of_climb(length: Array, q: float) -> Array:
    return np.exp(-length) if q == 2 else (1 + (q - 2) * length) ** (1 / (2 - q))


@lru_cache(maxsize=256)
def _leading_channel(probability: float, channels: int) -> np.float64:
    """A quantile of the largest of C standard normals, given that it is positive."""
    all_negative = 0.5**channels
    tail = -np.expm1(np.log(all_negative + probability * (1 - all_negative)) / channels)
    return np.float64(-_NORMAL.inv_cdf(float(tail)))
