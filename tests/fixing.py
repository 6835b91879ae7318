"""Small flawed datasets, and what the tests of `fix` ask of every result."""

import shutil

import numpy as np
import pandas as pd
from image_files import noise, save

import featrace


def flawed_folder(root):
    """One duplicate within training, one within the test split, and one across the two."""
    for split, count in (("train", 8), ("test", 3)):
        for label in ("cat", "dog"):
            for number in range(count):
                name = f"{split}/{label}/{number}.png"
                save(root / name, noise(list(name.encode())))
    shutil.copy(root / "train/cat/1.png", root / "train/cat/1 - Copy.png")
    shutil.copy(root / "train/dog/2.png", root / "test/dog/leaked.png")
    shutil.copy(root / "test/cat/0.png", root / "test/cat/again.png")
    return root


def scan(source=None, **options):
    return featrace.audit(source, scan_only=True, **options)


def contents(root):
    files = (path for path in sorted(root.rglob("*")) if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def decided(*rows):
    """Each row is (file, decision), perhaps with a label."""
    return pd.DataFrame([(*row, "")[:3] for row in rows], columns=["file", "decision", "label"])


def changed(fixed, change):
    own = fixed.changes[fixed.changes["change"] == change]
    return dict(zip(own["file"], own["reason"], strict=True))


def read_back(fixed, **options):
    """An audit with no flag finds the samples that `fix` says it wrote, and nothing else."""
    run = scan(fixed, **options)
    found = run.tables["manifest"][["file", "label", "given_split"]].to_numpy()
    written = fixed.samples[["file", "label", "split"]].to_numpy()
    assert sorted(map(tuple, found)) == sorted(map(tuple, written)) and not run["skipped"]
    return run


def fixed_ids(run):
    assert not run["baseline"]["unchecked"]
    return {finding["id"] for finding in run["baseline"]["fixed"]}


def patients(count=120, seed=0):
    """A table whose cells a careless copy would change. Each patient has four rows."""
    generator = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "patient": [f"{30 * seed + row // 4:03}" for row in range(count)],
            "dose": [f"{own:.3f}" for own in generator.normal(size=count)],
            "weight": [f"{own:.2f}" for own in generator.normal(70, 9, count)],
            "height": [f"{own:.1f}" for own in generator.normal(170, 9, count)],
            "seen": generator.choice(["2024-01-05", "2024-02-29", "2023-12-31", ""], count),
            "ward": generator.choice(['a, "b"', "=1+1", "東", "NA", "x\ny"], count),
            "outcome": generator.choice(["ill", "well"], count),
        }
    )
