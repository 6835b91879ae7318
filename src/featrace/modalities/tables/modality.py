"""Tables as a modality. They are learned by gradient boosting, and have no embeddings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult
from featrace.data.dataset import Dataset
from featrace.data.duplicates import NearDuplicates
from featrace.data.links import Links
from featrace.data.split import Split
from featrace.errors import InputError
from featrace.evaluate.model import Mitigation
from featrace.issues.issue import Issue
from featrace.modalities.base import Modality, Offer
from featrace.modalities.settings import NO_BACKBONE, Settings
from featrace.modalities.tables.boosting import DROP, BoostingLearner
from featrace.modalities.tables.checks.leakage import Leakage
from featrace.modalities.tables.checks.order import Order
from featrace.modalities.tables.features import Features
from featrace.runs.excerpts import marked, unmarked

if TYPE_CHECKING:
    from featrace.evaluate.study import Study

_COLUMNS_SHOWN, _CHARACTERS = 8, 40


class TableModality(Modality):
    """`cells` are in the user's order, and `places` has each row's place in that."""

    name = "table"
    has_samples = has_excerpts = True

    def __init__(
        self, cells: pd.DataFrame, features: Features, places: Array, settings: Settings
    ) -> None:
        super().__init__(settings, None)
        self._cells, self._features, self._places = cells, features, places
        self.without_embeddings = CheckResult.skipped("A table has no embeddings.")
        self.without_metadata = CheckResult.skipped("A table's columns are its features.")

    def near_duplicates(self, dataset: Dataset, rows: Array) -> NearDuplicates:
        return NearDuplicates(Links.joined())

    def encode(self, dataset: Dataset) -> None:
        super().encode(dataset)
        if self.settings.backbone not in (None, NO_BACKBONE):
            raise InputError("A table needs no --backbone. For its texts, add --text-column.")

    def checks(self) -> list[Check]:
        identifiers = self._cells[list(self._features.identifiers)]
        return [Leakage(self._features), Order(self._features, identifiers, self._places)]

    def read(self, row: int) -> pd.Series:
        return self._cells.iloc[self._places[row]]

    def learner(self, dataset: Dataset, split: Split, issues: list[Issue]) -> BoostingLearner:
        return BoostingLearner(dataset, split, self._features)

    def offer(self, study: "Study", weighing: dict[str, Mitigation]) -> Offer:
        edits, offered = study.evaluator.edited.values(), dict(weighing)
        shortlist = [name for name in weighing if study.named_groups is not None]
        if columns := tuple(name for edit in edits for name in edit.shuffle):
            offered[DROP] = Mitigation(DROP, augmentation=columns, preferred=True)
            shortlist.append(DROP)
        return Offer(offered, shortlist)

    def sketch(self) -> Array:
        matrix = self._features.matrix
        return np.nan_to_num(matrix) if np.isnan(matrix).any() else matrix

    def excerpt(self, row: int, marks: Sequence[str]) -> str:
        cells, lines = self.read(row), []
        for name in list(dict.fromkeys([*marks, *cells.index]))[:_COLUMNS_SHOWN]:
            cell = cells[name]
            value = f"{cell:.10g}" if isinstance(cell, float) else str(cell)[:_CHARACTERS]
            line = unmarked(f"{name}: {'(empty)' if pd.isna(cell) is True else value}")
            lines.append(marked(line) if name in marks else line)
        return "\n".join(lines)
