"""What an audit remembers of its data, so that a later job can read them again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

SOURCE = "source.json"


@dataclass(frozen=True, eq=False)
class Source:
    """`saved` is source.json. It has absolute paths, so it is kept out of the summary.

    given: the audit's "data" and "test" if they were objects in Python. They are not saved.
    """

    saved: Mapping[str, Any]
    given: Mapping[str, Any] = field(default_factory=dict)
