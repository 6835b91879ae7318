"""Reading the same image files from zip, tar and Parquet, as ratios to reading them from a folder.

    python benchmarks/sources.py FOLDER [--most 3000] [--repeats 5]

FOLDER has a subfolder for each class. Each reading runs in a fresh process on one core, and the
forms take turns. Time is the least CPU time after imports; memory is the growth of the peak
resident size. Also times the report of a mistyped path against `--help`. Linux only.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from featrace.data.images import read_images
from featrace.data.images.trees.tree import is_clutter

COMMAND = [sys.executable, "-c", "from featrace.cli import main; main()"]


def save_forms(source, scratch, most):
    files = [f for f in sorted(source.glob("*/*")) if f.is_file() and not is_clutter(f.name)]
    files = files[:: -(-len(files) // most)]
    folder = scratch / "folder"
    for file in files:
        (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / file.parent.name)
    forms = {"folder": folder}
    for name, format in (("zip", "zip"), ("tar", "tar"), ("tar.gz", "gztar")):
        forms[name] = shutil.make_archive(scratch / "set", format, folder)
    images = [{"bytes": f.read_bytes(), "path": f"{f.parent.name}/{f.name}"} for f in files]
    forms["Parquet"] = scratch / "set.parquet"
    # Row groups of 100, as the Hugging Face Hub writes them for images.
    table = pa.table({"image": images, "label": [file.parent.name for file in files]})
    parquet.write_table(table, forms["Parquet"], row_group_size=100)
    print(f"{len(files):,} files, {sum(file.stat().st_size for file in files) / 1e6:.0f} MB")
    return forms


def peak_megabytes():
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def read_here(path):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    before, start = peak_megabytes(), time.process_time()
    read_images(path)
    print(json.dumps([time.process_time() - start, peak_megabytes() - before]))


def read_apart(path):
    command = [sys.executable, __file__, str(path), "--child"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def command_seconds(*arguments):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*COMMAND, *arguments], capture_output=True, check=False)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--most", type=int, default=3000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        return read_here(arguments.folder)
    with tempfile.TemporaryDirectory() as scratch:
        forms = save_forms(arguments.folder, Path(scratch), arguments.most)
        rounds = [
            {name: read_apart(path) for name, path in forms.items()}
            for _ in range(arguments.repeats)
        ]
        typo = ("audit", f"{scratch}/foldr", "--out", f"{scratch}/run")
        pairs = [(command_seconds("--help"), command_seconds(*typo)) for _ in rounds]
    folder = min(results["folder"][0] for results in rounds)
    for name in forms:
        seconds, memory = zip(*(results[name] for results in rounds), strict=True)
        print(
            f"{name}: {min(seconds):.2f} s (at worst {max(seconds):.2f}), "
            f"{min(seconds) / folder:.2f} of the folder; {max(memory):.0f} MB"
        )
    usage, mistyped = map(min, zip(*pairs, strict=True))
    print(f"A mistyped path: {mistyped:.2f} s, {mistyped / usage:.2f} of --help")


if __name__ == "__main__":
    main()
