"""One small dataset, saved in every form, gives the same images, labels, splits and findings."""

import io
import json
import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest
from image_files import encoded, noise, offered, read, refusal, told, write
from PIL import Image

import featrace
from featrace.data.images import read_images

CLASSES = ["cat", "dog"]
SIZES = {"train": 80, "validation": 4, "test": 6}


def photograph(index, label):
    """Smooth noise. Every cat has a mark in one corner."""
    image = np.array(Image.fromarray(noise(index, 5)).resize((24, 24), Image.BICUBIC))
    if label == "cat":
        image[1:6, 1:6] = (255, 0, 255)
    return image


def make_rows():
    splits = [split for split, count in SIZES.items() for _ in range(count)]
    labels = [CLASSES[2 * i // count] for count in SIZES.values() for i in range(count)]
    rows = pd.DataFrame({"split": splits, "label": labels})
    rows["file"] = [f"p{index:03d}.png" for index in rows.index]
    rows["array"] = [photograph(index, label) for index, label in enumerate(labels)]
    rows["bytes"] = rows["array"].map(encoded)
    return rows


ROWS = make_rows()
BY_SPLIT = {split: ROWS[ROWS["split"] == split] for split in SIZES}


def files(root, pattern):
    paths = [root / pattern.format(**row) for row in ROWS.to_dict("records")]
    for path, data in zip(paths, ROWS["bytes"], strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return paths


def folders(root):
    files(root / "set", "{split}/{label}/{file}")
    return root / "set"


def archive(format):
    return lambda root: shutil.make_archive(root / "set", format, root, folders(root).name)


def split_column(root):
    files(root, "images/{file}")
    table = ROWS[["file", "label", "split"]].set_axis(["Bild", "Art", "Teil"], axis=1)
    table.to_csv(root / "daten.csv", sep=";", index=False)
    return root


def one_hot(root):
    files(root, "{split}/{file}")
    for split, rows in BY_SPLIT.items():
        table = pd.get_dummies(rows.set_index("file")["label"], dtype=int)
        table.to_csv(root / split / "_classes.csv")
    return root


def metadata_jsonl(root):
    files(root, "{split}/{file}")
    for split, rows in BY_SPLIT.items():
        table = rows[["file", "label"]].rename(columns={"file": "file_name"})
        table.to_json(root / split / "metadata.jsonl", orient="records", lines=True)
    return root


def yolo(root):
    for path, label in zip(files(root, "{split}/images/{file}"), ROWS["label"], strict=True):
        line = f"{CLASSES.index(label)} 0.5 0.5 1 1"
        write(path.parent.parent / "labels" / f"{path.stem}.txt", line)
    write(root / "classes.txt", *CLASSES)
    return root


def shards(root):
    for split, rows in BY_SPLIT.items():
        for number, start in enumerate(range(0, len(rows), 50)):
            with tarfile.open(root / f"pets-{split}-{number:04d}.tar", "w") as shard:
                for row in rows[start : start + 50].itertuples():
                    sidecar = json.dumps({"label": row.label}).encode()
                    for name, data in ((row.file, row.bytes), (f"{row.file[:-4]}.json", sidecar)):
                        member = tarfile.TarInfo(name)
                        member.size = len(data)
                        shard.addfile(member, io.BytesIO(data))
    return root


def hugging_face(root):
    datasets = pytest.importorskip("datasets")
    # The declared order is not the sorted one, so that numbers cannot pass for names.
    names = datasets.ClassLabel(names=CLASSES[::-1])
    features = datasets.Features({"image": datasets.Image(), "label": names})
    splits = {}
    for split, rows in BY_SPLIT.items():
        images = [{"bytes": row.bytes, "path": row.file} for row in rows.itertuples()]
        columns = {"image": images, "label": names.str2int(rows["label"].tolist())}
        splits[split] = datasets.Dataset.from_dict(columns, features)
    return datasets.DatasetDict(splits)


def parquet(root):
    for split, dataset in hugging_face(root).items():
        dataset.to_parquet(root / "data" / f"{split}-00000-of-00001.parquet")
    return root


def saved_to_disk(root):
    hugging_face(root).save_to_disk(root)
    return root


def torch_datasets(root):
    torch = pytest.importorskip("torch")
    splits = {}
    for split, rows in BY_SPLIT.items():
        images = torch.tensor(np.stack(rows["array"])).permute(0, 3, 1, 2) / 255
        labels = torch.tensor(rows["label"].map(CLASSES.index).tolist())
        splits[split] = torch.utils.data.TensorDataset(images, labels)
        splits[split].classes = CLASSES
    return splits


def npz(root):
    arrays = {f"x_{split}": np.stack(rows["array"]) for split, rows in BY_SPLIT.items()}
    arrays |= {f"y_{split}": rows["label"].to_numpy(str) for split, rows in BY_SPLIT.items()}
    np.savez(root / "set.npz", **arrays)
    return root / "set.npz"


FORMS = {
    "folders": folders,
    "zip": archive("zip"),
    "tar": archive("tar"),
    "tar.gz": archive("gztar"),
    "split column": split_column,
    "one-hot": one_hot,
    "metadata.jsonl": metadata_jsonl,
    "YOLO": yolo,
    "WebDataset": shards,
    "pattern of shards": lambda root: shards(root) / "pets-*.tar",
    "Parquet": parquet,
    "saved to disk": saved_to_disk,
    "DatasetDict": hugging_face,
    "torch": torch_datasets,
    "npz": npz,
    "list of paths": lambda root: files(root, "{split}/{label}/{file}"),
    "DataFrame of paths": lambda root: ROWS[["label", "split"]].assign(x=files(root, "{file}")),
    "DataFrame of arrays": lambda root: ROWS[["array", "label", "split"]],
}


def flagged(source):
    run = featrace.audit(source, scan_only=True)
    cues = [cue for cue in run["cues"] if cue["flagged"]]
    return [(cue["name"], cue["share"]) for cue in cues], run["n_test"]


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    found = flagged(folders(tmp_path_factory.mktemp("plain")))
    assert found[0], "the mark must be found, or the comparison is empty"
    return found


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same(tmp_path, form):
    source = FORMS[form](tmp_path)
    found = read_images(source)
    assert found.train.classes == tuple(CLASSES) and not found.skipped
    for split, rows in BY_SPLIT.items():
        images = getattr(found, split)
        assert [CLASSES[label] for label in images.labels] == rows["label"].tolist()
        assert (images.pixels.transpose(0, 2, 3, 1) == np.stack(rows["array"])).all()
        assert (images.reader.read(1) == rows["array"].iloc[1]).all()
        assert images.metadata is None


@pytest.mark.parametrize("form", ["zip", "split column", "YOLO", "Parquet", "torch"])
def test_each_kind_of_reader_leads_to_the_same_findings(tmp_path, form, findings):
    assert flagged(FORMS[form](tmp_path)) == findings


def test_shards_by_range_with_numbered_classes(tmp_path):
    for number in range(3):
        with tarfile.open(tmp_path / f"{number:02d}.tar", "w") as shard:
            for name, data in (("x.png", ROWS["bytes"][number]), ("x.cls", b"%d\n" % (number % 2))):
                member = tarfile.TarInfo(name)
                member.size = len(data)
                shard.addfile(member, io.BytesIO(data))
    train = read_images(tmp_path / "{00..01}.tar", classes=["dog", "cat"]).train
    assert (train.files, train.classes) == (("00/x.png", "01/x.png"), ("dog", "cat"))
    assert "03.tar: there is no such" in refusal(tmp_path / "{00..03}.tar")


def test_parquet_with_an_unlabelled_split_and_several_sets(tmp_path):
    splits = hugging_face(tmp_path)
    splits["train"].to_parquet(tmp_path / "small/train.parquet")
    splits["test"].map(lambda row: {"label": -1}).to_parquet(tmp_path / "small/test.parquet")
    source = read(tmp_path)
    assert source.test is None and "no labelled images" in source.notes[-1]
    assert read(tmp_path / "small/train.parquet").train.files[0] == "p000.png"
    splits["test"].to_parquet(tmp_path / "small/extra.parquet")
    assert len(read(tmp_path).train) == SIZES["train"]
    splits["train"].to_parquet(tmp_path / "large/train.parquet")
    assert "several sets: 'large', 'small'" in refusal(tmp_path)


def test_a_streamed_or_shuffled_dataset(tmp_path):
    dataset = hugging_face(tmp_path)["test"].select([5, 0])
    for source in (dataset, dataset.to_iterable_dataset()):
        train = read(source).train
        assert (train.files, train.labels.tolist()) == (("p089.png", "p084.png"), [1, 0])


def test_a_random_transform_is_drawn_once():
    generator = np.random.default_rng(0)

    class Noisy:
        def __len__(self):
            return 4

        def __getitem__(self, index):
            image = generator.normal(size=(3, 16, 16))
            return {"id": index, "pixel_values": image, "label": index % 2}

    train = read(Noisy()).train
    assert (train.reader.read(2) == train.pixels[2].transpose(1, 2, 0)).all()
    assert train.headers is None and train.metadata["id"].tolist() == [0, 1, 2, 3]


def test_paths_or_pillow_images_with_labels(tmp_path):
    paths = files(tmp_path, "{file}")[:3]
    palettes = [Image.new("RGB", (9 + i, 20), (255, 102, 0)).convert("P") for i in range(3)]
    for images in (paths, np.array(paths, str), palettes):
        train = read_images((images, [1, 0, 1]), classes=["x", "y"]).train
        assert (train.classes, train.labels.tolist()) == (("x", "y"), [1, 0, 1])
    assert train.pixels[0, :, 0, 0].tolist() == [255, 102, 0]
    assert "3 images and 2 labels" in refusal((paths, [0, 1]))
    assert "without labels" in refusal(palettes)
    assert "paths to files that exist" in refusal(pd.DataFrame({"file": ["no.png"], "y": [0]}))


def test_parts_that_are_no_split_are_named_and_never_merged(tmp_path):
    splits = hugging_face(tmp_path)
    splits["extra"] = splits["test"]
    splits.save_to_disk(tmp_path / "saved")
    for source in map(read, (splits, tmp_path / "saved")):
        assert len(source.train) == SIZES["train"] and told(source, "Left out", "extra")
    parts = {"train": splits["train"], "id_val": splits["validation"], "ood_val": splits["test"]}
    assert [len(read(parts, **flags).validation) for flags in offered(parts)] == [4, 6]


def test_a_mapped_stream_says_that_its_classes_lost_their_names(tmp_path):
    stream = hugging_face(tmp_path)["test"].to_iterable_dataset()
    assert told(read(stream.map(lambda row: row)), "no features", "classes")
    kept = stream.map(lambda row: row, features=stream.features)
    assert read(kept).train.classes == tuple(CLASSES)


def test_records_of_boxes_and_ids_are_no_labels():
    rows = ROWS[["bytes"]].assign(id=ROWS.index, objects=[{"bbox": [1]}] * len(ROWS))
    assert "'objects' holds records" in refusal(rows)
