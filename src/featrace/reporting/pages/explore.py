"""The page with sliders. Its scripts compute and draw, so this only hands them the run."""

import base64
from typing import Any

from featrace.reporting.bundle import bundle
from featrace.reporting.figures import COLOURS, GREY, INK
from featrace.runs.record import Run

_ENGINES = ("complex", "multiview", "descent")
_PAGE = ("chart", "panel", "multiview_panel", "descent_panel", "main")


def context(run: Run) -> dict[str, Any]:
    rare = run.tables["rare_samples"].groupby(["n", "rare"])["sample"]
    data = {
        "settings": run["settings"],
        "seed": run["seed"],
        "sliders": run["sliders"],
        "presets": run["presets"],
        "colours": [*COLOURS[:2], INK, GREY],
        "rareSamples": {f"{n} {share:g}": samples.tolist() for (n, share), samples in rare},
        "arrays": {
            name: base64.b64encode(array.astype("<f4").tobytes()).decode()
            for name, array in run.arrays.items()
        },
    }
    modules = (f"explore/{name}" for name in ("data", *_ENGINES, *_PAGE))
    return {"data": data, "script": bundle("dom", "figures", *modules)}
