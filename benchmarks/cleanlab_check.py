"""cleanlab's spurious-correlation check, for the scan's benchmarks.

Runs in an environment of its own: pip install "cleanlab[datalab,image]==2.9.0".
Reads one folder of CLASS/IMAGE a line from stdin, and answers each with one line of JSON.
"""

import json
import os
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import datasets
from cleanlab import Datalab
from cleanlab.datalab.internal.adapter.constants import DEFAULT_CLEANVISION_ISSUES


def correlated_properties(folder: Path) -> list[str]:
    """What Datalab's report would list, at its default threshold."""
    files = sorted(folder.glob("*/*.*"))
    # Faster than the "imagefolder" loader, which would also write a cache.
    dataset = datasets.Dataset.from_dict(
        {"image": [str(file) for file in files], "label": [file.parent.name for file in files]}
    ).cast_column("image", datasets.Image())
    lab = Datalab(dataset, label_name="label", image_key="image", verbosity=0)
    # Only the scores that the check needs: the search for duplicates is not charged to it.
    scores = {name: {} for name in DEFAULT_CLEANVISION_ISSUES}
    lab.find_issues(issue_types={"image_issue_types": scores, "spurious_correlations": {}})
    info = lab.get_info("spurious_correlations")
    table = info["correlations_df"]
    return table["property"][table["score"] < info["threshold"]].tolist()


def main() -> None:
    for line in sys.stdin:
        # os.times() also counts cleanlab's worker processes.
        cpu, wall = sum(os.times()[:4]), time.perf_counter()
        with redirect_stdout(sys.stderr):
            properties = correlated_properties(Path(json.loads(line)))
        seconds = [sum(os.times()[:4]) - cpu, time.perf_counter() - wall]
        print(json.dumps({"properties": properties, "seconds": seconds}), flush=True)


if __name__ == "__main__":
    main()
