"""The table of evidence: one row for every candidate that was weighed, flagged or not."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields

import pandas as pd

from featrace.cues.candidate import Candidate
from featrace.cues.flag.rule import Row, is_flagged
from featrace.stats.separation import Evidence

_COLUMNS = ["representation", "candidate", "label", *Row._fields]
_COLUMNS += [field.name for field in fields(Evidence) if field.name not in _COLUMNS]


def evidence_table(
    candidates: Mapping[str, Sequence[Candidate]], classes: tuple[str, ...]
) -> pd.DataFrame:
    """`candidates` are listed by the representation that they were found in."""
    rows = [
        {
            "representation": representation,
            "candidate": candidate.description.name,
            "label": classes[candidate.target],
            **candidate.row._asdict(),
            **asdict(candidate.evidence),
        }
        for representation, own in candidates.items()
        for candidate in own
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.assign(flagged=flags(table))


def flags(table: pd.DataFrame) -> pd.Series:
    rows = table[list(Row._fields)].itertuples(index=False)
    return pd.Series([is_flagged(Row(*row)) for row in rows], table.index, bool)
