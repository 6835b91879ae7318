"""The guard's datasets: about 500 images of each, and what a right audit of them says.

The sources lie unpacked under FEATRACE_DATA; docs/benchmarks.md names and credits them.
"""

import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from cifar_data import load
from content_sets import ANIMALS, STYLES, pool, tied
from PIL import Image

from featrace import plant

DATA = Path(os.environ.get("FEATRACE_DATA", "data"))
SIZE = 500
_SUFFIXES = (".jpg", ".jpeg", ".png", ".ppm")
ROTATED = ("accordion", "cellphone", "minaret", "pagoda", "trilobite")
SPURIOUS = ("shortcut", "confounded")
REPEATED = ("leak", "duplicates")
# Pools to build a correlation in: their classes, the attribute's values, and the words for it.
_SOURCES = {
    "waterbirds": (
        "waterbirds train",
        ("landbird", "waterbird"),
        ("land", "water"),
        ("background",),
    ),
    "pacs": ("pacs", ANIMALS[:2], STYLES[:2], ("painting", "cartoon")),
    "celeba": ("celeba", ("serious", "smiling"), ("m", "f"), ("a man", "a woman")),
}


@dataclass(frozen=True)
class GuardSet:
    """`write` fills a folder with SPLIT/CLASS/FILE or CLASS/FILE.

    kinds: one of the first three findings must be of such a kind, and name one of `classes` if
        any are given. With no kinds the set is ordinary, and nothing severe may be claimed of it.
    named: that finding's title must hold all of these words.
    group: gives a file's true group. Under 5% of the held-out samples may have theirs in training.
        In the family "groups", `grouped_accuracy` must cover a test split of other groups.
    """

    name: str
    family: str
    write: Callable[[Path], None] | None
    kinds: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    scan_only: bool = False
    named: tuple[str, ...] = ()
    group: Callable[[str], str] | None = None


def _images(folder: Path) -> list[Path]:
    files = (file for file in folder.iterdir() if file.suffix.lower() in _SUFFIXES)
    return sorted(file for file in files if not file.name.startswith("aug_"))


def _drawn(files: list[Path], count: int | None, group: str = ".*") -> list[Path]:
    """A fixed sample. Files whose names agree in the pattern `group` are taken together."""

    def rank(file: Path) -> int:
        found = re.search(group, file.name)
        return zlib.crc32((found[0] if found else file.name).encode())

    return sorted(files, key=rank)[:count]


def _copy(files: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copyfile(file, folder / file.name)


def _class_folders(source: str, classes: tuple[str, ...] = ()) -> list[Path]:
    folders = sorted(path for path in (DATA / source).iterdir() if path.is_dir())
    return [path for path in folders if path.name in classes or not classes]


def folders(
    source: str, out: Path, classes: tuple[str, ...] = (), size: int = SIZE, group: str = ".*"
) -> None:
    chosen = _class_folders(source, classes)
    for folder in chosen:
        _copy(_drawn(_images(folder), size // len(chosen), group), out / folder.name)


def splits(source: str, sizes: dict[str, int], out: Path, **options) -> None:
    for name, size in sizes.items():
        folders(f"{source}/{name}", out / name, size=size, **options)


def by_name(source: str, out: Path) -> None:
    """The class is the file's name less its number."""
    files = pd.Series(_images(DATA / source))
    named = files.groupby(files.map(lambda file: file.stem.rpartition("_")[0]))
    for name, own in named:
        _copy(_drawn(list(own), SIZE // named.ngroups), out / name)


def merged(source: str, out: Path) -> None:
    """Two classes, each of common and rare subclasses. The images are those of `folders`."""
    chosen = _class_folders(source)
    for index, folder in enumerate(chosen):
        count = int(SIZE // len(chosen) * (1, 1, 0.3, 0.2, 0.2, 0.2)[index // 2])
        target = out / "ab"[index % 2]
        target.mkdir(parents=True, exist_ok=True)
        for file in _drawn(_images(folder), count):
            shutil.copyfile(file, target / f"{zlib.crc32(file.read_bytes()):010}{file.suffix}")


def half(source: str, first: int, out: Path) -> None:
    """Every second class of `folders`, with the same images."""
    chosen = _class_folders(source)
    for folder in chosen[first::2]:
        _copy(_drawn(_images(folder), SIZE // len(chosen)), out / folder.name)


def with_new_groups(write: Callable, source: str, group: Callable[[str], str], out: Path) -> None:
    """What `write` gives, and a test split of two images from each of many other groups."""
    write(out / "train")
    seen = {group(str(file)) for file in out.glob("train/*/*")}
    for folder in sorted((out / "train").iterdir()):
        files = pd.Series(_drawn(_images(DATA / source / folder.name), None))
        groups = files.map(lambda file: group(str(file)))
        new = files[~groups.isin(seen)].groupby(groups).head(2)
        _copy(list(new[:80]), out / "test" / folder.name)


def _in_the_name(pattern: str, file: str) -> str:
    """Of the class and the name together, for a count that starts again in each class."""
    return re.search(pattern, "/".join(Path(file).parts[-2:]))[1]


@cache
def _tiles() -> dict[str, str]:
    """The groups of Batchkala et al. 2024, from CLASS.csv beside the class folders."""
    tables = {file.stem: pd.read_csv(file) for file in (DATA / "lc25000").glob("*.csv")}
    return {
        Path(file).name: f"{name}/{tile}"
        for name, table in tables.items()
        for file, tile in table[["img_path", "cluster_label"]].to_numpy()
    }


def groceries(out: Path) -> None:
    for split, count in (("train", 32), ("test", 20)):
        fruit = DATA / "groceries" / split / "Fruit"
        citrus = (
            fruit / name for name in ("Lemon", "Lime", "Orange", "Red-Grapefruit", "Satsumas")
        )
        for folder in (*sorted((fruit / "Apple").iterdir()), *citrus):
            _copy(_drawn(_images(folder), count), out / split / folder.name)


def _from_table(table: pd.DataFrame, out: Path) -> None:
    for label, own in table.groupby("label"):
        (out / label).mkdir(parents=True)
        for file in map(Path, own["file"]):
            name = f"{zlib.crc32(file.read_bytes()):010}{file.suffix}"
            shutil.copyfile(file, out / label / name)


def correlated(source: str, classes, attributes, share: float | None, size: int, out: Path) -> None:
    _from_table(tied(pool(source), classes, attributes, share, size, seed=0), out)


def _write_planted(pixels: np.ndarray, kind: str, suffix: str, out: Path) -> None:
    """Two equal classes, with the artefact on 70% of the second."""
    labels = np.repeat(["first", "second"], len(pixels) // 2)
    pixels = plant.inject(pixels, kind, plant.choose(labels, "second", 0.7))
    for index, (image, label) in enumerate(zip(pixels, labels, strict=True)):
        (out / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(out / label / f"{index:04}{suffix}", quality=90)


def planted_small(kind: str, out: Path) -> None:
    pixels = np.concatenate([load("train", name, 3000, 3500) for name in ("cat", "dog")])
    _write_planted(pixels.transpose(0, 2, 3, 1), kind, ".png", out)


def planted_large(kind: str, out: Path) -> None:
    chosen = _class_folders("imagenette/train")[:2]
    files = [file for folder in chosen for file in _drawn(_images(folder), SIZE // 2)]
    pixels = np.stack([Image.open(file).convert("RGB").resize((224, 224)) for file in files])
    _write_planted(pixels, kind, ".jpg", out)


def _defects() -> Iterator[GuardSet]:
    def one(name, write, kinds, classes=()):
        return GuardSet(name, "defect", write, kinds, classes)

    upright = ("butterfly", "chair", "crab", "elephant", "kangaroo", "lamp", "laptop")
    caltech = partial(folders, "caltech101", classes=(*ROTATED, *upright))
    yield one("caltech101", caltech, SPURIOUS, ROTATED)
    yield one("lc25000", partial(folders, "lc25000"), REPEATED)
    brains = partial(splits, "mri-nickparvar", {"Training": 400, "Testing": 100})
    yield one("mri-nickparvar", brains, SPURIOUS, ("notumor",))
    yield one("face-masks", partial(folders, "face-masks"), SPURIOUS)
    pasted = partial(splits, "pasted-masks", {"train": 420, "test": 80}, group=r"\d+")
    yield one("pasted-masks", pasted, (*SPURIOUS, *REPEATED))
    yield one("groceries", groceries, ("shift", "leak"))
    yield one("malaria", partial(folders, "malaria", group="^.*_IMG"), ("leak",))
    yield one("ck48", partial(folders, "ck48", group=r"^S\d+"), REPEATED)
    faces = partial(splits, "fer2013", {"train": 860, "test": 110}, classes=("disgust", "surprise"))
    yield one("fer2013", faces, ("leak",))
    signs = ("00001", "00002", "00013", "00038")
    yield one("gtsrb", partial(folders, "gtsrb", classes=signs, size=600, group=r"^\d+"), REPEATED)


def _ordinary() -> Iterator[GuardSet]:
    sources = {name: name for name in ("rsscn7", "sign-digits", "seedlings", "monkeys")}
    sources |= {"imagenette": "imagenette/train", "intel": "intel/seg_train"}
    sources |= {"trashnet": "trashnet", "flowers": "flowers"}
    for name, source in sources.items():
        yield GuardSet(name, "ordinary", partial(folders, source))
    dishes = ("baklava", "ceviche", "edamame", "pizza", "ramen")
    yield GuardSet("food101", "ordinary", partial(folders, "food101", classes=dishes))
    yield GuardSet("neu", "ordinary", partial(by_name, "neu"))
    yield GuardSet("pets", "ordinary", partial(by_name, "pets/images"))
    for name, source in sources.items():
        yield GuardSet(f"{name}-merged", "ordinary", partial(merged, source))
        for first in (0, 1):
            yield GuardSet(f"{name}-half{first}", "ordinary", partial(half, source, first))
    for number, own in enumerate((("donuts", "gyoza", "sushi"), ("hummus", "paella"))):
        write = partial(folders, "food101", classes=own, size=300)
        yield GuardSet(f"food101-{number}", "ordinary", write)
    for name, (*source, _) in _SOURCES.items():
        size = 112 if name == "waterbirds" else SIZE // 2
        write = partial(correlated, *source, None, size)
        yield GuardSet(f"{name}-uncorrelated", "ordinary", write)


def _groups() -> Iterator[GuardSet]:
    writers = {one.name: one.write for one in _defects()}
    for name, group in {
        "gtsrb": partial(_in_the_name, r"(\d+/\d+)_"),
        "ck48": partial(_in_the_name, r"/(S\d+)"),
        "malaria": partial(_in_the_name, "/(.*)_IMG"),
        "lc25000": lambda file: _tiles()[Path(file).name],
    }.items():
        write = partial(with_new_groups, writers[name], name, group)
        yield GuardSet(f"{name}-new-groups", "groups", write, group=group)
    yield GuardSet("groceries-new-groups", "groups", groceries)


def _correlations() -> Iterator[GuardSet]:
    for name, (*source, words) in _SOURCES.items():
        for share in (0.05,) if name == "waterbirds" else (0.01, 0.05, 0.2):
            write = partial(correlated, *source, share, SIZE // 2)
            yield GuardSet(f"{name}-{share:.0%}", "correlated", write, SPURIOUS, named=words)


def _planted() -> Iterator[GuardSet]:
    for side, write, kinds in (
        (32, planted_small, SMALL_KINDS),
        (224, planted_large, LARGE_KINDS),
    ):
        for kind in kinds:
            own = partial(write, kind)
            yield GuardSet(f"{kind}-{side}px", "planted", own, SPURIOUS, ("second",), True)


SMALL_KINDS = plant.KINDS[:14]
LARGE_KINDS = plant.KINDS[-20::2]
SETS = [*_defects(), *_groups(), *_ordinary(), *_correlations(), *_planted()]
