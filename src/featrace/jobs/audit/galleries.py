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
from featrace.jobs.audit.pairs import pairs_of, pairs_table
from featrace.jobs.audit.runner import Audit
from featrace.runs.excerpts import WHOLE, unmarked

SHOWN = 8
NO_PARTNER = -1
_PAIRS_SHOWN, _IN_A_LONG_GALLERY = 6, 16
# Two rows of each, however many galleries stand side by side.
_BY_COUNT = {1: _IN_A_LONG_GALLERY, 3: 6}
_MOST_OTHER_FEATURES = 6
# A class is shown if it has at least this share of the affected samples of the class with most.
_COMMON = 1 / 3
# The first of each finding and of the wrong answers get a preview before any others do.
_ON_A_PAGE, _FIRST_OF_EACH, _FIRST_TO_REVIEW = 24, 240, 1200
_JUDGED = ("labels", "outliers")
# The browser has at least so many excerpts, and up to so many if there are more to review.
_EXCERPTS = (5000, 20_000)
_MOST_WHOLE, _LONGEST = 1000, 2500

Entry = tuple[str, str, int, int]


def galleries_table(audit: Audit, browser: pd.DataFrame) -> pd.DataFrame:
    """The most important first. `section` is a finding's id, or names another part of the page."""
    entries = [entry for finding in audit.findings for entry in _of_finding(finding, audit)]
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
    boxes = {
        int(row): finding.statement.boxes[row]
        for finding in reversed(audit.findings)
        if finding.statement.boxes is not None
        for row in galleries["row"][galleries["section"] == finding.id]
    }
    others = _by_interest(audit, browser)
    return audit.inputs.modality.previews(shown[shown != NO_PARTNER], others, boxes)


def excerpts_table(audit: Audit, browser: pd.DataFrame, galleries: pd.DataFrame) -> pd.DataFrame:
    """Of texts and rows: with each finding's marks, and without any under the section "".

    The section `WHOLE` has more of the first texts that their excerpts cut short.
    """
    modality, marks = audit.inputs.modality, {own.id: own.statement.marks for own in audit.findings}
    shown = galleries.melt("section", ["row", "partner"], value_name="sample")
    shown = shown[shown["sample"] != NO_PARTNER]
    wanted = list(zip(shown["section"], shown["sample"].tolist(), strict=True))
    for own in (finding for finding in audit.findings if marks[finding.id]):
        wanted += [(own.id, row) for row in _strongest(own, audit).tolist()]
    first = pd.unique(np.r_[shown["sample"], _to_review(audit)])
    rows = pd.unique(np.r_[first, _by_interest(audit, browser)])
    wanted += [("", row) for row in rows[: int(np.clip(len(first), *_EXCERPTS))].tolist()]
    entries = [
        (section, row, modality.excerpt(row, marks.get(section, ())))
        for section, row in dict.fromkeys(wanted)
    ]
    cut = [row for section, row, text in entries if not section and "…" in text]
    for row in cut[:_MOST_WHOLE]:
        if isinstance(fields := modality.read(row), str | tuple):
            text = unmarked(fields if isinstance(fields, str) else "\n\n".join(fields))
            entries.append((WHOLE, row, text[:_LONGEST] + " …" * (len(text) > _LONGEST)))
    table = pd.DataFrame(entries, columns=["section", "row", "text"])
    return table.astype({"section": str, "row": int, "text": str})


def _to_review(audit: Audit) -> Array:
    """The samples that are judged one by one. The lists take turns, so a long one starves none."""
    pairs = pairs_table(audit)
    # The table counts rows in the user's order.
    ends = np.argsort(audit.inputs.places)[pairs[["row", "partner"]].to_numpy()]
    lists = [ends[own] for own in pairs.groupby("finding").indices.values()]
    lists += [np.c_[own.rows, own.rows] for own in audit.findings if own.kind in _JUDGED]
    turns = np.concatenate([np.zeros(0), *(np.arange(len(own)) for own in lists)])
    return np.concatenate([ends[:0], *lists])[np.argsort(turns, kind="stable")].ravel()


def _strongest(finding: Finding, audit: Audit) -> Array:
    """The first that the sample browser lists."""
    rows = finding.rows
    order = np.lexsort(
        [audit.inputs.places[rows], -np.abs(finding.issues[0].scores[rows], dtype=float)]
    )
    return np.asarray(rows[order[:_FIRST_OF_EACH]])


def _by_interest(audit: Audit, browser: pd.DataFrame) -> Array:
    """Every row, with first those that a reader is likeliest to open."""
    review = pd.unique(_to_review(audit))
    strongest = [_strongest(own, audit) for own in audit.findings]
    wrong = failures(browser).index
    lists = [
        review[:_FIRST_TO_REVIEW],
        wrong[:_ON_A_PAGE],
        *(own[:_ON_A_PAGE] for own in strongest),
        review[: 2 * _FIRST_TO_REVIEW],
        wrong[:_FIRST_OF_EACH],
        *strongest,
        review,
        browser["suspicion"].dropna().nlargest(_FIRST_OF_EACH).index,
        np.random.default_rng(0).permutation(len(browser)),
    ]
    return np.asarray(pd.unique(np.concatenate(lists).astype(int)))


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


def _of_finding(finding: Finding, audit: Audit) -> Iterator[Entry]:
    pairs, galleries = pairs_of(finding, audit), finding.statement.galleries
    for first, second in spread(pairs, _PAIRS_SHOWN):
        yield finding.id, "", int(first), int(second)
    if not galleries and not len(pairs):
        galleries = (Gallery("", finding.rows),)
    for gallery in galleries:
        yield from _entries(finding.id, gallery, _BY_COUNT.get(len(galleries), SHOWN))


def _entries(section: str, gallery: Gallery, most: int = SHOWN) -> list[Entry]:
    return [(section, gallery.title, int(row), NO_PARTNER) for row in gallery.rows[:most]]
