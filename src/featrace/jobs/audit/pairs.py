"""Every pair of samples that the report shows side by side."""

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.checks.leaks import Leak
from featrace.jobs.audit.findings import Finding
from featrace.jobs.audit.runner import Audit

_NO_PAIRS = np.zeros((0, 2), int)


def pairs_table(audit: Audit) -> pd.DataFrame:
    """Each finding's pairs, and under the finding "" each duplicate with its partner.

    `row` and `partner` are rows of the manifest. The least similar pairs come first, since they
    need a person's eye most. `similarity` is NaN for a pair that was not matched directly.
    """
    listed = {"": _all_duplicates(audit)} | {own.id: pairs_of(own, audit) for own in audit.findings}
    pairs, digests = np.concatenate(list(listed.values())), audit.dataset.digests
    exact = digests[pairs[:, 0]] == digests[pairs[:, 1]]
    table = pd.DataFrame(
        {
            "finding": pd.Series(np.repeat(list(listed), [*map(len, listed.values())]), dtype=str),
            "row": audit.inputs.places[pairs[:, 0]],
            "partner": audit.inputs.places[pairs[:, 1]],
            "exact": exact,
            "similarity": np.where(exact, 1, audit.duplicates.similarity_of(pairs)),
        }
    )
    return table.sort_values(["finding", "exact", "similarity"], kind="stable", ignore_index=True)


def pairs_of(finding: Finding, audit: Audit) -> Array:
    """(K, 2) rows. A statement need hold only a few of them, as examples."""
    lead, duplicates = finding.issues[0], audit.duplicates
    if isinstance(lead.evidence, Leak):
        return np.asarray(np.c_[lead.evidence.rows, lead.evidence.seen])
    if finding.statement.pairs is None:
        return _NO_PAIRS
    if (lead.kind, lead.key) == ("duplicates", ()):
        return duplicates.repeats(audit.dataset)
    if (lead.kind, lead.key) == ("confounded", ("twins",)):
        twins = np.c_[duplicates.twins.first, duplicates.twins.second]
        return np.take_along_axis(twins, audit.dataset.labels[twins].argsort(axis=1), axis=1)
    return np.asarray(finding.statement.pairs, int).reshape(-1, 2)


def _all_duplicates(audit: Audit) -> Array:
    """Two samples that are each other's partner are one pair."""
    rows, partners = audit.duplicates.rows, audit.duplicates.partners(audit.dataset.parts)
    rows = rows[(partners[partners[rows]] != rows) | (rows > partners[rows])]
    return np.asarray(np.c_[rows, partners[rows]])
