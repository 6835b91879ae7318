"""An audit of many embeddings in many classes: its peak memory, its CPU time and what it finds.

    python benchmarks/embedding_scale.py SCRATCH [ROWS ...] [--classes 1000] [--width 384]

Each size runs in a process of its own, on an .npy in SCRATCH, and saves its run and its report.
Classes are Gaussian, in families of ten that are easily confused. Of the labels 2% are changed at
random, and of the rows 0.1% are near-duplicates. The peak is the resident size (on Linux), so it
counts the mapped file. Times leave out the imports, which would flatter the ratio.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

WRONG, REPEATED, FAMILY, BLOCK = 0.02, 0.001, 10, 4000


def write(file: Path, count: int, n_classes: int, width: int) -> None:
    generator = np.random.default_rng(0)
    families = generator.normal(size=(n_classes // FAMILY + 1, width))
    centres = 0.3 * families[np.arange(n_classes) // FAMILY]
    centres += 0.2 * generator.normal(size=centres.shape)
    with file.open("wb") as stream:
        header = {"descr": "<f4", "fortran_order": False, "shape": (count, width)}
        np.lib.format.write_array_header_1_0(stream, header)
        for start in range(0, count, BLOCK):
            rows = np.arange(start, min(start + BLOCK, count))
            block = generator.standard_normal((len(rows), width), np.float32)
            block += centres[rows % n_classes]
            again = np.flatnonzero(is_repeat(rows, n_classes))
            block[again] = block[again - n_classes] + 0.05 * block[again]
            stream.write(block.tobytes())


def is_repeat(rows: np.ndarray, n_classes: int) -> np.ndarray:
    """These repeat the last row of their class."""
    place = rows % BLOCK - n_classes
    return (place >= 0) & (place < min(REPEATED * BLOCK, n_classes))


def measure(file: Path, count: int, n_classes: int) -> float:
    import featrace
    import featrace.jobs.audit.training
    import featrace.reporting.render

    generator, rows = np.random.default_rng(1), np.arange(count)
    wrong = generator.random(count) < WRONG
    labels = (rows + wrong * generator.integers(1, n_classes, count)) % n_classes
    with tempfile.TemporaryDirectory(dir=file.parent) as out:
        start = time.process_time()
        run = featrace.audit(embeddings=file, labels=labels, out=Path(out, "run"))
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{count:,} rows in {n_classes:,} classes: {peak:.2f} GB, {seconds:.0f} s of CPU time")
    suspects, repeats = (
        run.tables[name]["file"].str[1:].astype(int).to_numpy()
        for name in ("suspects", "duplicates")
    )
    found = np.isin(rows[is_repeat(rows, n_classes)], repeats).mean()
    hits, costs = wrong[suspects].sum(), run.summary.get("costs", [])
    print(f"  accuracy {run['validation_accuracy']:.3f}, near-duplicates found {found:.3f}")
    print(f"  wrong labels: recall {hits / wrong.sum():.3f}, precision {hits / len(suspects):.3f}")
    print(f"  findings: {[own['title'] for own in run['findings']]}")
    print(f"  incomplete: {run['incomplete']}")
    print("  " + ", ".join(f"{c['stage']} {c['cpu_seconds']:.0f}" for c in costs), flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scratch", type=Path)
    parser.add_argument("rows", nargs="*", type=int, default=[60_000, 128_000, 1_280_000])
    parser.add_argument("--classes", type=int, default=1000)
    parser.add_argument("--width", type=int, default=384)
    options, times = parser.parse_args(), {}
    for count in options.rows:
        with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
            write(file := Path(folder, "features.npy"), count, options.classes, options.width)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                times[count] = pool.submit(measure, file, count, options.classes).result()
        if count // 10 in times:
            print(f"Ten times the rows take {times[count] / times[count // 10]:.1f} times as long")


if __name__ == "__main__":
    main()
