"""All that an audit found, before it is written down."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from featrace.arrays import Array
from featrace.cues.cue import Cue
from featrace.cues.metadata_scan import Tie
from featrace.data.dataset import Dataset
from featrace.data.imageset import Skipped
from featrace.data.split import Split
from featrace.jobs.audit.suspects import Suspects
from featrace.models.backbone import Backbone
from featrace.represent.copies.search import Copies

if TYPE_CHECKING:
    from featrace.jobs.audit.findings.finding import Finding
    from featrace.jobs.audit.study import Study


@dataclass(frozen=True, eq=False)
class AuditResult:
    """`cues` has the user's own first, then the flagged ones. A scan alone has no `study`.

    evidence: one row for every candidate that the scan weighed.
    suspects: None if there were neither embeddings nor a training to judge labels by.
    ties: each column of the metadata against each class.
    masks: (N, S, S) in 0..1, where the subject lies in each image once it is squashed to a square.
    findings: the gravest first.
    layout: a sentence on what was read as images, labels and splits.
    """

    dataset: Dataset
    copies: Copies
    split: Split
    cues: list[Cue]
    evidence: pd.DataFrame
    backbone: Backbone | None
    study: "Study | None"
    layout: str
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]
    suspects: Suspects | None = None
    ties: tuple[Tie, ...] = ()
    masks: Array | None = None
    findings: "tuple[Finding, ...]" = ()
