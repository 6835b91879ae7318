"""Training one draw. Full-batch descent on the paper's data has a loop of its own, for speed."""

from collections.abc import Callable
from math import isfinite

import numpy as np

from featrace.arrays import Array
from featrace.theory.multiview import costs, recipe
from featrace.theory.multiview.draws import Draw
from featrace.theory.multiview.engines import DenseEngine, Engine, GramEngine
from featrace.theory.multiview.general.loop import train_together
from featrace.theory.multiview.objective import Objective
from featrace.theory.multiview.outcome import (
    Snapshot,
    Training,
    next_checkpoint,
    snapshot_stride,
    status_of,
)

_REPORT_EVERY = 16


def train(draw: Draw, engine: str = "auto") -> Training:
    """Train as the draw's settings say, with the engine "auto", "gram" or "dense".

    The batches and augmentations are drawn from the draw's seed, and are the same in both engines.
    """
    return train_reporting(draw, engine, None)


def train_reporting(draw: Draw, engine: str, advance: Callable[[int], None] | None) -> Training:
    """`train`, where `advance(count)` hears of the steps as they are taken."""
    if recipe.is_papers(draw.settings):
        return descend(draw, start_engine(draw, engine), advance)
    return train_together([draw], _fitting_engine(draw, engine), advance=advance)[0]


def start_engine(draw: Draw, engine: str) -> Engine:
    return DenseEngine(draw) if _fitting_engine(draw, engine) == "dense" else GramEngine(draw)


def _fitting_engine(draw: Draw, engine: str) -> str:
    settings = draw.settings
    name = costs.choose_engine(settings, engine)
    explicit = draw.vectors.shape[1] == settings.dimension
    costs.check_memory(costs.run_bytes(settings, name, explicit), settings, explicit)
    return name


# Overflow is how a run diverges, and that is reported in the result.
@np.errstate(over="ignore", invalid="ignore")
def descend(draw: Draw, engine: Engine, advance: Callable[[int], None] | None = None) -> Training:
    """Train with `engine`. `advance(count)` hears of the steps as they are taken."""
    settings, objective, tracked = draw.settings, Objective(draw), draw.noise.stop
    shrink = 1 - settings.eta * settings.weight_decay
    crossed_at, bar = np.full(tracked, np.nan), np.ones(tracked)
    history: list[tuple[int, Array, Array]] = []
    snapshots, stride = [], snapshot_stride(settings)
    reached_at, at_margin, checkpoint = None, None, 0
    for step in range(settings.steps + 1):
        response = objective.respond(engine.alignments)
        margins, alignments = response.margins, engine.alignments[:, :tracked]
        # count_nonzero and argmin cost a fraction of any and min, which shows in a 0.1 ms step.
        if np.count_nonzero(over := alignments >= bar):
            crossing = over.any(axis=0)
            crossed_at[crossing], bar[crossing] = step, np.nan
        worst = margins.item(margins.argmin())
        if reached_at is None and worst >= settings.margin:
            reached_at, at_margin = step, _snapshot(draw, engine, step)
        stopped = settings.stop and reached_at is not None
        last = stopped or step == settings.steps or not isfinite(worst)
        if last or step == checkpoint:
            if last or len(history) % stride == 0:
                snapshots.append(_snapshot(draw, engine, step))
            history.append((step, alignments.max(axis=0), margins))
            checkpoint = next_checkpoint(step)
        if last:
            break
        engine.step(objective.step_coefficients(response), shrink)
        if advance is not None and step % _REPORT_EVERY == _REPORT_EVERY - 1:
            advance(_REPORT_EVERY)

    checkpoints, race, past = (np.array(part) for part in zip(*history, strict=True))
    losses, accuracies = np.logaddexp(0, -past).mean(axis=1), (past > 0).mean(axis=1)
    outputs = response.outputs
    parts = [outputs[draw.views], outputs[draw.noise], objective.spurious_part(outputs)]
    return Training(
        draw,
        status_of(settings, margins, losses, snapshots[-1]),
        step,
        reached_at,
        margins,
        np.stack(parts, axis=1),
        crossed_at,
        checkpoints,
        race,
        losses,
        accuracies,
        engine,
        tuple(snapshots),
        at_margin,
    )


def _snapshot(draw: Draw, engine: Engine, step: int) -> Snapshot:
    gram = engine.filter_gram()
    return Snapshot(step, engine.alignments[:, : draw.features].copy(), gram, gram)
