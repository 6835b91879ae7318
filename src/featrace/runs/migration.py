"""Runs of format 1, as format 2 has them. Nothing else knows of the older format.

Only audits differ. The first release saved `cues` and no findings. The second added findings, and
neither listed its checks.
"""

import io
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from featrace.arrays import Array, Pixels

Json = dict[str, Any]

_SEVERE_RELIANCE = 0.05
_MEMBER_COLUMNS = ["finding", "row", "score", "left", "top", "right", "bottom"]
_THIRDS = ("top left,top,top right", "left,centre,right", "bottom left,bottom,bottom right")
_CHECKS = {"pixels": "artefacts", "file": "headers", "metadata": "metadata", "content": "content"}
_ACTS_ON = dict.fromkeys(("tone", "levels", "colour", "cast", "palette"), "light") | dict.fromkeys(
    ("border", "shading", "spot"), "frame"
)
_UNMEASURED = (
    "gate baseline backbone n_suspect_labels learner device epochs steps_per_epoch chance "
    "validation_interval signal_learned_at signal_learned_at_epoch surround early_step ranked_by "
    "grouped_accuracy"
)
_EMPTY = (
    "incomplete checks leaks unwanted_cues unavoidable_cues rare_views aspects own_augmentations "
    "baselines"
)


def migrated_summary(summary: Json) -> Json:
    summary = summary | {"format_version": 2}
    if summary["kind"] == "comparison":
        runs = [own | {"summary": migrated_summary(own["summary"])} for own in summary["runs"]]
        return summary | {"runs": runs}
    if summary["kind"] != "audit":
        return summary
    if "findings" not in summary:
        summary = _with_findings(summary)
    defaults: Json = dict.fromkeys(_UNMEASURED.split()) | {key: [] for key in _EMPTY.split()}
    summary = defaults | {"cue_left": {}, "clean_estimates": {}} | summary
    scores = {own["name"]: own["score"] for own in summary["remedies"] if own["name"] != "none"}
    gate = summary["gate"] and summary["gate"] | {"incomplete": [], "allow_incomplete": False}
    return summary | {
        "modality": "images" if summary["has_images"] else "embeddings",
        "findings": [_traceable(finding, summary) for finding in summary["findings"]],
        "recommended_score": scores.get(summary["recommended"]),
        "gate": gate,
    }


def migrated_tables(
    summary: Json, tables: dict[str, pd.DataFrame], arrays: dict[str, Array]
) -> dict[str, pd.DataFrame]:
    """The first release kept its galleries as arrays, and knew no other samples."""
    if summary["kind"] != "audit" or "browser" in tables:
        return tables
    shown: list[tuple[str, str, str, Pixels]] = []

    def add(section: str, title: str, files: list[str], key: str) -> None:
        pairs = zip(files, arrays.get(key, ()), strict=False)
        shown.extend((section, title, file, image) for file, image in pairs)

    for index, cue in enumerate(summary["cues"]):
        add(f"cue{index}", "With it", cue["carrier_files"], f"cue{index}.carriers")
        add(f"cue{index}", "Without it", cue["other_files"], f"cue{index}.others")
    for index, view in enumerate(summary["rare_views"]):
        add(f"view{index}", "", view["files"], f"view{index}")
    if "suspects" in tables:
        add("suspects", "", tables["suspects"]["file"].tolist(), "suspect_images")
    table = pd.DataFrame(shown, columns=["section", "title", "file", "image"])
    table["row"] = np.arange(len(table))
    unknown = dict.fromkeys(("confidence", "suspicion", "width", "height"), np.nan)
    return tables | {
        "browser": table[["file"]].assign(label="", split="", predicted="", **unknown),
        "finding_samples": pd.DataFrame(columns=_MEMBER_COLUMNS),
        "galleries": table[["section", "title", "row"]].assign(partner=-1),
        "thumbnails": table[["row"]].assign(
            large=True, image=[_png(image) for image in table["image"]], detail=b"", mask=b""
        ),
    }


def _with_findings(summary: Json) -> Json:
    """Each flagged cue becomes a finding."""
    unknown: Json = {"probability": None, "content": None, "columns": []}
    cues = [
        unknown | cue | {"id": f"cue{index}", "in_words": cue["name"]}
        for index, cue in enumerate(summary["cues"])
    ]
    findings = [_finding(cue) for cue in cues if cue["flagged"]]
    findings.sort(key=lambda finding: ("high", "medium", "low").index(finding["severity"]))
    about = {"name": "", "layout": "", "has_images": True, "n_scanned": summary["n_images"]}
    return summary | about | {"cues": cues, "findings": findings}


def _finding(cue: Json) -> Json:
    severity, cost = "medium", "Whether the model relies on it is undetermined."
    if cue["used"] == "yes":
        severity = "high" if cue["reliance"] >= _SEVERE_RELIANCE else "medium"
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
        "title": f"Something artificial is correlated with the class: {cue['name']}",
        "evidence": f"It is on {shares}. Places count the pixels of the model's input.",
        "cost": cost,
        "certainty": "likely" if cue["may_be_signal"] else "confirmed",
        "step": "re-encode",
        "action": "Export every class from its originals in the same way, and audit again.",
        "accuracy_cost": cue["reliance"] if cue["used"] == "yes" else None,
        "voids_accuracy": False,
        "cues": [cue["id"]],
        "n_samples": 0,
    }


def _traceable(finding: Json, summary: Json) -> Json:
    """With what a later audit needs to know it again, or to call it fixed."""
    cues = [cue for own in finding["cues"] for cue in summary["cues"] if cue["id"] == own]
    needs: dict[str, list[str]] = {}
    if finding["kind"] == "leak":
        leaks = [f"{own['split']}/{own['column'] or ''}" for own in summary["leaks"]]
        needs["leaks"] = leaks
    elif finding["kind"] == "labels":
        embedded = summary["backbone"] or summary["settings"].get("embeddings")
        needs["labels"] = ["embeddings" if embedded else "training"]
    elif finding["kind"] == "rare-view":
        needs["rare-views"] = [finding["title"].partition("“")[2].rpartition("”")[0]]
    elif not cues:
        needs["duplicates"] = []
    for cue in cues if finding["kind"] != "leak" else ():
        if cue["family"] == "given":
            needs |= {"user-features": [cue["name"]], "training": []}
        else:
            own = cue["columns"] if cue["source"] == "metadata" else []
            needs.setdefault(_CHECKS[cue["source"]], []).extend(own)
    added = {
        "share": finding["n_samples"] / (summary["n_images"] + summary["n_test"]),
        "classes": [],
        "causes": [_cause(cue, summary) for cue in cues if cue["flagged"]],
        "needs": needs,
        "lapsed": None,
    }
    return {"accepted": False, "status": None, "earlier_severity": None} | finding | added


def _cause(cue: Json, summary: Json) -> list[str]:
    """The key that the issue behind this cue has in format 2."""
    if cue["source"] == "content":
        content = [own["id"] for own in summary["cues"] if own["source"] == "content"]
        return ["content", str(content.index(cue["id"]) + 1)]
    if cue["source"] != "pixels":
        return ["header", cue["family"]] if cue["source"] == "file" else ["column", *cue["columns"]]
    if cue["family"] == "given":
        return ["given", cue["name"]]
    owners = [name for name, own in cue["share"].items() if 3 * own > max(cue["share"].values())]
    owner, places = owners[0] if len(owners) == 1 else "", cue["places"]
    if cue["family"] not in ("pattern", "mark", "region", "frequency"):
        return ["processing", owner, _ACTS_ON.get(cue["family"], "grain")]
    if cue["family"] == "frequency" or cue["name"].startswith("fixed pattern"):
        return ["mark", owner, "stripes" if cue["family"] == "frequency" else "overlay"]
    side = summary["settings"]["size"]
    if (
        len(places) != 1
        or np.prod(np.diff([places[0]["rows"], places[0]["columns"]]) + 1) > 0.4 * side**2
    ):
        return ["mark", owner, ""]
    down, across = (3 * (sum(places[0][axis]) + 1) // (2 * side) for axis in ("rows", "columns"))
    return ["mark", owner, f"at the {_THIRDS[down].split(',')[across]}"]


def _png(image: Pixels) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, format="PNG")
    return buffer.getvalue()
