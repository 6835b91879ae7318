"""A report's share of its audit's CPU time, and its size for 100,000 samples.

`share` audits photographs with --scan-only, and tables in full, at several sizes. Neither runs a
backbone, so the report's share is at its largest. The photographs are drawn from several sets
under FEATRACE_DATA, and each one's class is its set, so the audit has findings to show.

`page` repeats the rows of an audit of photographs under other names to make up 100,000, and gives
them a map of as many made-up embeddings. A run keeps pictures of 5,000 images at most, within a
budget, so the page is as large as that of a real audit. It is then driven in Chromium.

    python benchmarks/report_size.py share [--photographs 1000 4000] [--rows 2000 100000]
    python benchmarks/report_size.py page [--photographs 5000]
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright
from sklearn.datasets import make_blobs, make_classification

import featrace
from featrace.jobs.audit import save
from featrace.reporting import render

SAMPLES = 100_000
SETS = ("intel", "waterbirds", "pacs", "celeba", "flowers", "trashnet")
# All that an audit does for its report alone.
PARTS = {
    (save, "browser_table"): "list and map",
    (save, "galleries_table"): "list and map",
    (save, "previews_table"): "previews",
    (save, "excerpts_table"): "previews",
    (render, "render_html"): "drawing",
}
CHOICES = (
    ("[name=label]", "0"),
    ("[name=finding]", "0"),
    ("[name=split]", "train"),
    ("[name=text]", "12"),
    ("[name=sort]", "file"),
    ("#map-colour", "finding"),
)
REPEATS = 3
CHOOSE = """([selector, value]) => {
    document.getElementById("filters").reset();
    const field = document.querySelector(selector);
    field.value = value;
    for (const kind of ["input", "change"]) field.dispatchEvent(new Event(kind, {bubbles: true}));
    document.body.getBoundingClientRect();
}"""


def photographs(count: int, folder: Path) -> Path:
    data = Path(os.environ["FEATRACE_DATA"])
    files = [path for name in SETS for path in sorted((data / name).rglob("*.jpg"))]
    for index in np.random.default_rng(0).permutation(len(files))[:count]:
        source, *rest = files[index].relative_to(data).parts
        link = folder / f"photographs-{count}" / source / "-".join(rest)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(files[index])
    return folder / f"photographs-{count}"


def table(count: int) -> pd.DataFrame:
    features, labels = make_classification(count, 30, n_informative=10, random_state=0)
    return pd.DataFrame(features).add_prefix("x").assign(label=labels)


def cpu_seconds() -> float:
    """With those of the worker processes that have ended."""
    return sum(os.times()[:4])


def timed_audit(name: str, data: object, out: Path, **options) -> featrace.Run:
    spent = Counter()

    def timed(function, part):
        def call(*arguments):
            start = cpu_seconds()
            result = function(*arguments)
            spent[part] += cpu_seconds() - start
            return result

        return call

    with ExitStack() as stack:
        for (module, own), part in PARTS.items():
            stack.enter_context(mock.patch.object(module, own, timed(getattr(module, own), part)))
        start = cpu_seconds()
        run = featrace.audit(data, out=out, overwrite=True, **options)
        total = cpu_seconds() - start
    parts = ", ".join(f"{part} {seconds:.1f} s" for part, seconds in spent.items())
    size = (out / "report.html").stat().st_size / 1e6
    print(f"{name}: {spent.total() / total:.0%} of {total:.0f} s ({parts}); {size:.1f} MB")
    return run


def enlarged(run: featrace.Run, out: Path) -> Path:
    from featrace.jobs.audit.layout import layout

    count, tables = len(run.tables["browser"]), dict(run.tables)

    def repeated(name: str, change) -> pd.DataFrame:
        turns = range(-(-SAMPLES // count))
        return pd.concat([change(run.tables[name], turn) for turn in turns], ignore_index=True)

    def moved(own: pd.DataFrame, turn: int) -> pd.DataFrame:
        pointers = own.columns.intersection(["row", "partner"])
        return own.assign(**{name: own[name] + turn * count for name in pointers})

    def renamed(own: pd.DataFrame, turn: int) -> pd.DataFrame:
        return own.assign(file=f"{turn}/" + own["file"])

    tables |= {name: repeated(name, renamed) for name in ("browser", "manifest")}
    tables |= {name: repeated(name, moved) for name in ("finding_samples", "pairs")}
    embeddings = make_blobs(len(tables["browser"]), 384, centers=30, random_state=0)[0]
    start = time.process_time()
    tables["browser"][["x", "y"]] = layout(embeddings.astype(np.float32), seed=0)
    print(f"map of {embeddings.shape}: {time.process_time() - start:.1f} s")
    start = time.process_time()
    out.write_text(render.render_html(featrace.Run(run.summary, tables, run.arrays)), "utf-8")
    print(f"drawing: {time.process_time() - start:.1f} s; {out.stat().st_size / 1e6:.1f} MB")
    return out


def drive(report: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(report.resolve().as_uri(), timeout=0)
        print(page.inner_text("#status"))
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def cpu_ms() -> float:
            metrics = session.send("Performance.getMetrics")["metrics"]
            return 1000 * next(own["value"] for own in metrics if own["name"] == "TaskDuration")

        def measure(name: str, action, *arguments) -> None:
            times = []
            for _ in range(REPEATS):
                before = cpu_ms()
                action(*arguments)
                times.append(cpu_ms() - before)
            print(f"{name}: median {statistics.median(times):.0f} ms of CPU, most {max(times):.0f}")

        def drag() -> None:
            box = page.locator("#map-points").bounding_box()
            page.mouse.move(box["x"] + 20, box["y"] + 20)
            page.mouse.down()
            page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            page.mouse.up()

        page.evaluate("document.getElementById('samples').scrollIntoView()")
        for selector, value in CHOICES:
            measure(f"{selector}={value}", page.evaluate, CHOOSE, [selector, value])
        measure("a region of the map", drag)
        print(page.inner_text("#status"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("share", "page"))
    parser.add_argument("--photographs", type=int, nargs="*")
    parser.add_argument("--rows", type=int, nargs="*", default=[2000, 100_000])
    parser.add_argument("--keep", type=Path, help="a folder to leave the runs and the page in")
    arguments = parser.parse_args()
    usual = [1000, 4000] if arguments.what == "share" else [5000]
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        for count in usual if arguments.photographs is None else arguments.photographs:
            data = photographs(count, Path(scratch))
            run = timed_audit(f"{count:,} photographs", data, folder / "run", scan_only=True)
        if arguments.what == "page":
            drive(enlarged(run, folder / "large.html"))
            return
        for count in arguments.rows:
            timed_audit(f"{count:,} rows", table(count), folder / "rows", label_column="label")


if __name__ == "__main__":
    main()
