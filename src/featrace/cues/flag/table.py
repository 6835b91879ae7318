"""The table of evidence: one row for every candidate that was weighed, flagged or not."""

from collections.abc import Mapping, Sequence

import pandas as pd

from featrace.cues.candidate import Candidate
from featrace.cues.description import Description
from featrace.cues.families import COMBINED

_TRAITS = list(Candidate(COMBINED, Description("named"), 0).row)


def evidence_table(
    candidates: Mapping[str, Sequence[Candidate]], classes: tuple[str, ...]
) -> pd.DataFrame:
    """`candidates` are listed by the representation that they were found in."""
    rows = [
        (
            view,
            own.description.name,
            classes[own.target],
            *own.row.values(),
            own.probability,
            own.flagged,
        )
        for view, found in candidates.items()
        for own in found
    ]
    columns = ["representation", "candidate", "label", *_TRAITS, "probability", "flagged"]
    return pd.DataFrame(rows, columns=columns).astype({"probability": float, "flagged": bool})
