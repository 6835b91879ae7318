"""Which samples the report shows, and under which heading."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.cues.cue import Cue
from featrace.data.dataset import TRAIN, Dataset
from featrace.jobs.audit.findings.finding import Finding, Gallery, spread
from featrace.jobs.audit.result import AuditResult
from featrace.jobs.audit.save.browser import failures

SHOWN = 8
_PAIRS_SHOWN, _IN_A_LONG_GALLERY = 8, 16
# Two rows of each, however many galleries stand side by side.
_BY_COUNT = {1: _IN_A_LONG_GALLERY, 3: 6}
_MOST_OTHER_CUES = 6
# A class is shown if it has at least this share of the carriers of the class with most.
_COMMON = 1 / 3

Entry = tuple[str, str, int, int]
NO_PARTNER = -1


def galleries_table(result: AuditResult, browser: pd.DataFrame) -> pd.DataFrame:
    """The most important first. `section` is a finding's id, or names another part of the page."""
    entries: list[Entry] = []
    for finding in result.findings:
        entries += _of_finding(finding)
    worst = failures(browser).drop_duplicates("cluster").index.to_numpy()
    entries += _entries("failures", Gallery("", worst), _IN_A_LONG_GALLERY)
    study = result.study
    if result.suspects is not None:
        entries += _entries("suspects", Gallery("", result.suspects.rows), _IN_A_LONG_GALLERY)
    if study is not None and study.baseline is not None:
        for index, view in enumerate(study.baseline.rare_views or ()):
            entries += _entries(f"view{index}", Gallery("", view.rows))
    taken = {cue for finding in result.findings for cue in finding.cues}
    others = [(index, cue) for index, cue in enumerate(result.cues) if cue not in taken]
    for index, cue in others[:_MOST_OTHER_CUES]:
        marked, unmarked = examples(cue, result.dataset)
        entries += _entries(f"cue{index}", Gallery("With it", marked))
        entries += _entries(f"cue{index}", Gallery("Without it", unmarked))
    table = pd.DataFrame(entries, columns=["section", "title", "row", "partner"])
    return table.astype({"section": str, "title": str, "row": int, "partner": int})


def examples(cue: Cue, dataset: Dataset) -> tuple[Array, Array]:
    """Typical carriers, and samples without the cue, from the same classes where there are any."""
    labels, rows = dataset.labels, dataset.rows_of(TRAIN)
    rows = rows[~np.isnan(cue.scores[rows])]
    marked, unmarked = rows[cue.carriers[rows]], rows[~cue.carriers[rows]]
    if len(marked):
        counts = np.bincount(labels[marked], minlength=labels.max() + 1)
        common = counts >= _COMMON * counts.max()
        marked, alike = marked[common[labels[marked]]], unmarked[common[labels[unmarked]]]
        if len(alike) >= SHOWN:
            unmarked = alike
    return spread(marked, SHOWN), spread(unmarked, SHOWN)


def _of_finding(finding: Finding) -> Iterator[Entry]:
    pairs = () if finding.pairs is None else finding.pairs[:_PAIRS_SHOWN]
    for first, second in pairs:
        yield finding.id, "", int(first), int(second)
    galleries = finding.galleries
    if not galleries and not len(pairs):
        galleries = (Gallery("", finding.rows),)
    for gallery in galleries:
        yield from _entries(finding.id, gallery, _BY_COUNT.get(len(galleries), SHOWN))


def _entries(section: str, gallery: Gallery, most: int = SHOWN) -> list[Entry]:
    return [(section, gallery.title, int(row), NO_PARTNER) for row in gallery.rows[:most]]
