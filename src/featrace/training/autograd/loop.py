"""Training a draw by autograd, with the record that the exact engines keep."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from featrace.arrays import Array
from featrace.theory.multiview import recipe
from featrace.theory.multiview.draws import Draw
from featrace.theory.multiview.general import network as exact
from featrace.theory.multiview.general.patches import NOISE, SPURIOUS, VIEW, patch_kinds
from featrace.theory.multiview.general.record import FinalState, Log, Race
from featrace.theory.multiview.outcome import Snapshot, Training, next_checkpoint, snapshot_stride
from featrace.training.autograd.batches import batches, written_out
from featrace.training.autograd.parts import Activation, Parts, make_optimizer, take_step
from featrace.training.undisturbed import fixed_draws


def train_by_autograd(
    draw: Draw, parts: Parts, advance: Callable[[int], None] | None = None
) -> Training:
    """Train in float64 on the CPU. The global generators are seeded, and put back afterwards."""
    # Overflow is how a run diverges, and that is reported in the result.
    with fixed_draws(draw.seed), torch.enable_grad(), np.errstate(over="ignore", invalid="ignore"):
        network = _Network(draw, parts)
        patches, labels = written_out(draw)
        record = _Record(draw, network, patches, labels)
        optimizer = make_optimizer(parts.optimizer, network.weight, draw.settings)

        def differentiate(x: Tensor, y: Tensor) -> Tensor:
            optimizer.zero_grad()
            loss = network.loss(x, y)
            loss.backward()
            return loss

        shown, step = batches(draw, patches, labels, parts.transform), 0
        while not record.ends_at(step):
            take_step(optimizer, partial(differentiate, *next(shown)))
            step += 1
            if advance is not None:
                advance(1)
        return replace(record.close(), activation=network.on_arrays if parts.activation else None)


class _Network:
    def __init__(self, draw: Draw, parts: Parts) -> None:
        self.weight = torch.tensor(draw.filters, requires_grad=True)
        self._activation = Activation(parts.activation, draw.settings)
        self._banks = recipe.banks(draw.settings)

    def outputs(self, patches: Tensor) -> Tensor:
        """(samples, P, banks): what each patch adds to each output."""
        hidden = self._activation(patches @ self.weight.T)
        return hidden.reshape(*hidden.shape[:-1], self._banks, -1).sum(dim=-1)

    def loss(self, patches: Tensor, labels: Tensor) -> Tensor:
        logits = self.outputs(patches).sum(dim=1)
        if self._banks > 1:
            return functional.cross_entropy(logits, labels)
        return functional.binary_cross_entropy_with_logits(logits[:, 0], (labels + 1) / 2)

    @torch.no_grad()
    def on_arrays(self, alignments: Array) -> Array:
        return self._activation(torch.from_numpy(alignments.T)).numpy().T


class _Record:
    """The race on the clean training set."""

    def __init__(self, draw: Draw, network: _Network, patches: Tensor, labels: Tensor) -> None:
        self._draw, self._network, self._patches = draw, network, patches
        self._targets = labels.numpy() if labels.ndim > 1 else (labels.numpy()[:, None] + 1) / 2
        self._race, self._log, self._checkpoint = Race([draw]), Log(draw), 0
        self._basis = torch.from_numpy(draw.basis())

    @torch.no_grad()
    def ends_at(self, step: int) -> bool:
        """Record this step, and say whether it is the last."""
        settings, log = self._draw.settings, self._log
        self._alignments = (self._basis @ self._network.weight.T).numpy()
        self._race.watch(self._alignments[None], step)
        is_event = step in (self._checkpoint, settings.steps)
        if log.at_margin is not None and not is_event:
            return False
        self._outputs = self._network.outputs(self._patches).numpy()
        logits = self._outputs.sum(axis=1)
        self._contrasts = exact.contrasts(logits, self._targets)
        self._margins = (self._contrasts * logits).sum(axis=1)
        worst = self._margins.min()
        if log.at_margin is None and worst >= settings.margin:
            log.at_margin = self._snapshot(step)
        stopped = settings.stop and log.at_margin is not None
        last = bool(stopped or step == settings.steps or not np.isfinite(worst))
        if last or is_event:
            if last or len(log.checkpoints) % snapshot_stride(settings) == 0:
                log.snapshots.append(self._snapshot(step))
            strengths = self._race.strengths(self._alignments[None], 0)
            loss, accuracy = exact.mean_loss(logits, self._targets), (self._margins > 0).mean()
            log.checkpoints.append((step, strengths, loss, float(accuracy)))
            self._checkpoint = next_checkpoint(step)
        return last

    def close(self) -> Training:
        shares = (self._outputs * self._contrasts[:, None]).sum(axis=2)
        kinds = patch_kinds(self._draw)
        parts = [shares.sum(axis=1, where=kinds == kind) for kind in (VIEW, NOISE, SPURIOUS)]
        state = FinalState(self._alignments.T, self._filters(), self._log.snapshots[-1].gram)
        crossed_at = self._race.crossed_at[0]
        return self._log.close(self._margins, np.stack(parts, axis=1), crossed_at, state)

    def _filters(self) -> Array:
        return self._network.weight.detach().numpy()

    def _snapshot(self, step: int) -> Snapshot:
        settings = self._draw.settings
        blocks = np.split(self._filters(), settings.blocks, axis=1)
        grams = np.array([block @ block.T for block in blocks])
        noise_gram = np.tensordot(recipe.noise_spectrum(settings), grams, 1)
        features = self._alignments[: self._draw.features].T.copy()
        return Snapshot(step, features, grams.sum(axis=0), noise_gram)
