"""What `fix` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd


@dataclass(frozen=True, eq=False)
class FixedDataset:
    """A dataset that `fix` wrote. It can be given wherever its path can, as to `audit`.

    Attributes:
        path: Its folder.
        sizes: The number of samples in each split.
        samples: A row for each sample, with its `file`, `label`, `split` and `weight`, and the
            name that its `original` has in the audit's manifest. It is saved as samples.csv.
        changes: A row for each change, with the `file` and its `split` as they were, the `change`,
            any `old` and `new` value, the `reason` and `details`. It is saved as changes.csv.
        notes: What else to know, such as the findings that only you can fix.
    """

    path: Path
    sizes: Mapping[str, int]
    samples: pd.DataFrame = field(repr=False)
    changes: pd.DataFrame = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)
