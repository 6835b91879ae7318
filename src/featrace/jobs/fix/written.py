"""What each kind of writer hands back, for the files that every fixed dataset has."""

from dataclasses import dataclass, field

import pandas as pd

from featrace.data.fixed_layout import Description


@dataclass(frozen=True, eq=False)
class Written:
    """`files` has the name of each sample in the new dataset, by its row of the inventory.

    Its order is that of the new dataset. `columns` and `photographs` have the inventory's rows.
    columns: metadata that the inventory lacks. changes: those that the plan does not know of.
    """

    description: Description
    files: pd.Series
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)
    photographs: pd.Series | None = None
    changes: list[pd.DataFrame] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
