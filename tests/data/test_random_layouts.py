"""Any layout is read rightly, or refused with flags that then read it rightly."""

import itertools
import re
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from image_files import offered, write

from featrace import InputError
from featrace.data.images import Reading
from featrace.data.images.locate import locate
from featrace.data.images.splits import SPLITS

CLASSES = [["cat", "dog"], ["sea lion", "bus", "oak"], ["0", "1", "2"], ["n01", "n02"]]
SPLIT_NAMES = [
    {"train": "train", "test": "test"},
    {"train": "Training", "validation": "valid", "test": "Testing"},
    {"train": "seg_train", "validation": "seg_val"},
]
SITES = [["north", "south"], ["site_1", "site_2", "site_3"], ["lab [a]", "lab; b"]]
SEPARATORS = {"csv": ",", "tsv": "\t", "txt": " "}


@st.composite
def layouts(draw):
    """The true label and split of each image, and the lines of each file beside them."""
    classes = draw(st.sampled_from(CLASSES))
    splits_in = draw(st.sampled_from(["nowhere", "folders", "column", "lists"]))
    names = {"train": ""} if splits_in == "nowhere" else draw(st.sampled_from(SPLIT_NAMES))
    sites = draw(st.sampled_from([[""], *SITES]))
    in_folders = draw(st.booleans())
    has_table = not in_folders or draw(st.booleans())
    levels = ["{label}"] * in_folders + ["{split}"] * (splits_in == "folders")
    levels = draw(st.permutations(levels + ["{site}"] * bool(sites[0])))
    if draw(st.booleans()):
        levels.insert(draw(st.integers(0, len(levels))), "images")
    levels += draw(st.sampled_from([[], [], ["patient_{half}"], ["2019-0{parity}"]]))
    top = draw(st.sampled_from(["", "download/", "v1/v1/"]))

    truth, rows = {}, []
    cells = itertools.product(names, sites, range(len(classes)), range(3))
    for number, (split, site, k, _) in enumerate(cells, start=100):
        fields = {"label": classes[k], "split": names[split], "site": site}
        folders = "".join(f"{level}/" for level in levels)
        file = folders.format(**fields, half=number // 2, parity=1 + number % 2) + f"p{number}.jpg"
        truth[top + file] = (classes[k], split)
        rows.append({"file": file, "label": classes[k], "split": split})
    rows = draw(st.permutations(rows))

    home = top + draw(st.sampled_from(["", "meta/", "annotations/lists/"]))
    kind, has_header = draw(st.sampled_from(list(SEPARATORS))), draw(st.booleans())
    # Spaces cannot part two cells that both hold spaces.
    kind = "tsv" if kind == "txt" and " " in classes[0] + sites[0] and has_table else kind
    spelling = draw(st.sampled_from([str, lambda f: Path(f).name, lambda f: f[:-4]]))
    columns = ["file"] + ["label"] * has_table + ["split"] * (splits_in == "column")
    columns = draw(st.permutations(columns))

    def lines(own):
        own = [row | {"file": spelling(row["file"])} for row in own]
        table = [columns] * has_header + [[row[name] for name in columns] for row in own]
        return [SEPARATORS[kind].join(row) for row in table]

    beside = {}
    if splits_in == "lists":
        for split, name in names.items():
            beside[f"{home}{name}.{kind}"] = lines(r for r in rows if r["split"] == split)
    elif len(columns) > 1:
        beside[f"{home}{draw(st.sampled_from(['labels', 'index']))}.{kind}"] = lines(rows)
    if draw(st.booleans()):
        beside[f"{home}classes.txt"] = classes
    return truth, beside


def found(root, **flags):
    located = locate(root, SPLITS, reading=Reading(**flags))
    samples = {
        file: (label, split)
        for split, part in located.parts.items()
        for file, label in zip(part.files, part.labels, strict=True)
    }
    return samples, located


@given(layouts())
@settings(max_examples=60)
def test_no_layout_is_misread(layout):
    truth, beside = layout
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in (dict.fromkeys(truth, ()) | beside).items():
            write(Path(folder, name), *lines)
        try:
            samples, located = found(folder)
        except InputError:
            assert truth in [found(folder, **flags)[0] for flags in offered(folder)]
            return
        assert samples == truth
        if pattern := re.fullmatch(r"--pattern '(.*\{label.*)'", located.flags):
            assert found(folder, pattern=pattern[1])[0] == truth
