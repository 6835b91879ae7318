"""The contract of a modality. The base class serves samples known only by their embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Namer, PartialInput, Subjects
from featrace.data.dataset import TEST, Dataset
from featrace.data.duplicates import NearDuplicates
from featrace.data.embeddings import Embeddings
from featrace.data.split import Split
from featrace.errors import InputError
from featrace.evaluate.model import AugmentingEditor, Mitigation
from featrace.issues.issue import Issue
from featrace.modalities.near_embeddings import near_embeddings
from featrace.modalities.settings import Settings

if TYPE_CHECKING:
    from featrace.evaluate.learner import Learner
    from featrace.evaluate.study import Study

PREVIEW_COLUMNS = {"row": int, "large": bool, "image": object, "detail": object, "mask": object}


@dataclass(frozen=True)
class Encoder:
    name: str
    size: int


@dataclass(frozen=True)
class Facts:
    """What the summary says of the samples. `size` is the side at which they were held."""

    has_images: bool = False
    resized: bool = False
    from_files: bool = False
    backbone: Encoder | None = None
    size: int | None = None


@dataclass(frozen=True, eq=False)
class Offer:
    """The mitigations that could be trained, and the names of those that are worth it by default.

    own: the user's. left: for each augmentation, how much of the spurious features it leaves.
    """

    mitigations: dict[str, Mitigation]
    shortlist: list[str]
    own: tuple[str, ...] = ()
    left: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Inspection:
    """What parts of a sample the model looks at, as the summary's keys and the run's arrays."""

    aspects: list[Any] = field(default_factory=list)
    surround: Any = None
    early_step: int | None = None
    arrays: dict[str, Array] = field(default_factory=dict)


class Modality:
    """How one kind of sample is read, encoded, matched as duplicates, edited and previewed.

    The runner calls `near_duplicates`, then `encode`, then `prepare`, and then the rest.
    embeddings: the user's own, or after `encode`, the encoder's.
    without_embeddings: how a check that needs them ends, if there are none.
    without_metadata: set if no column is to be tested against the label.
    """

    name = "embeddings"
    has_samples = False
    has_excerpts = False
    # Whether its embeddings are known to put further shots of one scene close together.
    finds_look_alikes = False

    def __init__(self, settings: Settings, embeddings: Embeddings | None) -> None:
        self.settings, self.embeddings = settings, embeddings
        self.without_embeddings = CheckResult.skipped("There are no embeddings.")
        self.without_metadata: CheckResult | None = None
        self.notes: list[str] = []

    def near_duplicates(self, dataset: Dataset, rows: Array) -> NearDuplicates:
        assert self.embeddings is not None
        return NearDuplicates(near_embeddings(self.embeddings.matrix, dataset.parts == TEST, rows))

    def encode(self, dataset: Dataset) -> None:
        """Refuses what it can before any long work, then encodes."""
        settings = self.settings
        wanted: dict[str, object] = {"--cue": settings.cues}
        if not settings.scan_only:
            wanted["--augmentation"] = settings.augmentations
            wanted["A network, which --model, --epochs and the like ask for,"] = (
                settings.asks_for_a_network
            )
        for what, given in wanted.items():
            if given:
                raise InputError(f"{what} needs images, and these data have none. Leave it out.")

    def prepare(self, dataset: Dataset, split: Split) -> None:
        """Readies the learner, so that what it refuses is refused before the checks run."""

    def checks(self) -> list[Check]:
        """Those that only it has. They run before the shared ones."""
        return []

    def read(self, row: int) -> Any:
        return None

    def subjects(self, rows: Array) -> Subjects | None:
        return None

    def namer(self) -> Namer | None:
        return None

    def partial_inputs(self, rows: Array) -> list[PartialInput]:
        return []

    def editor(self) -> AugmentingEditor | None:
        """For the probe."""
        return None

    def learner(self, dataset: Dataset, split: Split, issues: list[Issue]) -> "Learner":
        from featrace.evaluate.probe_learner import ProbeLearner

        assert self.embeddings is not None
        features, seed = self.embeddings.matrix, self.settings.seed
        return ProbeLearner(dataset, split, issues, features, self.editor(), seed)

    def offer(self, study: "Study", weighing: dict[str, Mitigation]) -> Offer:
        """`weighing` are the mitigations that any modality has."""
        return Offer(weighing, list(weighing))

    def inspect(self, study: "Study") -> Inspection:
        return Inspection()

    def sketch(self) -> Array:
        """(N, features), by which samples that look alike can be clustered."""
        assert self.embeddings is not None
        return self.embeddings.matrix

    def sizes(self, count: int) -> Array:
        """(N, 2): each sample's width and height, if it has them."""
        return np.full((count, 2), np.nan)

    def previews(self, shown: Array, others: Array, boxes: dict[int, Array]) -> pd.DataFrame:
        """What the report draws: of the rows `shown`, and of as many `others` as there is room for.

        `boxes` has the rows that are worth a close look, and where. NaN means anywhere.
        """
        return pd.DataFrame(columns=list(PREVIEW_COLUMNS)).astype(PREVIEW_COLUMNS)

    def excerpt(self, row: int, marks: Sequence[str]) -> str:
        """What the report shows of a sample that has no picture. `marks` are a statement's."""
        return ""

    def facts(self) -> Facts:
        return Facts()
