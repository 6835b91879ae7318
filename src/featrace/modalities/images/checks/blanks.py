"""Are some images blank, as a failed export leaves them?"""

from dataclasses import dataclass

import numpy as np

from featrace.checks.base import Check, CheckResult, Context
from featrace.issues.blanks import blank_issues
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
        return CheckResult.ran(blank_issues(rows, dataset, "blank", "Each is one flat colour"))
