"""Real image sets with a tie between class and attribute, or with none, built by sampling.

Waterbirds (Sagawa et al. 2020), PACS (Li et al. 2017), CelebA (Liu et al. 2015), BAR (Nam et al.
2020), Intel scenes, NEU steel (Song and Yan 2013) and flowers (Mamaev), under FEATRACE_DATA.
Sets are drawn from fixed pools, so that each image is embedded once.
"""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(os.environ.get("FEATRACE_DATA", "data"))
STYLES = ("art_painting", "cartoon", "photo", "sketch")
ANIMALS = ("dog", "horse", "elephant", "giraffe")
_COLUMNS = ["file", "label", "attribute"]


@cache
def pool(name: str) -> pd.DataFrame:
    """Columns file, label and attribute, which is "" where none is known."""
    if name.startswith("waterbirds"):
        table = pd.read_csv(DATA / "waterbirds/metadata.csv")
        table = table[table["split"] == ("train", "val", "test").index(name.split()[1])]
        rows = [
            (DATA / "waterbirds" / file, ("landbird", "waterbird")[y], ("land", "water")[place])
            for file, y, place in table[["img_filename", "y", "place"]].to_numpy()
        ]
    elif name == "pacs":
        rows = [
            (file, animal, style)
            for animal, usual in zip(ANIMALS, STYLES, strict=True)
            for style in STYLES
            for file in _files(DATA / "pacs" / style / animal, 350 if style == usual else 170)
        ]
    elif name == "celeba":
        table = pd.read_csv(DATA / "celeba/labels.csv", sep="\t")
        table = table.groupby(["smiling", "gender"]).head(560)
        rows = [
            (DATA / "celeba/img" / file, ("serious", "smiling")[y > 0], ("f", "m")[gender > 0])
            for file, y, gender in table[["img_name", "smiling", "gender"]].to_numpy()
        ]
    elif name == "neu":
        named = [(file, file.stem.rpartition("_")[0], "") for file in _files(DATA / "neu")]
        rows = list(pd.DataFrame(named).groupby(1).head(80).to_numpy())
    else:
        root, most = {
            "bar train": ("bar/bar/train", None),
            "bar test": ("bar/bar/test", None),
            "intel": ("intel/seg_train", 120),
            "flowers": ("flowers", 100),
        }[name]
        classes = sorted(path for path in (DATA / root).iterdir() if path.is_dir())
        rows = [(file, own.name, "") for own in classes for file in _files(own, most)]
    return pd.DataFrame(rows, columns=_COLUMNS).astype(str)


def turned(table: pd.DataFrame) -> pd.DataFrame:
    """With the attribute as the class, and the class as the attribute."""
    return table.rename(columns={"label": "attribute", "attribute": "label"})


def tied(
    table: pd.DataFrame,
    classes: Sequence[str],
    attributes: Sequence[str],
    share: float | None,
    size: int,
    seed: int,
) -> pd.DataFrame:
    """Up to `size` of each class, of which `share` lack its attribute. None: there is no tie."""
    parts, others = [], len(attributes) - 1
    for index, label in enumerate(classes):
        for place, attribute in enumerate(attributes):
            usual = place == index % len(attributes)
            part = 1 / len(attributes) if share is None else 1 - share if usual else share / others
            cell = table[(table["label"] == label) & (table["attribute"] == attribute)]
            chosen = cell.sample(frac=1, random_state=seed).head(max(round(part * size), 1))
            parts.append(chosen.assign(exception=share is not None and not usual))
    return pd.concat(parts, ignore_index=True)


def rest(table: pd.DataFrame, used: pd.DataFrame) -> pd.DataFrame:
    """The images of the same classes and attributes that `used` left out."""
    alike = table["label"].isin(used["label"]) & table["attribute"].isin(used["attribute"])
    return table[alike & ~table["file"].isin(used["file"])]


def mislabelled(table: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    generator, (labels, classes) = np.random.default_rng(seed), pd.factorize(table["label"])
    wrong = generator.random(len(table)) < share
    moved = (labels + wrong * generator.integers(1, len(classes), len(table))) % len(classes)
    return table.assign(label=classes[moved])


def _files(folder: Path, most: int | None = None) -> list[Path]:
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() in (".jpg", ".png"))
    return [file for file in files if not file.name.startswith("aug_")][:most]
