"""What the race's plot shows, in sentences that are read off the same lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from featrace.issues.words import joined, points
from featrace.runs.record import Run

# In standard errors. The audit's `learned_at` asks the same.
_CLEAR_OF_NOISE = 3


@dataclass(frozen=True)
class Line:
    """`learned` is the step at which it first reaches half its peak, clear of the noise."""

    learned: int | None
    peak: float
    peak_step: int
    last: float
    lost: bool

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Line":
        rows = rows.sort_values("step", ignore_index=True)
        values, noise = rows["strength"], _CLEAR_OF_NOISE * rows["standard_error"].fillna(0)
        clear = values > noise
        # Twice running, since one of many measurements may stand out by chance.
        clear &= clear.shift(-1, fill_value=True)
        steps, top = rows["step"][clear & (values >= values.max() / 2)], values.idxmax()
        peak, last = float(values[top]), float(values.iloc[-1])
        lost = last < peak / 2 and peak - last > noise[top]
        learned = int(steps.iloc[0]) if len(steps) else None
        return cls(learned, peak, int(rows["step"][top]), last, bool(lost))


def removes_shortcuts(run: Run) -> bool:
    """Whether the blue line was measured with anything taken out."""
    return bool(set(run["unwanted_cues"]) - set(run["unavoidable_cues"]))


def story(run: Run) -> list[str]:
    signal, features = _lines(run, "none")
    if signal is None:
        return []
    said = list(_without_a_mitigation(signal, features, removes_shortcuts(run)))
    flat = [name for name, line in features.items() if line.learned is None]
    said += _about_flat_lines([cue for cue in run["cues"] if cue["in_words"] in flat])
    mitigated, after = _lines(run, run["recommended"])
    if run["recommended"] != "none" and mitigated is not None:
        used = [own for own, line in features.items() if _kept(line) and own in after]
        left = [own for own in used if _kept(after[own])]
        text = f"With {run['recommended']}, the blue line ends at {points(mitigated.last)}"
        if left:
            text += f", and the model still relies on {joined(left)}"
        elif used:
            text += f", and the model does not clearly rely on {joined(used)}"
        said.append(f"{text}.")
    return said


def _lines(run: Run, arm: str | None) -> tuple[Line | None, dict[str, Line]]:
    race = run.race[run.race["arm"] == arm].dropna(subset="strength")
    signal, features = race[race["kind"] == "signal"], dict[str, Line]()
    for cue in run["cues"]:
        if len(rows := race[(race["kind"] == "cue") & (race["feature"] == cue["name"])]):
            features.setdefault(cue["in_words"], Line.of(rows))
    return Line.of(signal) if len(signal) else None, features


def _kept(line: Line) -> bool:
    return line.learned is not None and not line.lost


def _without_a_mitigation(signal: Line, features: dict[str, Line], removed: bool) -> Iterator[str]:
    task = "the task itself" if removed else "to tell the classes apart"
    end = f"the blue line ends at {points(signal.last)}"
    if signal.learned is None:
        yield f"The model never clearly learned {task}: {end}."
    elif signal.lost:
        yield f"The model had begun to learn {task} by step {signal.learned:,}."
    else:
        yield f"The model learned {task} by step {signal.learned:,}: {end}."
    for name, line in features.items():
        if line.learned is None:
            continue
        text = f"It came to rely on {name} by step {line.learned:,}"
        if removed and signal.learned is not None:
            order = "before" if line.learned < signal.learned else "after"
            same = line.learned == signal.learned
            text += ", so neither is clearly first" if same else f", {order} the task"
        yield text + (", but much less by the end." if line.lost else ".")
    if signal.learned is not None and signal.lost:
        yield (
            f"It then lost what it had learned: after a peak of {points(signal.peak)} at step "
            f"{signal.peak_step:,}, {end}."
        )


def _about_flat_lines(cues: list[dict[str, Any]]) -> Iterator[str]:
    """A finding is measured more precisely than the race, and may see what the plot cannot."""
    if slight := [cue["in_words"] for cue in cues if cue["used"] == "yes"]:
        yield f"Its reliance on {joined(slight)} is too slight to stand out in the plot."
    if unused := [cue["in_words"] for cue in cues if cue["flagged"] and cue["used"] != "yes"]:
        yield f"The plot shows no clear reliance on {joined(unused)}."
