"""Classes that are wholly from a source of their own, and all the traces that this has left."""

from dataclasses import dataclass, replace

import numpy as np

from featrace.arrays import Array
from featrace.cues.cue import WHOLE_CLASS, Cue
from featrace.data.split import LEAST_PER_CLASS
from featrace.represent.headers import ASPECT
from featrace.represent.metadata import SOURCE
from featrace.stats.association import agreement

# A trace of the source may be faint, but most of its carriers lie on one side of the divide.
_TRACE = 0.5


@dataclass(frozen=True, eq=False)
class OwnSource:
    """`witness` is on every sample of `classes` and on no other, or else the other way round.

    traces: the other cues that follow the same divide.
    """

    classes: tuple[int, ...]
    witness: Cue
    traces: tuple[Cue, ...]


def own_sources(cues: list[Cue], labels: Array, rows: Array) -> list[OwnSource]:
    """A subject cannot cause a file's header or a site. It can cause a colour or a texture.

    So pixels bear witness only where two kinds of processing divide the same classes.
    """
    divides: dict[tuple[int, ...], list[Cue]] = {}
    for cue in cues:
        if cue.flagged and (sides := _sides(cue, labels, rows)):
            known = [side for side in sides if side in divides]
            divides.setdefault(known[0] if known else min(sides, key=len), []).append(cue)
    witnesses = {side: own for side, found in divides.items() if (own := _witness(found))}
    sources, taken = [], set(witnesses.values())
    for classes, witness in witnesses.items():
        traces = [cue for cue in cues if cue not in taken and _follows(cue, classes, labels, rows)]
        taken.update(traces)
        sources.append(OwnSource(classes, witness, tuple(traces)))
    return sources


def beyond_editing(cues: list[Cue], labels: Array, rows: Array) -> list[Cue]:
    """The cues, with each witness of a source made one that a model may use and no edit removes.

    An edit takes out the traces that were found, and a source leaves others. With no sample of the
    class from elsewhere, nothing shows that the model knows more than chance.
    """
    witnesses = {source.witness for source in own_sources(cues, labels, rows)}
    return [replace(cue, editors=(), survives=True) if cue in witnesses else cue for cue in cues]


def _sides(cue: Cue, labels: Array, rows: Array) -> list[tuple[int, ...]]:
    """The classes with the cue and those without, if no class is in between."""
    sizes = np.bincount(labels[rows], ~np.isnan(cue.scores[rows]))
    shares, judged = cue.shares(labels, rows, len(sizes)), sizes >= LEAST_PER_CLASS
    having, lacking = judged & (shares >= WHOLE_CLASS), judged & (shares <= 1 - WHOLE_CLASS)
    if not having.any() or not lacking.any() or ((having | lacking) != judged).any():
        return []
    return [tuple(np.flatnonzero(side).tolist()) for side in (having, lacking)]


def _witness(cues: list[Cue]) -> Cue | None:
    named = [cue for cue in cues if cue.source == "metadata" and cue.family.name == SOURCE]
    # Crops of tall and of wide subjects differ in shape, wherever they come from.
    shapes = ASPECT.ends or ()
    headers = [c for c in cues if c.source == "file" and c.description.subject not in shapes]
    processed = [c for c in cues if c.source == "pixels" and c.family.of_processing]
    if len({cue.family.name for cue in processed}) < 2:
        processed = []
    return next(iter([*named, *headers, *processed]), None)


def _follows(cue: Cue, classes: tuple[int, ...], labels: Array, rows: Array) -> bool:
    if cue.family.name == "given":
        return False
    rows = rows[~np.isnan(cue.scores[rows])]
    return abs(agreement(cue.carriers[rows], np.isin(labels[rows], classes))) > _TRACE
