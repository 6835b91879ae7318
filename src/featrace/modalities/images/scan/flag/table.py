"""The table of evidence: one row for every candidate that was weighed, flagged or not."""

from collections.abc import Sequence

import pandas as pd

from featrace.modalities.images.scan.candidate import Candidate


def evidence_table(candidates: Sequence[Candidate], classes: tuple[str, ...]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "representation": "pixels",
            "candidate": own.description.name,
            "label": classes[own.target],
            **own.row,
            "probability": own.probability,
            "flagged": own.flagged,
        }
        for own in candidates
    )
