"""The settings as the audit used them, and the commands that name its folder."""

import os
import shlex
import subprocess

from featrace.runs.record import Run

_OF_A_NETWORK = ("model", "weights", "mean", "std", "epochs", "learning_rate", "batch_size")


def used_settings(run: Run) -> dict[str, object]:
    """Those that were left unset, or that this audit's learner does not have, are not listed."""
    settings = dict(run["settings"])
    if run["backbone"]:
        settings["backbone"] = run["backbone"]["name"]
    if run["learner"] == "network":
        settings["epochs"] = run["epochs"]
    if run["learner"] in ("probe", "boosting") or settings.get("scan_only"):
        settings = {name: value for name, value in settings.items() if name not in _OF_A_NETWORK}
    if run["learner"] == "probe" and run["backbone"] and run["has_images"]:
        settings["size"] = run["backbone"]["size"]
    settings["learner"] = run["learner"]
    return {
        "data" if name == "images" and not run["has_images"] else name: (
            ", ".join(map(str, value)) if isinstance(value, list) else value
        )
        for name, value in settings.items()
        if value not in (None, []) and value is not False
    }


def folder_of(run: Run) -> str:
    """Absolute, so that code which is copied from the page runs in any folder."""
    return "the/run/folder" if run.path is None else str(run.path.resolve())


def fix_command(run: Run) -> str:
    words = ["featrace", "fix", folder_of(run), "--out", "fixed", "--decisions", "decisions.csv"]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
