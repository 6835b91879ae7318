"""The size of an audit's report for 50,000 photographs, and how fast its filters answer.

The photographs are drawn from several sets under FEATRACE_DATA, and each one's class is its set, so
the audit has findings to show. A filter's time runs from the event to the end of the new layout.

With a smaller --audited, the audit's rows are repeated under other names to make up the number. A
run keeps pictures of about 5,000 images at most, so from there on the page is the same size.

    python benchmarks/report_size.py [--audited 50000]
"""

import argparse
import os
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import featrace

IMAGES = 50_000
SETS = ("intel", "waterbirds", "pacs", "celeba", "flowers", "trashnet")
FILTERS = (
    ("label", "0"),
    ("finding", "0"),
    ("split", "train"),
    ("text", "12"),
    ("sort", "-score"),
    ("sort", "file"),
)
REPEATS = 5
FILTER = """([name, value]) => {
    const form = document.getElementById("filters");
    form.reset();
    const start = performance.now();
    form.elements[name].value = value;
    form.dispatchEvent(new Event("input"));
    document.body.getBoundingClientRect();
    return performance.now() - start;
}"""


def audited(count: int, folder: Path) -> Path:
    data = Path(os.environ["FEATRACE_DATA"])
    files = [path for name in SETS for path in sorted((data / name).rglob("*.jpg"))]
    for index in np.random.default_rng(0).permutation(len(files))[:count]:
        source, *rest = files[index].relative_to(data).parts
        link = folder / "photographs" / source / "-".join(rest)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(files[index])
    run = featrace.audit(folder / "photographs", scan_only=True)
    repeat_rows(run, -(-IMAGES // count))
    featrace.report(run, out=folder / "run")
    return folder / "run"


def repeat_rows(run: featrace.Run, times: int) -> None:
    samples, members = run.tables["browser"], run.tables["finding_samples"]
    renamed = [samples.assign(file=f"{turn}/" + samples["file"]) for turn in range(times)]
    moved = [members.assign(row=members["row"] + turn * len(samples)) for turn in range(times)]
    run.tables["browser"] = pd.concat(renamed, ignore_index=True)
    run.tables["finding_samples"] = pd.concat(moved, ignore_index=True)
    run.summary["n_images"] *= times


def measure(run: Path) -> None:
    report, summary = run / "report.html", featrace.Run.load(run).summary
    print(f"{summary['n_images']:,} images, {len(summary['findings'])} findings")
    print(f"report.html: {report.stat().st_size / 1e6:.1f} MB")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(report.resolve().as_uri(), timeout=0)
        print(page.inner_text("#status"))
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def cpu_ms() -> float:
            metrics = session.send("Performance.getMetrics")["metrics"]
            return 1000 * next(own["value"] for own in metrics if own["name"] == "TaskDuration")

        for name, value in FILTERS:
            walls, cpus = [], []
            for _ in range(REPEATS):
                before = cpu_ms()
                walls.append(page.evaluate(FILTER, [name, value]))
                cpus.append(cpu_ms() - before)
            print(
                f"{name}={value}: median {statistics.median(walls):.0f} ms, most {max(walls):.0f}; "
                f"of CPU, median {statistics.median(cpus):.0f} ms, most {max(cpus):.0f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audited", type=int, default=IMAGES)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(audited(arguments.audited, Path(folder)))


if __name__ == "__main__":
    main()
