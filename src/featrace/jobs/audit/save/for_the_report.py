"""The name and the tables from which the report shows samples, without the files."""

import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from featrace.jobs.audit.result import AuditResult
from featrace.jobs.audit.save.browser import browser_table
from featrace.jobs.audit.save.findings import finding_samples
from featrace.jobs.audit.save.galleries import galleries_table
from featrace.jobs.audit.save.thumbnails import thumbnails_table

# Folders and tables with these names are told apart only by the folder that they are in.
_UNTELLING = {"data", "dataset", "images", "img", "labels", "metadata", "train", "training", "val"}


def name_of(settings: Mapping[str, object]) -> str:
    """What to call the dataset: the end of its path, or "" if it has none."""
    source = settings["images"] or settings["embeddings"]
    if not isinstance(source, str | os.PathLike) or source == "given in Python":
        return ""
    path = Path(source).expanduser()
    if not path.exists():
        return os.fspath(source)
    path = Path(os.path.normpath(path.absolute()))
    return f"{path.parent.name}/{path.name}" if path.stem.lower() in _UNTELLING else path.name


def tables_for_the_report(result: AuditResult) -> dict[str, pd.DataFrame]:
    browser, members = browser_table(result), finding_samples(result)
    galleries = galleries_table(result, browser)
    return {
        "browser": browser,
        "finding_samples": members,
        "galleries": galleries,
        "thumbnails": thumbnails_table(result, browser, galleries, members),
    }
