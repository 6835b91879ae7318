"""The part of a text that a report shows, with the words of a finding marked."""

import re
from collections.abc import Sequence

import pandas as pd

from featrace.runs.excerpts import marked, unmarked

_CHARACTERS, _LEAD = 320, 100


def excerpt(fields: pd.Series, patterns: Sequence[str]) -> str:
    """From a little before the first match, if that would be out of sight."""
    pattern, parts = "|".join(patterns), []
    for name, whole in fields.items():
        text = unmarked(whole)
        first = re.search(pattern, text) if patterns else None
        start = first.start() - _LEAD if first and first.end() > _CHARACTERS else 0
        shown = text[max(start, 0) :][:_CHARACTERS]
        cut_short = max(start, 0) + _CHARACTERS < len(text)
        if patterns:
            shown = re.sub(pattern, lambda found: marked(found[0]), shown)
        heading = f"{unmarked(str(name))}: " if len(fields) > 1 else ""
        parts.append(f"{heading}{'… ' * (start > 0)}{shown}{' …' * cut_short}")
    return "\n".join(parts)
