"""The contract between the audit's runner and a check."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import Dataset
from featrace.data.duplicates import Duplicates
from featrace.data.embeddings import Embeddings
from featrace.data.split import Split
from featrace.issues.intervention import Edit
from featrace.issues.issue import Issue

if TYPE_CHECKING:
    from featrace.evaluate.study import Study

Requirement = Literal["samples", "embeddings", "metadata", "second split", "model", "all labels"]
Status = Literal["ran", "skipped", "failed"]
Part = Literal["subject", "background"]

# The attribute that says where a sample is, and the value of one that does not apply to a sample.
PLACE, NO_VALUE = "place", ""


class Subjects(Protocol):
    """Samples that have a subject, which can be told from its background."""

    @property
    def swap(self) -> Edit:
        """Puts each subject on another sample's background."""

    def embed(self, rows: Array, part: Part) -> Array:
        """(rows, features), from a pass of the encoder that sees nothing but that part."""


class Namer(Protocol):
    """A model that matches samples with words."""

    @property
    def asked_for(self) -> tuple[str, ...]:
        """The attributes that the user wants tested."""

    def is_available(self) -> bool:
        """It may fetch the model, so ask only when there is something to name."""

    def attributes(self, rows: Array, backgrounds: bool) -> Mapping[str, pd.DataFrame]:
        """For each attribute, logits (rows, values), of whole samples or of their backgrounds."""

    def likeness(self, rows: Array, names: Sequence[str]) -> Array:
        """Logits (rows, names) of the samples showing what is named."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PartialInput:
    """`features` (rows, features) of a part of the samples that should not tell their class.

    words, sees: complete "can be told from ... alone" and "a classifier that sees only ...".
    may_be_subject: in these data it may rightly tell. visible: whether a model's input holds it.
    """

    name: str
    words: str
    sees: str
    features: Array
    may_be_subject: bool = False
    visible: bool = True


class Samples(Protocol):
    """What a check can ask of the modality."""

    def read(self, row: int) -> Any:
        """One sample. An image is a uint8 array (H, W, 3), at its own size."""

    def subjects(self, rows: Array) -> Subjects | None:
        """None unless these rows have subjects, and the encoder can find them."""

    def namer(self) -> Namer | None: ...

    def partial_inputs(self, rows: Array) -> list[PartialInput]: ...

    def sketch(self) -> Array:
        """(N, features): the embeddings, or else something cruder by which samples look alike."""


@dataclass(frozen=True, eq=False)
class Context:
    """All that a check is handed. Rows are in an order that does not depend on the user's.

    dataset: its labels are `HIDDEN` (-1) but on `split.train`, since the other rows score what is
        found. A check that requires "model" or "all labels" runs after training and sees them all.
        Nothing that it reports is then measured.
    issues: those of the earlier checks. study: the trained model's results, for a later check.
    """

    dataset: Dataset
    split: Split
    samples: Samples
    embeddings: Embeddings | None
    duplicates: Duplicates
    issues: tuple[Issue, ...]
    study: "Study | None"
    seed: int

    def too_small(self, checked: Array) -> tuple[int, ...]:
        """The classes that none of the `checked` rows belongs to."""
        missing = np.setdiff1d(np.arange(len(self.dataset.classes)), self.dataset.labels[checked])
        return tuple(missing.tolist())


@dataclass(frozen=True, eq=False)
class CheckResult:
    """`skipped`: it does not apply, or a flag turned it off. `failed`: it applies and did not run.

    examined: what it looked at, in the words of its issues' `needs`.
    too_small: the classes that it had to leave out. They make the audit incomplete.
    tables: saved in the run under their names.
    baselines: the balanced accuracy from each part of the input that should not tell.
    """

    status: Status
    reason: str = ""
    issues: tuple[Issue, ...] = ()
    examined: tuple[str, ...] = ()
    too_small: tuple[int, ...] = ()
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    baselines: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def ran(
        cls,
        issues: Iterable[Issue] = (),
        *,
        examined: Iterable[str] = (),
        too_small: Iterable[int] = (),
        tables: Mapping[str, pd.DataFrame] | None = None,
        notes: Iterable[str] = (),
        baselines: Mapping[str, float] | None = None,
    ) -> "CheckResult":
        found, seen, small = tuple(issues), tuple(examined), tuple(too_small)
        return cls("ran", "", found, seen, small, tables or {}, tuple(notes), baselines or {})

    @classmethod
    def skipped(cls, reason: str) -> "CheckResult":
        return cls("skipped", reason)

    @classmethod
    def failed(cls, reason: str) -> "CheckResult":
        return cls("failed", reason)

    @classmethod
    def too_few(cls, least: int) -> "CheckResult":
        return cls.failed(f"It needs {least} different training samples in each of two classes.")


class Check(ABC):
    """One question about a dataset. The runner calls it only if it has all that it `requires`."""

    name: str
    requires: tuple[Requirement, ...] = ()

    @abstractmethod
    def run(self, context: Context) -> CheckResult: ...
