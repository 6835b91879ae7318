"""Who wins the race, and when, without training the network.

While the margins are small, a channel's alignment z with a basis vector follows
dz/dt = rate * z^(q-1), so it reaches 1 after climb / rate steps, where the climb is the
integral of dz / z^(q-1). The rate is eta n_k / 2N for a view and eta sigma_xi^2 / 2N for a noise.

Cutout and CutMix do not change that race, but keep it from ending. A view is shown without its own
noise for a share p of the steps, and then pulls as if its sample had never been memorised. So it
goes on climbing at p times its first rate. For long training and weight decay, see `pull`.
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
from featrace.theory.multiview.pull import Noise, Pull, pull_until, steps_to_climb
from featrace.theory.multiview.settings import Settings

CONFIDENCE = 0.9
_VIEW_AND_NOISE = 2
_NORMAL = NormalDist()
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_FOLLOWED_CHANNELS = 64


@dataclass(frozen=True, eq=False)
class Forecast:
    """The closed forms, for a typical initialisation and the expected number of samples a view.

    `learned_at` (K,), `memorised_at` and `spurious_at` are the steps at which each would reach
    strength 1 if it ran alone, and `stop_at` the step at which every margin is reached. A view with
    `cutoff_count` samples, a share `cutoff_frequency` of the training set, has an even chance of
    being learned; `chance` (K,) is each view's own. `copies_needed` (K,) is the least augmentation
    that lifts it to 90%: the samples of other views to copy into it, or None if all are too few.

    "Learned" means by the run's last step. `left_out` names the methods and kinds of data in use
    that have no formula: the forecast is that of the same run without them.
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
    """Full-batch descent on plain data that climbs as the run does, and the share `rescue`, p.

    `shrink` is the share of the weights that decay removes in a step.
    """

    settings: Settings
    eta: np.float64
    sigma_0: np.float64
    noise: np.float64
    rescue: float
    shrink: float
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
    """From the settings alone, for large d. Background patches are left out."""
    q, size, counts = settings.q, settings.training_size, settings.expected_counts
    race = _race(settings)
    noise, pace = race.noise, race.pace / (1 - race.rescue)
    view_climb = race.climb(1, 0.5)

    # Past 1 the alignment is the margin m, and the logistic factor falls as 1 / (1 + e^m).
    finish = max(settings.margin - 1 / q + np.exp(settings.margin) - np.exp(1 / q), 0) / 2
    last_noises = np.array([race.climb(noise, 1 / (count + 2)) for count in counts])
    fitted_at = np.fmin((view_climb + finish) / counts, (last_noises + finish) / noise**2)
    stop_at = float(pace * fitted_at[counts > 0].max())

    pull = _pull(race, stop_at)
    slowest_start = _start_of_climb(pull.longest_climb(counts), q) / race.sigma_0
    chance = np.nan_to_num([1 - _NORMAL.cdf(z) ** settings.channels for z in slowest_start])
    cutoff, needed = (pull.samples_for(race.climb(1, each)) for each in (0.5, 1 - CONFIDENCE))
    copies = np.ceil(needed - counts).clip(0)

    def alone(climb: np.float64, drive: Array | np.float64) -> Array:
        return steps_to_climb(np.asarray(climb), np.asarray(drive / pace), q, race.shrink)

    positive, negative = settings.spurious or (0.0, 0.0)
    rescued = _steps_to_rescue(race, view_climb / counts) if race.rescue else None
    return Forecast(
        learned_at=alone(view_climb, counts) if rescued is None else rescued,
        memorised_at=float(alone(race.climb(noise, 0.5), noise**2)),
        spurious_at=float(alone(view_climb, np.float64(settings.n * abs(positive - negative) / 2))),
        stop_at=stop_at,
        cutoff_count=float(cutoff),
        cutoff_frequency=float(cutoff / size),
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
    return _steps_to_rescue(race, _climb(starts.clip(0, 1), settings.q) / draw.counts)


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
    shrink = settings.eta * settings.weight_decay / (1 - settings.momentum)
    if rescue and shrink:
        shrink, left_out = 0.0, (*left_out, "weight_decay")
    return _Race(settings, eta, sigma_0, noise, rescue, shrink, left_out)


def _steps_to_rescue(race: _Race, climbs: Array) -> Array:
    """With Cutout or CutMix. `climbs` are each view's climb over its number of samples."""
    unopposed = race.pace * climbs / (1 - race.rescue)
    rescued = race.pace * (climbs - _pull_before_rescue(race)) / race.rescue
    return np.asarray(np.fmax(unopposed, rescued))


def _pull(race: _Race, stop_at: float) -> Pull:
    """What one sample does for its view before training ends."""
    settings = race.settings
    if race.rescue and not settings.stop:
        rescued = _pull_before_rescue(race) + race.rescue * settings.steps / race.pace
        return Pull.of(min(rescued, settings.steps / (race.pace / (1 - race.rescue))))
    ends_at_margin = settings.stop and not race.shrink and not stop_at > settings.steps
    if race.rescue or ends_at_margin:
        return Pull.of(_pull_of_a_sample(race))
    scale, quantiles = race.noise * race.sigma_0, (*_QUANTILES, _slowest_quantile(race))
    starts = tuple(tuple(scale * _channels(each, settings.channels)) for each in quantiles)
    noise = Noise(starts, float(race.noise), settings.q, float(2 / race.pace), race.shrink)
    return pull_until(noise, settings.steps, settings.margin if settings.stop else None)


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
    slowest = race.climb(noise, _slowest_quantile(race))
    total = margin + np.exp(margin) + 2 * (slowest - climbs).clip(0)
    final_margins = np.fmax(np.log(total - np.log(total)), margin)
    return np.float64((climbs + (final_margins - 1 / q).clip(0)).mean() / noise**2)


def _slowest_quantile(race: _Race) -> float:
    """Of the noises of a view at the cut-off, which has about sigma_xi^q samples."""
    return float(1 / (min(race.settings.n, race.noise**race.settings.q) + 2))


def _climb(start: Array, q: float) -> Array:
    """The integral of dz / z^(q-1) from `start` to 1."""
    return np.asarray(-np.log(start) if q == 2 else (start ** (2 - q) - 1) / (q - 2))


def _start_of_climb(length: Array, q: float) -> Array:
    return np.exp(-length) if q == 2 else (1 + (q - 2) * length) ** (1 / (2 - q))


def _channels(probability: float, channels: int) -> Array:
    """Typical first alignments of the best channels, where the leading one is at this quantile.

    The others matter in long training: they share the margin, so the leader grows less.
    """
    leading = _leading_channel(probability, channels)
    ranks = np.arange(1, min(channels, _FOLLOWED_CHANNELS))
    shares = _NORMAL.cdf(leading) * (1 - (ranks - 0.3) / (channels - 0.6))  # median ranks
    return np.array([leading, *map(_NORMAL.inv_cdf, shares)])


@lru_cache(maxsize=256)
def _leading_channel(probability: float, channels: int) -> np.float64:
    """A quantile of the largest of C standard normals, given that it is positive."""
    all_negative = 0.5**channels
    tail = -np.expm1(np.log(all_negative + probability * (1 - all_negative)) / channels)
    return np.float64(-_NORMAL.inv_cdf(float(tail)))
