"""Labelled boxes, whatever format they came in."""

from dataclasses import dataclass, field
from typing import NamedTuple

from featrace.data.images.content import Region
from featrace.data.imageset import Skipped


class Box(NamedTuple):
    label: str
    region: Region


@dataclass
class Boxes:
    """`splits` has an image's split where the annotations give one.

    files: the files that were read for this.
    """

    format: str
    by_image: dict[str, list[Box]] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)
    splits_from: str = "the names of the annotation files"
    files: set[str] = field(default_factory=set)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def classes(self) -> set[str]:
        return {box.label for boxes in self.by_image.values() for box in boxes}
