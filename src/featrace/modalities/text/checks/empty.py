"""Are some texts empty?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.checks.base import Check, CheckResult, Context
from featrace.issues.blanks import blank_issues
from featrace.issues.words import quoted


@dataclass(frozen=True, eq=False)
class EmptyTexts(Check):
    texts: pd.DataFrame
    name = "blanks"

    def run(self, context: Context) -> CheckResult:
        empty = self.texts == ""
        rows, fields = np.flatnonzero(empty.any(axis=1)), empty.columns[empty.any()]
        seen = f"Nothing is written in {' or '.join(map(quoted, fields))}"
        return CheckResult.ran(blank_issues(rows, context.dataset, "empty", seen))
