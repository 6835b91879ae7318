"""Are some images blank, as a failed export leaves them?"""

from dataclasses import dataclass

import numpy as np

from featrace.checks.base import Check, CheckResult, Context
from featrace.data.dataset import PARTS
from featrace.data.wording import counted
from featrace.issues.issue import Issue, Scale, Statement, scores_on
from featrace.issues.words import joined
from featrace.modalities.images.images import Images

# In grey levels. Compression leaves this much on a flat colour.
_FLAT = 2


@dataclass(frozen=True, eq=False)
class Blanks(Check):
    images: Images
    name = "blanks"

    def run(self, context: Context) -> CheckResult:
        dataset, reader = context.dataset, self.images.reader
        flat = [np.ptp(image, axis=(1, 2)).max() <= _FLAT for image in self.images.small]
        candidates = np.flatnonzero(flat).tolist()
        # Shrinking can flatten a fine texture, or lose a small mark.
        rows = np.array(
            [r for r in candidates if np.ptp(reader.read(r), axis=(0, 1)).max() <= _FLAT]
        )
        if not len(rows):
            return CheckResult.ran()
        counts = {
            part: (np.count_nonzero(dataset.parts[rows] == part), len(dataset.rows_of(part)))
            for part in PARTS
            if part in dataset.parts[rows]
        }
        where = [f"{count:,} of {size:,} in {part}" for part, (count, size) in counts.items()]
        statement = Statement(
            title=f"{counted(len(rows), 'image')} {'are' if rows[1:].size else 'is'} blank",
            details=f"Each is one flat colour: {joined(where)}.",
            cost="A model can only guess their class, so they distort every accuracy.",
            certainty="confirmed",
            step="drop",
            action="Export them again, or leave them out.",
            extent=max(count / size for count, size in counts.values()),
        )
        scores, scale = scores_on(rows, len(dataset)), Scale(0.01, 0.1)
        return CheckResult.ran(
            [Issue(kind="outliers", key=("blank",), scores=scores, evidence=statement, scale=scale)]
        )
