"""Are some texts empty?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.checks.base import Check, CheckResult, Context
from featrace.data.wording import counted
from featrace.issues.issue import Issue, Scale, Statement, scores_on
from featrace.issues.words import joined, quoted


@dataclass(frozen=True, eq=False)
class EmptyTexts(Check):
    texts: pd.DataFrame
    name = "blanks"

    def run(self, context: Context) -> CheckResult:
        dataset, rows = context.dataset, np.flatnonzero((self.texts == "").any(axis=1))
        if not len(rows):
            return CheckResult.ran()
        counts = [f"{n:,} in {quoted(name)}" for name, n in (self.texts == "").sum().items() if n]
        statement = Statement(
            title=f"{counted(len(rows), 'text')} {'are' if rows[1:].size else 'is'} empty",
            details=f"Empty cells: {joined(counts)}.",
            cost="A model can only guess their class, or learn that being empty predicts it.",
            certainty="confirmed",
            step="drop",
            action="Export them again, or leave them out.",
        )
        scores, scale = scores_on(rows, len(dataset)), Scale(0.01, 0.1)
        return CheckResult.ran(
            [Issue(kind="outliers", key=("blank",), scores=scores, evidence=statement, scale=scale)]
        )
