"""What every layout comes to: a list of images, each with a label and a split."""

from dataclasses import dataclass, field

import pandas as pd

from featrace.data.images.content import Picture
from featrace.data.imageset import Skipped


@dataclass(slots=True)
class Entry:
    """One image. An empty `label` or `split` means that the source gives none."""

    file: str
    picture: Picture
    label: str = ""
    split: str = ""
    together: str = ""


@dataclass
class Catalogue:
    """A source's images, not yet opened.

    labels_from, splits_from: where they were found, in words that follow "come from".
    unlabelled: the reason to list for an image that has no label.
    metadata: further columns, indexed by file.
    folders: every class folder, even an empty one.
    split_names: what the source calls each split, such as "seg_test/".
    from_table: whether labels were written down, so that they could be mere placeholders.
    flags: what the user could write to get the same reading.
    """

    source: object
    entries: list[Entry]
    labels_from: str
    splits_from: str = ""
    unlabelled: str = "has no label"
    metadata: pd.DataFrame | None = None
    folders: list[str] = field(default_factory=list)
    split_names: dict[str, str] = field(default_factory=dict)
    from_table: bool = False
    flags: str = ""
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
