"""Joins cues that different representations found on the same samples."""

from dataclasses import replace

import numpy as np

from featrace.arrays import Array
from featrace.cues.cue import Cue
from featrace.stats.association import agreement, auroc, auroc_error

_SAME = 0.7
# In standard errors: enough that none of some hundred features reaches it by chance.
_BEYOND_CHANCE = 4
_LEAST_TRACE = 0.1
_ENOUGH_WITHOUT = 25


def add_cue(cues: list[Cue], new: Cue, labels: Array, rows: Array, seen: Array) -> list[Cue]:
    """`cues` with one from the files' headers, alone or joined to one with its carriers.

    Cues are compared on `rows`. `seen` (N, features) stands for what the model's input shows.
    """
    for index, old in enumerate(cues):
        if not _same_carriers(old, new, rows):
            continue
        if old.source != "pixels":
            joined = replace(old, also=(new.description, *old.also))
        elif old.family.located:
            # A mark is a cue of its own, whatever else is true of the files that have it.
            return [*cues, replace(new, survives=None, also=(old.description,))]
        else:
            # The header names the cause; the pixels showed its effect.
            also = (old.description, *old.also)
            joined = replace(new, editors=old.editors, survives=old.survives, also=also)
        return [*cues[:index], joined, *cues[index + 1 :]]
    return [*cues, replace(new, survives=leaves_a_trace(new, labels, rows, seen))]


def with_distinct_names(cues: list[Cue]) -> list[Cue]:
    names = [cue.name for cue in cues]
    return [
        replace(cue, description=replace(cue.description, ordinal=names[:end].count(cue.name)))
        for end, cue in enumerate(cues, start=1)
    ]


def _same_carriers(old: Cue, new: Cue, rows: Array) -> bool:
    both = rows[~np.isnan(old.scores + new.scores)[rows]]
    return abs(agreement(old.carriers[both], new.carriers[both])) > _SAME


def leaves_a_trace(cue: Cue, labels: Array, rows: Array, seen: Array) -> bool | None:
    """Whether any feature tells carriers from the rest of their class."""
    own = rows[(labels[rows] == cue.target) & ~np.isnan(cue.scores[rows])]
    marked, unmarked = own[cue.carriers[own]], own[~cue.carriers[own]]
    if len(unmarked) < _ENOUGH_WITHOUT or not len(marked):
        return None
    separation = np.abs(auroc(seen[marked], seen[unmarked]) - 0.5).max()
    by_chance = _BEYOND_CHANCE * auroc_error(len(marked), len(unmarked))
    return bool(separation > max(by_chance, _LEAST_TRACE))
