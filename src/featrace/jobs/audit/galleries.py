"""Which samples the report shows, and under which heading."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import Dataset
from featrace.issues.feature import examined_rows
from featrace.issues.issue import Gallery, spread
from featrace.jobs.audit.browser import failures
from featrace.jobs.audit.findings import Finding
from featrace.jobs.audit.runner import Audit

SHOWN = 8
NO_PARTNER = -1
_PAIRS_SHOWN, _IN_A_LONG_GALLERY = 8, 16
# Two rows of each, however many galleries stand side by side.
_BY_COUNT = {1: _IN_A_LONG_GALLERY, 3: 6}
_MOST_OTHER_FEATURES = 6
# A class is shown if it has at least this share of the affected samples of the class with most.
_COMMON = 1 / 3
# The first of each finding and of the wrong answers get a small preview before any others do.
_FIRST_OF_EACH = 400
_MOST_EXCERPTS = 5000

Entry = tuple[str, str, int, int]


def galleries_table(audit: Audit, browser: pd.DataFrame) -> pd.DataFrame:
    """The most important first. `section` is a finding's id, or names another part of the page."""
    entries = [entry for finding in audit.findings for entry in _of_finding(finding)]
    worst = failures(browser).drop_duplicates("cluster").index.to_numpy()
    entries += _entries("failures", Gallery("", worst), _IN_A_LONG_GALLERY)
    for index, view in enumerate(audit.trained.hard_clusters if audit.trained else ()):
        entries += _entries(f"view{index}", Gallery("", view.rows))
    taken = {issue for finding in audit.findings for issue in finding.issues}
    others = [(k, own) for k, own in enumerate(audit.features) if own not in taken]
    for index, issue in others[:_MOST_OTHER_FEATURES]:
        present = audit.features[issue].presence(issue, audit.dataset.labels)
        for title, rows in zip(
            ("With it", "Without it"), examples(present, audit.dataset), strict=True
        ):
            entries += _entries(f"cue{index}", Gallery(title, rows))
    table = pd.DataFrame(entries, columns=["section", "title", "row", "partner"])
    return table.astype({"section": str, "title": str, "row": int, "partner": int})


def previews_table(
    audit: Audit, browser: pd.DataFrame, galleries: pd.DataFrame, members: pd.DataFrame
) -> pd.DataFrame:
    """`members` is the table of the findings' samples."""
    shown = pd.unique(galleries[["row", "partner"]].to_numpy().ravel())
    ranked = members.sort_values("score", ascending=False, kind="stable")
    by_interest = [
        failures(browser).index[:_FIRST_OF_EACH],
        ranked.groupby("finding").head(_FIRST_OF_EACH)["row"],
        browser["suspicion"].dropna().nlargest(_FIRST_OF_EACH).index,
        np.random.default_rng(0).permutation(len(browser)),
    ]
    boxes = {
        int(row): finding.statement.boxes[row]
        for finding in reversed(audit.findings)
        if finding.statement.boxes is not None
        for row in galleries["row"][galleries["section"] == finding.id]
    }
    others = np.concatenate(by_interest).astype(int)
    return audit.inputs.modality.previews(shown[shown != NO_PARTNER], others, boxes)


def excerpts_table(audit: Audit, browser: pd.DataFrame, galleries: pd.DataFrame) -> pd.DataFrame:
    """Of texts and rows: as each gallery shows them, and under the section "" for the browser."""
    marks = {finding.id: finding.statement.marks for finding in audit.findings}
    shown = galleries.melt("section", ["row", "partner"], value_name="sample")
    entries = [own for own in shown[["section", "sample"]].to_numpy() if own[1] != NO_PARTNER]
    by_interest = [
        shown["sample"][shown["sample"] != NO_PARTNER],
        failures(browser).index[:_FIRST_OF_EACH],
        *(finding.rows[:_FIRST_OF_EACH] for finding in audit.findings),
        spread(np.arange(len(browser)), _MOST_EXCERPTS),
    ]
    entries += [("", row) for row in pd.unique(np.concatenate(by_interest))[:_MOST_EXCERPTS]]
    table = pd.DataFrame(list(map(tuple, entries)), columns=["section", "row"]).drop_duplicates()
    excerpt = audit.inputs.modality.excerpt
    texts = [excerpt(int(row), marks.get(section, ())) for section, row in table.to_numpy()]
    return table.assign(text=texts).astype({"section": str, "row": int, "text": str})


def examples(scores: Array, dataset: Dataset) -> tuple[Array, Array]:
    """Typical affected samples, and others, from the same classes where there are any."""
    labels, rows = dataset.labels, examined_rows(scores, dataset)
    marked, unmarked = rows[scores[rows] > 0], rows[scores[rows] <= 0]
    if len(marked):
        counts = np.bincount(labels[marked], minlength=labels.max() + 1)
        common = counts >= _COMMON * counts.max()
        marked, alike = marked[common[labels[marked]]], unmarked[common[labels[unmarked]]]
        if len(alike) >= SHOWN:
            unmarked = alike
    return spread(marked, SHOWN), spread(unmarked, SHOWN)


def _of_finding(finding: Finding) -> Iterator[Entry]:
    pairs, galleries = finding.statement.pairs, finding.statement.galleries
    for first, second in () if pairs is None else pairs[:_PAIRS_SHOWN]:
        yield finding.id, "", int(first), int(second)
    if not galleries and pairs is None:
        galleries = (Gallery("", finding.rows),)
    for gallery in galleries:
        yield from _entries(finding.id, gallery, _BY_COUNT.get(len(galleries), SHOWN))


def _entries(section: str, gallery: Gallery, most: int = SHOWN) -> list[Entry]:
    return [(section, gallery.title, int(row), NO_PARTNER) for row in gallery.rows[:most]]
