"""An audit of release 0.1.0, which had cues but no findings, in the form that is drawn today."""

import io
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from featrace.arrays import Pixels
from featrace.reporting.verdict import Summary
from featrace.runs.record import Run

_GRAVE_RELIANCE = 0.05
_MEMBER_COLUMNS = ["finding", "row", "score", "left", "top", "right", "bottom"]


def with_findings(summary: Summary) -> dict[str, Any]:
    """Each flagged cue is shown as a finding."""
    if "name" in summary:
        return dict(summary)
    cues = [
        cue | {"id": f"cue{index}", "in_words": cue["name"]}
        for index, cue in enumerate(summary["cues"])
    ]
    findings = [_finding(cue) for cue in cues if cue["flagged"]]
    findings.sort(key=lambda finding: ("high", "medium", "low").index(finding["severity"]))
    return {**summary, "name": "", "cues": cues, "findings": findings}


def with_todays_tables(run: Run) -> Run:
    """Only the samples in its galleries are known."""
    if "browser" in run.tables:
        return run
    shown: list[tuple[str, str, str, Pixels]] = []

    def add(section: str, title: str, files: list[str], key: str) -> None:
        pairs = zip(files, run.arrays.get(key, ()), strict=False)
        shown.extend((section, title, file, image) for file, image in pairs)

    for index, cue in enumerate(run["cues"]):
        add(f"cue{index}", "With it", cue["carrier_files"], f"cue{index}.carriers")
        add(f"cue{index}", "Without it", cue["other_files"], f"cue{index}.others")
    for index, view in enumerate(run.summary.get("rare_views", ())):
        add(f"view{index}", "", view["files"], f"view{index}")
    if "suspects" in run.tables:
        add("suspects", "", run.tables["suspects"]["file"].tolist(), "suspect_images")
    table = pd.DataFrame(shown, columns=["section", "title", "file", "image"])
    table["row"] = np.arange(len(table))
    unknown = dict.fromkeys(("confidence", "suspicion", "width", "height"), np.nan)
    tables = {
        "browser": table[["file"]].assign(label="", split="", predicted="", **unknown),
        "finding_samples": pd.DataFrame(columns=_MEMBER_COLUMNS),
        "galleries": table[["section", "title", "row"]].assign(partner=-1),
        "thumbnails": table[["row"]].assign(
            large=True, image=[_png(image) for image in table["image"]], detail=b"", mask=b""
        ),
    }
    return Run(with_findings(run.summary), run.tables | tables, run.arrays, run.path)


def _finding(cue: Summary) -> dict[str, Any]:
    severity, cost = "medium", "Whether the model relies on it is undetermined."
    if cue["used"] == "yes":
        severity = "high" if cue["reliance"] >= _GRAVE_RELIANCE else "medium"
        lost = round(100 * cue["reliance"])
        cost = f"The model is taking a shortcut: without it, accuracy falls by {lost} points."
    elif cue["used"] == "no":
        severity, cost = "low", "The audit's model does not rely on it, but another model might."
    ranked = sorted(cue["share"].items(), key=lambda item: -item[1])[:3]
    shares = ", ".join(f"{share:.0%} of “{name}”" for name, share in ranked)
    return {
        "id": cue["id"],
        "kind": "shortcut",
        "severity": severity,
        "title": f"Something artificial goes with the class: {cue['name']}",
        "evidence": f"It is on {shares}. Places count the pixels of the model's input.",
        "cost": cost,
        "certainty": "likely" if cue["may_be_signal"] else "confirmed",
        "step": "re-encode",
        "action": "Export every class from its originals in the same way, and audit again.",
        "voids_accuracy": False,
        "cues": [cue["id"]],
        "n_samples": 0,
    }


def _png(image: Pixels) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, format="PNG")
    return buffer.getvalue()
