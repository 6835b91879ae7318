"""An audit's findings as typed objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, SupportsIndex, overload

import pandas as pd

from featrace.errors import nearest_names


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that is wrong with a dataset, with its cost and what to do.

    Attributes:
        id: Names the cause, and is the same in a later audit. `accept` takes it.
        kind: "confounded", "leak", "shift", "shortcut", "rare-view", "labels", "outliers" or
            "duplicates".
        severity: "high", "medium" or "low".
        certainty: How sure the audit is, such as "confirmed" or "likely".
        title: What is wrong, in a sentence.
        evidence: The figures behind the title.
        cost: What it does to a model or to its score, in words.
        action: What to do.
        accuracy_cost: The balanced accuracy that it costs or overstates, as a fraction, or None
            if that was not measured.
        n_samples: The number of samples that it is about.
        share: Their share of all samples.
        classes: The classes that it is about. Empty if it is about all alike.
        accepted: Whether it was accepted or marked as intended, and so cannot fail the gate.
        status: "new" or "persisting" if the audit had a baseline, and otherwise None.
        files: The samples, by their names in the manifest.
        rows: Their rows in the manifest and in `Run.embeddings`.
    """

    id: str
    kind: str
    severity: Literal["high", "medium", "low"]
    certainty: str
    title: str
    evidence: str = field(repr=False)
    cost: str = field(repr=False)
    action: str = field(repr=False)
    accuracy_cost: float | None = field(repr=False)
    n_samples: int
    share: float = field(repr=False)
    classes: tuple[str, ...] = field(repr=False)
    accepted: bool = field(repr=False)
    status: Literal["new", "persisting"] | None = field(repr=False)
    files: tuple[str, ...] = field(repr=False)
    rows: tuple[int, ...] = field(repr=False)


_COLUMNS = [own.name for own in fields(Finding) if own.name not in ("files", "rows")]


class Findings(tuple[Finding, ...]):
    """An audit's findings, the most severe first. Index it by position or by id."""

    __slots__ = ()

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> Finding: ...
    @overload
    def __getitem__(self, key: slice) -> "Findings": ...
    def __getitem__(self, key: SupportsIndex | str | slice) -> "Finding | Findings":
        if isinstance(key, slice):
            return Findings(super().__getitem__(key))
        if not isinstance(key, str):
            return super().__getitem__(key)
        by_id = {own.id: own for own in self}
        if key not in by_id:
            offer = nearest_names(key, by_id) if by_id else "The audit has none."
            raise KeyError(f"No finding has the id {key!r}. {offer}")
        return by_id[key]

    def to_frame(self) -> pd.DataFrame:
        """A row for each finding, and a column for each attribute but `files` and `rows`."""
        rows = [[getattr(own, name) for name in _COLUMNS] for own in self]
        return pd.DataFrame(rows, columns=_COLUMNS).astype({"accuracy_cost": float})

    def _repr_html_(self) -> str:
        shown = self.to_frame()[["id", "severity", "title", "action"]]
        return str(shown.to_html(index=False))


def findings_of(records: Sequence[Mapping[str, Any]], samples: pd.DataFrame | None) -> Findings:
    """`samples` is the table finding_samples."""

    def of(record: Mapping[str, Any], column: str) -> tuple[Any, ...]:
        if samples is None or column not in samples:
            return ()
        return tuple(samples[column][samples["finding"] == record["id"]].tolist())

    return Findings(
        Finding(
            **{name: own[name] for name in _COLUMNS if name != "classes"},
            classes=tuple(own["classes"]),
            files=of(own, "file"),
            rows=of(own, "row"),
        )
        for own in records
    )
