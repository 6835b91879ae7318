"""Test error, by Monte Carlo in C dimensions.

Fresh noise is independent of the filters W, so its alignments are Gaussian with a covariance that
is a multiple of W W^T. No test sample is ever formed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from featrace.arrays import Array
from featrace.theory.multiview import recipe
from featrace.theory.multiview.activation import OwnActivation, activate
from featrace.theory.multiview.background import sample_background
from featrace.theory.multiview.outcome import Snapshot, Training
from featrace.theory.multiview.sampling import noise_lengths, stream
from featrace.theory.multiview.settings import Settings

_TEST_POINTS = 20_000
_CURVE_SHARE = 0.2  # of the test points, at each step of a curve
_FEWEST_POINTS = 500
_WORK = 20_000_000  # activations; test points are cut when each has many patches to list
_BATCH = 200_000  # activations at a time
_KEPT_NORMALS = 1_000_000

# The degree q of the paper's activation, or another function.
_Activation = float | OwnActivation


@dataclass(frozen=True, eq=False)
class Errors:
    """Test error: `by_view` (K,), `overall` (weighted by rho), and over how many `points`.

    `by_group` (2, 2) has rows y = +1 and -1, and columns without and with the spurious feature.
    """

    by_view: Array
    overall: float
    by_group: Array
    points: int


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """Test error at each of `steps` (T,): `by_view` (T, K), `overall` (T,), and `points` (T,)."""

    steps: Array
    by_view: Array
    overall: Array
    points: Array


def evaluate(training: Training, seed: int = 0) -> Errors:
    """The trained network's error on fresh samples. A margin of zero counts as an error.

    Test samples are clean: they are not augmented, and their labels are right.
    """
    return snapshot_errors(training, training.snapshots[-1], seed)


def error_curve(training: Training, seed: int = 0) -> ErrorCurve:
    """The test error on each view at the checkpoints of `training`.

    The last step is `evaluate(training, seed)`. The others share a fifth as many test points, so
    that the curve's shape is less noisy than its level.
    """
    *earlier, _ = training.snapshots
    errors = [snapshot_errors(training, snapshot, seed, _CURVE_SHARE) for snapshot in earlier]
    errors.append(evaluate(training, seed))
    return ErrorCurve(
        steps=np.array([snapshot.step for snapshot in training.snapshots]),
        by_view=np.array([each.by_view for each in errors]),
        overall=np.array([each.overall for each in errors]),
        points=np.array([each.points for each in errors]),
    )


def snapshot_errors(training: Training, snapshot: Snapshot, seed: int, share: float = 1) -> Errors:
    settings = training.draw.settings
    return _errors(settings, snapshot, training.activation or settings.q, seed, share)


def filter_errors(settings: Settings, filters: Array, q: float, rng: Generator) -> Errors:
    """The error of any filters (C, r) in a draw's coordinates. q = 1 is the linear model."""
    features, gram = filters[:, : settings.views + bool(settings.spurious)], filters @ filters.T
    return _errors(settings, Snapshot(0, features, gram, gram), q, rng, 1)


def _errors(
    settings: Settings, snapshot: Snapshot, psi: _Activation, source: int | Generator, share: float
) -> Errors:
    """`source` is a generator, or the seed of the test stream."""
    if not (np.isfinite(snapshot.gram).all() and np.isfinite(snapshot.features).all()):
        return Errors(np.full(settings.views, np.nan), np.nan, np.full((2, 2), np.nan), 0)
    channels = len(snapshot.gram)
    work = channels * (settings.noise_patches + settings.listed_patches) + settings.views
    pairs = int(share * min(max(_WORK // work, _FEWEST_POINTS), _TEST_POINTS // 2))
    batch = max(1, _BATCH // work)
    counts = tuple(min(batch, pairs - start) for start in range(0, pairs, batch))
    fresh = _FreshSamples(settings, snapshot, psi, source)
    if recipe.banks(settings) > 1:
        return _class_errors(settings, fresh, counts)
    if not callable(psi):
        return count_errors(settings, *_margins(settings, fresh, counts))

    # Only an odd activation treats the classes alike. Class -1 has the margins of its mirror image.
    mirrored = _FreshSamples(settings, snapshot, lambda z: -psi(-z), source)
    outputs, disturbances = _margins(settings, fresh, counts)
    negative, negative_disturbances = _margins(settings, mirrored, counts)
    # The spurious feature does not flip with the label.
    negative[settings.views :] = outputs[settings.views :]
    by_class = [
        _error_table(settings, outputs, disturbances)[:, 0],
        _error_table(settings, negative, negative_disturbances)[:, 1],
    ]
    return _weighted(settings, np.stack(by_class, axis=1), len(disturbances))


def _margins(
    settings: Settings, fresh: "_FreshSamples", counts: tuple[int, ...]
) -> tuple[Array, Array]:
    """What each feature adds to a margin, and draws of what the other patches add."""
    disturbances = []
    for dominant, opposite in fresh.dominant_noise(counts):
        rest = fresh.other_patches(0, dominant.shape[1])[0]
        disturbances += [rest + dominant[0], rest + opposite[0]]
    tested = fresh.on_features[0, : settings.views + bool(settings.spurious)]
    return tested, np.concatenate(disturbances)


class _FreshSamples:
    """What the patches of test samples add to each output, as arrays (banks, samples)."""

    def __init__(
        self, settings: Settings, snapshot: Snapshot, psi: _Activation, source: int | Generator
    ) -> None:
        self._settings, self._snapshot, self._psi, self._source = settings, snapshot, psi, source
        self._rng = source if isinstance(source, Generator) else stream(source, "test")
        self._minor_root = _root(snapshot.gram) if settings.minor_patches else None
        self.on_features = self._outputs(snapshot.features)

    def dominant_noise(self, counts: tuple[int, ...]) -> Iterator[tuple[Array, Array]]:
        """Each draw of the noise also serves with its sign flipped."""
        settings, root = self._settings, _root(self._snapshot.noise_gram)
        shapes = tuple((len(root), settings.noise_patches * count) for count in counts)
        normals: Iterator[Array] = (self._rng.standard_normal(shape) for shape in shapes)
        draws_more = settings.background_patches or settings.noise_spread or settings.extra_views
        small = len(root) * settings.noise_patches * sum(counts) <= _KEPT_NORMALS
        if small and not draws_more and not isinstance(self._source, Generator):
            normals = iter(_test_normals(self._source, shapes))
        for part in normals:
            noise = root @ part
            noise *= noise_lengths(settings, noise.shape[1], self._rng)
            outputs = self._summed(noise, settings.noise_patches)
            odd = not callable(self._psi)
            yield outputs, -outputs if odd else self._summed(-noise, settings.noise_patches)

    def other_patches(self, label: int, count: int) -> Array:
        """The background and the extra views of samples of one class."""
        settings, rng, banks = self._settings, self._rng, len(self.on_features)
        views = self._snapshot.features[:, label * settings.views : (label + 1) * settings.views]
        total = np.zeros((banks, count))
        if settings.background_patches:
            minor = np.empty((len(views), 0))
            if self._minor_root is not None:
                normals = rng.standard_normal((len(views), settings.minor_patches * count))
                minor = settings.sigma_zeta * (self._minor_root @ normals)
            total += self._background(views, minor, count)
        for strength in settings.extra_views or ():
            chosen = rng.choice(settings.views, count, p=settings.frequencies)
            total += self._outputs(strength * views)[:, chosen]
        return total

    def _background(self, views: Array, minor: Array, count: int) -> Array:
        settings, psi = self._settings, self._psi
        background = sample_background(
            settings, count, self._rng, settings.q if callable(psi) else psi
        )
        if not callable(psi):
            banks = np.split(np.arange(len(views)), len(self.on_features))
            return np.array([background.respond(views[own], minor[own], psi)[0] for own in banks])
        if background.views is None:
            return np.asarray(self._outputs(-settings.alpha * views) @ background.counts.T)
        inputs = views @ background.mixture.T + (minor if minor.size else 0)
        return self._summed(inputs, settings.background_patches)

    def _summed(self, alignments: Array, patches: int) -> Array:
        outputs = self._outputs(alignments)
        return np.asarray(outputs.reshape(len(outputs), patches, -1).sum(axis=1))

    def _outputs(self, alignments: Array) -> Array:
        by_bank = recipe.banks(self._settings), -1, alignments.shape[1]
        if callable(self._psi):
            return np.asarray(self._psi(alignments).reshape(by_bank).sum(axis=1))
        return np.array([activate(bank, self._psi)[0] for bank in alignments.reshape(by_bank)])


def _class_errors(settings: Settings, fresh: _FreshSamples, counts: tuple[int, ...]) -> Errors:
    """With M outputs, a sample is wrong if any rival's is as large as its own class's."""
    wrong = np.zeros(settings.views)
    signals = fresh.on_features.reshape(settings.classes, settings.classes, settings.views)
    for dominant, opposite in fresh.dominant_noise(counts):
        for label in range(settings.classes):
            rest = fresh.other_patches(label, dominant.shape[1])
            disturbances = np.hstack([rest + dominant, rest + opposite])
            for view in range(settings.views):
                logits = signals[:, label, view, None] + disturbances
                wrong[view] += np.count_nonzero((logits >= logits[label]).sum(axis=0) > 1)
    points = 2 * sum(counts)
    by_view = wrong / (points * settings.classes)
    return Errors(by_view, float(by_view @ settings.frequencies), np.full((2, 2), np.nan), points)


def _root(gram: Array) -> Array:
    variances, axes = np.linalg.eigh((gram + gram.T) / 2)
    # The symmetric root does not depend on the signs that eigh happens to choose.
    return np.asarray((axes * np.sqrt(variances.clip(0))) @ axes.T)


@lru_cache(maxsize=2)
def _test_normals(seed: int, shapes: tuple[tuple[int, int], ...]) -> tuple[Array, ...]:
    """The steps of a curve, and the runs of a batch, would all draw these same numbers."""
    rng = stream(seed, "test")
    return tuple(rng.standard_normal(shape) for shape in shapes)


def count_errors(settings: Settings, outputs: Array, disturbances: Array) -> Errors:
    """Errors from the model's `outputs` on each feature, and draws of the rest of the margin."""
    return _weighted(settings, _error_table(settings, outputs, disturbances), len(disturbances))


def _error_table(settings: Settings, outputs: Array, disturbances: Array) -> Array:
    """(K, 2, 2): by view, by class +1 and -1, and without and with the spurious feature."""
    spurious = outputs[-1] if settings.spurious else 0.0
    signals = outputs[: settings.views, None, None] + np.array([[0, spurious], [0, -spurious]])
    wrong = np.searchsorted(np.sort(disturbances), -signals, side="right")
    return np.asarray(wrong / len(disturbances))


def _weighted(settings: Settings, errors: Array, points: int) -> Errors:
    rates = np.array(settings.spurious or (0.0, 0.0))
    by_view = np.einsum("kyu,uy->k", errors, np.array([1 - rates, rates]) / 2)
    by_group = np.einsum("kyu,k->yu", errors, settings.frequencies)
    return Errors(by_view, float(by_view @ settings.frequencies), by_group, points)
