"""Audits real datasets, fixes them, and audits the result with the first audit as its baseline.

    python benchmarks/fix_round_trip.py SCRATCH [NAME ...] [--seed 0] [--whole] [--scan-only]

SCRATCH keeps the guard's samples. --whole takes the image sets at full size.
The exit status is 1 unless every duplicate and leak is fixed, nothing new is worse than low, and
the originals' bytes are unchanged.
"""

import argparse
import hashlib
import sys
import tempfile
import time
from pathlib import Path

from guard import folder_of
from guard_sets import DATA, SETS
from row_sets import isot

import featrace

NAMES = ("lc25000", "mri-nickparvar", "isot")


def source_of(name: str, options: argparse.Namespace, work: Path) -> tuple[Path, dict]:
    if name == "isot":
        flags = isot()
        flags.pop("images").to_csv(work / "isot.csv", index=False)
        return work / "isot.csv", flags
    if options.whole:
        return DATA / name, {}
    return folder_of(next(one for one in SETS if one.name == name), options.scratch), {}


def checksums(source: Path) -> dict[Path, bytes]:
    files = [source] if source.is_file() else filter(Path.is_file, source.rglob("*"))
    return {file: hashlib.sha256(file.read_bytes()).digest() for file in files}


def round_trip(name: str, options: argparse.Namespace, work: Path) -> bool:
    source, flags = source_of(name, options, work)
    # Mitigations change no finding, and each would cost a pass of the backbone.
    shared = {"remedies": ["none"], "seed": options.seed, "scan_only": options.scan_only}
    originals, start = checksums(source), time.process_time()
    before = featrace.audit(source, **flags, **shared)
    audited = time.process_time()
    fixed = featrace.fix(before, work / "fixed")
    share = (time.process_time() - audited) / (audited - start)
    after = featrace.audit(fixed, baseline=before, **shared)

    dropped = fixed.changes.query("change == 'dropped'")["reason"].value_counts().to_dict()
    unchanged = checksums(source) == originals
    print(f"{name}: {len(before.tables['manifest']):,} samples to {fixed.sizes}, dropped {dropped}")
    print(f"  fix took {share:.1%} of the audit's CPU time; originals unchanged: {unchanged}")
    comparison = after["baseline"]
    for status in ("fixed", "persisting", "new", "unchecked"):
        for own in comparison[status]:
            print(f"  {status:11}{own['severity']:7}{own['kind']:11}{own['title']}")
    left = [*comparison["persisting"], *comparison["unchecked"]]
    return (
        unchanged
        and not any(own["kind"] in ("duplicates", "leak") for own in left)
        and all(own["severity"] == "low" for own in comparison["new"])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scratch", type=Path)
    parser.add_argument(
        "names", nargs="*", default=NAMES, help="of the guard's image sets, or isot"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--scan-only", action="store_true")
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    outcomes = []
    for name in options.names:
        with tempfile.TemporaryDirectory() as work:
            outcomes.append(round_trip(name, options, Path(work)))
    print(f"{sum(outcomes)} of {len(outcomes)} came out right")
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
