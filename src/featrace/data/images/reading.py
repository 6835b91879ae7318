"""What a user can say about a source that could be read in more than one way."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

LAYOUTS = ("folders", "subfolders", "names", "boxes")
NO_SPLITS = "none"


def flag(name: str, value: str) -> str:
    """As it can be pasted into a shell."""
    return f"{name} '" + value.replace("'", "'\\''") + "'"


@dataclass(frozen=True)
class Reading:
    """Settles how a source is read. A refusal names the one of these that it needs.

    Args:
        pattern: what the parts of each path mean, as in "{split}/{site}/images/{label}/*".
            Fields other than split and label become metadata.
        labels_from: "folders" (the top folders are the classes), "subfolders" (those one level
            down are), "names" (each file's name starts with its class), "boxes" (audit the crops
            of COCO, YOLO or VOC boxes), or the path of a table of labels.
        label_column: the column that holds the labels, or one-hot columns as "a,b,c".
        one_label: audit this label against all the rest. Multi-label data needs it.
        file_column: the column that names or holds the images.
        split_column: the column that holds the splits. "fold:0=test,1=val" says what its values
            mean, and the other rows are trained on. "none" ignores the splits that tables give.
        exclude: patterns such as "aug_*" or "masks/*", of files and folders to leave out.
    """

    labels_from: str | os.PathLike[str] | None = None
    label_column: str | None = None
    one_label: str | None = None
    file_column: str | None = None
    split_column: str | None = None
    exclude: Sequence[str] = ()
    pattern: str | None = None

    @property
    def layout(self) -> str | None:
        """`labels_from`, if it is one of `LAYOUTS`."""
        return next((name for name in LAYOUTS if self.labels_from == name), None)

    @property
    def table(self) -> str | None:
        """`labels_from`, if it is the path of a table."""
        if self.labels_from is None or self.layout:
            return None
        return os.fspath(self.labels_from)

    @property
    def patterns(self) -> tuple[str, ...]:
        """`exclude`, even if it was given as a single pattern."""
        return (self.exclude,) if isinstance(self.exclude, str) else tuple(self.exclude or ())
