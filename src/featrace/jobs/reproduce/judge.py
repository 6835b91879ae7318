"""From a claim's finished cells to its entry in the summary."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from featrace.jobs.reproduce.claim import Claim, Scale
from featrace.jobs.reproduce.record import finding_as_data, not_run
from featrace.jobs.reproduce.trained import TrainedClaim
from featrace.jobs.sweep.cells import Cell, Outcome


def judge(
    claim: Claim | TrainedClaim,
    scale: Scale,
    cells: Sequence[Cell],
    outcomes: Mapping[str, Outcome],
) -> dict[str, Any]:
    """No verdict rests on part of a claim's cells: those that failed need not be a fair sample."""
    failures = [failure for cell in cells if (failure := outcomes[cell.key].failure)]
    if failures:
        return not_run(f"{len(failures)} of its {len(cells)} cells failed: {failures[0]}")
    if isinstance(claim, Claim):
        return dict(outcomes[cells[0].key].result)
    finding = finding_as_data(claim.judge(trainings(cells, outcomes), scale))
    if scale == "smoke":
        return not_run(
            "Its code ran, but smoke trains too little for a verdict. Use --scale laptop."
        )
    return finding


def trainings(cells: Sequence[Cell], outcomes: Mapping[str, Outcome]) -> pd.DataFrame:
    """A row for each finished training: its arm, its seed and its result."""
    return pd.DataFrame(
        {**training.arm, "seed": training.seed, **outcomes[cell.key].result}
        for cell in cells
        if (training := cell.settings.get("training")) and outcomes[cell.key].failure is None
    )
