"""One run that was logged in pieces: in the files of its resumes, or in phases."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.data.logs import names
from featrace.data.wording import listed

# Evaluations are evenly spaced, so a piece that begins later than this many gaps has missed one.
_LONGEST_PAUSE = 1.5
_SAME_PACE = 0.25
_VERSION = re.compile(r"version_\d+$")


@dataclass(frozen=True)
class _Piece:
    """A file's first step, and the steps of its metric. `gap` is 0 for a single value."""

    name: str
    start: float
    first: float
    last: float
    gap: float
    seeds: tuple[str, ...]


def join_resumes(
    frame: pd.DataFrame, run: str, step: str, metric: str, notes: list[str]
) -> pd.DataFrame:
    """`frame` with one name in the column `run` for all the files that continue each other."""
    chains: list[list[_Piece]] = []
    for name, rows in frame.dropna(subset=[step]).groupby(run, sort=False, observed=True):
        if not rows[metric].count():
            continue
        piece = _piece(str(name), rows, step, metric)
        if resumed := [chain for chain in chains if _continues(piece, chain)]:
            resumed[-1].append(piece)
        else:
            chains.append([piece])
    joined: dict[str, str] = {}
    for chain in chains:
        if len(chain) > 1:
            parts = [piece.name for piece in chain]
            joined |= dict.fromkeys(parts, " + ".join(parts))
            notes.append(
                f"{listed(parts)} look like one run that was resumed, and were joined. "
                f"Pass --by {run} to keep them apart."
            )
    if not joined:
        return frame
    return frame.assign(**{run: frame[run].map(lambda name: joined.get(str(name), name))})


def join_phases(
    frame: pd.DataFrame, phase: str, runs: list[str], step: str, notes: list[str]
) -> pd.DataFrame | None:
    """`frame` with steps that go on counting where a phase starts them again.

    None if the column's values are data splits or take turns, since those are curves of their own.
    """
    if not names.is_phase(phase) or any(map(names.is_held_out, map(str, frame[phase].unique()))):
        return None
    steps = frame[step].to_numpy(float, copy=True)
    members = frame.groupby(runs or np.zeros(len(frame)), dropna=False, observed=True).indices
    for places in members.values():
        codes, _ = pd.factorize(frame[phase].iloc[places].ffill().bfill())
        if (np.diff(codes) < 0).any():
            return None
        for code in range(1, codes.max() + 1):
            before, own = steps[places[codes < code]], places[codes == code]
            gap = usual_gap(pd.Series(before))
            if np.nanmin(steps[own]) <= np.nanmin(before) + gap:
                steps[own] += np.nanmax(before) + (gap or 1) - np.nanmin(steps[own])
    notes.append(
        f"The values of {phase!r} were taken for the phases of one run, with {step!r} counted on "
        f"through them. Pass --by {phase} to see each alone."
    )
    return frame.assign(**{step: steps})


def usual_gap(steps: pd.Series) -> float:
    """The median distance between distinct steps, or 0 if there is only one."""
    gaps = np.diff(np.unique(steps.dropna()))
    return float(np.median(gaps)) if len(gaps) else 0.0


def _piece(name: str, rows: pd.DataFrame, step: str, metric: str) -> _Piece:
    seeds = tuple(str(rows[column].iloc[0]) for column in rows if names.is_seed(column))
    steps = rows[step][rows[metric].notna()]
    return _Piece(name, rows[step].min(), steps.min(), steps.max(), usual_gap(steps), seeds)


def _continues(piece: _Piece, chain: list[_Piece]) -> bool:
    """Does `piece` begin mid-run, at the same pace, and go further than `chain` went?"""
    latest = chain[-1]
    gap = latest.gap or piece.gap
    if piece.seeds != latest.seeds or piece.last <= latest.last:
        return False
    if piece.gap and abs(piece.gap - gap) > _SAME_PACE * gap:
        return False
    if piece.first > latest.last + _LONGEST_PAUSE * gap:
        return False
    if piece.start <= chain[0].start + gap and piece.start <= latest.last:
        return False
    if re.sub(r"\d+", "", piece.name) != re.sub(r"\d+", "", latest.name):
        return piece.first > latest.last and piece.gap > 0
    # A resume goes back to a checkpoint. Only Lightning's folders are trusted to go back far.
    return bool(_VERSION.search(piece.name)) or piece.first > (chain[0].first + latest.last) / 2
