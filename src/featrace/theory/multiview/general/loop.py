"""The training loop. A run's result does not depend on the runs beside it, but for rounding."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from featrace.arrays import Array
from featrace.theory.multiview import recipe
from featrace.theory.multiview.costs import CHOICES_AT_ONCE
from featrace.theory.multiview.draws import Draw
from featrace.theory.multiview.general import network as net
from featrace.theory.multiview.general.choices import (
    Choices,
    choices_key,
    choose,
    shown_patches,
    side_by_side,
)
from featrace.theory.multiview.general.injection import InjectedWeights
from featrace.theory.multiview.general.patches import (
    NOISE,
    SPURIOUS,
    VIEW,
    Patches,
    by_block,
    clean_patches,
    stack,
)
from featrace.theory.multiview.general.record import FinalState, Log, Race
from featrace.theory.multiview.general.weights import DenseWeights, GramWeights, Weights
from featrace.theory.multiview.outcome import Snapshot, Training, next_checkpoint, snapshot_stride
from featrace.theory.multiview.settings import Settings

ORTHOGONAL = "orthogonal"
_EQUAL = (
    *("n", "views", "channels", "q", "classes", "blocks", "noise_patches", "extra_views"),
    *("augment", "permute", "copies", "batch_size", "listed_patches", "minor_patches"),
)
_ON_OR_OFF = (*recipe.LATE_METHODS, "momentum", "spurious", "background_patches")


def shape_key(settings: Settings) -> tuple[Any, ...]:
    """Runs with equal keys, in draws with equally many coordinates, can train together."""
    return (
        *(getattr(settings, name) for name in _EQUAL),
        *(bool(getattr(settings, name)) for name in _ON_OR_OFF),
        bool(recipe.patchwise(settings)) and settings.patches,
        bool(settings.inject) and settings.dimension,
    )


# Overflow is how a run diverges, and that is reported in the result.
@np.errstate(over="ignore", invalid="ignore")
def train_together(
    draws: Sequence[Draw],
    engine: str,
    *,
    history: bool = True,
    advance: Callable[[int], None] | None = None,
) -> list[Training]:
    """Train draws of one `shape_key` with "gram", "dense" or ORTHOGONAL.

    Without `history`, only the first and the last step are checkpoints.
    """
    batch, checkpoint = _Batch(draws, engine), 0
    for step in count():
        within = step % CHOICES_AT_ONCE
        if within == 0:
            batch.drop_finished()
            shown = batch.next_patches()
            if advance is not None and step:
                advance(CHOICES_AT_ONCE)
        batch.observe(step, is_checkpoint=step == checkpoint)
        if len(batch.finished) == len(draws):
            break
        if history and step == checkpoint:
            checkpoint = next_checkpoint(step)
        batch.update(None if shown is None else shown[within])
    return [batch.finished[draw] for draw in draws]


class _Batch:
    """The runs that are being trained. A finished one is carried along until it is dropped."""

    def __init__(self, draws: Sequence[Draw], engine: str) -> None:
        settings = self._settings = draws[0].settings
        self.finished: dict[Draw, Training] = {}
        self._weights = _weights(draws, engine)
        self._network, self._race = net.network_for(settings), Race(draws)
        self._logs = [Log(draw) for draw in draws]
        tables, kinds = zip(*map(clean_patches, draws), strict=True)
        self._table, self._kinds = stack(tables), np.array(kinds)
        self._streams: dict[tuple[Any, ...], Iterator[Choices]] = {}
        self._is_random = bool(
            settings.batch_size or settings.permute or recipe.late_methods(settings)
        )
        self._index_runs()

    def _index_runs(self) -> None:
        each = [log.draw.settings for log in self._logs]
        self._rates = np.reshape([one.eta / recipe.batch_size(one) for one in each], (-1, 1, 1))
        self._caps = np.array([one.steps for one in each])
        self._stops = np.array([one.stop for one in each])
        self._live = np.ones(len(each), bool)
        # The margin that each run has yet to reach, or NaN.
        self._goals = np.array([one.margin for one in each])
        self._goals[[log.at_margin is not None for log in self._logs]] = np.nan
        self._awaits_margin, self._next_cap = not np.isnan(self._goals).all(), self._caps.min()
        _, blocks, self._size, _ = self._weights.alignments.shape
        self._clean = by_block(self._table, np.ones((1, 1, blocks)), self._size)

    def drop_finished(self) -> None:
        if self._live.all():
            return
        runs = np.flatnonzero(self._live)
        self._weights.keep(runs)
        self._race.keep(runs)
        self._logs = [self._logs[run] for run in runs]
        self._table, self._kinds = self._table[runs], self._kinds[runs]
        self._index_runs()

    def next_patches(self) -> Patches | None:
        """What the next few steps show, or None if that is the training set as it is."""
        if not self._is_random:
            return None
        keys = [choices_key(log.draw.settings, log.draw.seed) for log in self._logs]
        for key, log in zip(keys, self._logs, strict=True):
            if key not in self._streams:
                self._streams[key] = choose(log.draw.settings, log.draw.seed)
        chosen = {key: next(self._streams[key]) for key in set(keys)}
        return shown_patches(self._table, side_by_side([chosen[key] for key in keys]), self._size)

    def observe(self, step: int, is_checkpoint: bool) -> None:
        """Record this step, and finish the runs that end at it."""
        self._network.look(self._weights.alignments)
        self._whole = net.sum_along(self._weights.alignments, axis=1)
        self._race.watch(self._whole, step)
        # The clean samples are a cost of their own when the steps show others.
        is_event = is_checkpoint or step >= self._next_cap
        if self._is_random and not (self._awaits_margin or is_event):
            return
        self._outputs = self._network.outputs(self._clean)
        self._logits = net.sum_along(self._outputs, axis=2)
        self._contrasts = net.contrasts(self._logits, self._clean.targets)
        self._margins = net.sum_along(self._contrasts * self._logits, axis=2)
        worst = self._margins.min(axis=1)
        reached, broken = worst >= self._goals, self._live & ~np.isfinite(worst)
        if is_event or np.count_nonzero(reached | broken):
            ending = self._live & (broken | (reached & self._stops) | (step >= self._caps))
            self._record(step, reached, self._live if is_checkpoint else ending, ending)

    def _record(self, step: int, reached: Array, logged: Array, ending: Array) -> None:
        for run in np.flatnonzero(reached | logged).tolist():
            log = self._logs[run]
            if reached[run]:
                log.at_margin = self._snapshot(run, step)
            if not logged[run]:
                continue
            if ending[run] or len(log.checkpoints) % snapshot_stride(self._settings) == 0:
                log.snapshots.append(self._snapshot(run, step))
            loss = net.mean_loss(self._logits[run], self._clean.targets[run])
            accuracy = float((self._margins[run] > 0).mean())
            log.checkpoints.append((step, self._race.strengths(self._whole, run), loss, accuracy))
            if ending[run]:
                self.finished[log.draw] = self._close(run)
        self._live = self._live & ~ending
        self._goals[reached | ending] = np.nan
        self._awaits_margin = not np.isnan(self._goals).all()
        self._next_cap = self._caps.min(where=self._live, initial=self._caps.max())

    def _snapshot(self, run: int, step: int) -> Snapshot:
        draw, grams = self._logs[run].draw, self._weights.grams(run)
        gram = noise_gram = grams.sum(axis=0)
        if draw.settings.noise_spectrum:
            noise_gram = np.tensordot(recipe.noise_spectrum(draw.settings), grams, 1)
        return Snapshot(step, self._whole[run, : draw.features].T.copy(), gram, noise_gram)

    def _close(self, run: int) -> Training:
        log = self._logs[run]
        shares = (self._outputs[run] * self._contrasts[run, :, None]).sum(axis=2)
        parts = [shares.sum(1, where=self._kinds[run] == kind) for kind in (VIEW, NOISE, SPURIOUS)]
        alignments, filters = self._whole[run].T.copy(), self._weights.filters(run)
        return log.close(
            self._margins[run].copy(),
            np.stack(parts, axis=1),
            self._race.crossed_at[run],
            FinalState(alignments, filters, log.snapshots[-1].gram),
        )

    def update(self, shown: Patches | None) -> None:
        if shown is None:
            logits, targets = self._logits, self._clean.targets
        else:
            injected = self._weights.inject(shown.repeats[0].size)
            logits = net.sum_along(self._network.outputs(shown, injected), axis=2)
            targets = shown.targets
        pulls = self._rates * (targets - net.probabilities(logits))
        self._weights.step(*self._network.gradient(pulls))


def _weights(draws: Sequence[Draw], engine: str) -> Weights:
    if draws[0].settings.inject:
        return InjectedWeights(draws)
    if engine == "dense":
        return DenseWeights(draws)
    return GramWeights(draws, orthogonal=engine == ORTHOGONAL)
