"""COCO, VOC and YOLO: the crops of the boxes are the images."""

import json

import numpy as np
import pytest
from image_files import fill, labelled, noise, offered, read, save, write
from PIL import Image

SIDE = 40
# Class, left, top, right, bottom.
BOXES = [("cat", 0, 4, 16, 24), ("dog", 20, 10, 40, 30)]
PHOTOS = {"train": ["p1", "p2"], "val": ["p3"]}


def photograph(name):
    return noise(list(name.encode()), SIDE)


def coco(root):
    for split, names in PHOTOS.items():
        for name in names:
            save(root / f"{split}2017/{name}.png", photograph(name))
        annotations = [
            {"image_id": name, "category_id": 7 + k, "bbox": [x, y, right - x, bottom - y]}
            for name in names
            for k, (_, x, y, right, bottom) in enumerate(BOXES)
        ]
        document = {
            "images": [{"id": name, "file_name": f"{name}.png"} for name in names],
            "annotations": [*annotations, annotations[0] | {"iscrowd": 1}],
            "categories": [{"id": 7, "name": "cat"}, {"id": 8, "name": "dog"}],
        }
        write(root / f"annotations/instances_{split}2017.json", json.dumps(document))


def voc(root):
    objects = "".join(
        f"<object><name>{label}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
        f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>"
        for label, x, y, right, bottom in BOXES
    )
    for split, names in PHOTOS.items():
        write(root / f"VOC/ImageSets/Main/{split}.txt", *names)
        for name in names:
            save(root / f"VOC/JPEGImages/{name}.png", photograph(name))
            save(root / f"VOC/SegmentationClass/{name}.png", photograph(name) * 0)
            write(root / f"VOC/Annotations/{name}.xml", f"<annotation>{objects}</annotation>")


def yolo(root):
    write(root / "data.yaml", "names:", "  0: cat", "  1: dog")
    for split, names in PHOTOS.items():
        for name in names:
            save(root / f"images/{split}/{name}.png", photograph(name))
            box, polygon = "0 0.2 0.35 0.4 0.5", "1 0.5 0.25 1 0.25 0.7 0.75"
            write(root / f"labels/{split}/{name}.txt", box, polygon)


@pytest.mark.parametrize("make", [coco, voc, yolo])
def test_every_format_gives_the_same_crops(tmp_path, make):
    make(tmp_path)
    source = read(tmp_path)
    assert list(labelled(source.train).values()) == ["cat", "dog"] * 2
    assert source.validation.files[1].endswith("p3.png#2") and not source.skipped
    train = source.train
    assert train.together[0] == train.together[1] != train.together[2] == train.together[3]
    assert len({train.reader.key(row) for row in range(4)}) == 4
    assert train.headers["width"].tolist() == [16, 20, 16, 20]
    for row, (_, left, top, right, bottom) in enumerate(BOXES):
        assert (train.reader.read(row) == photograph("p1")[top:bottom, left:right]).all()


def test_boxes_are_drawn_on_the_upright_image(tmp_path):
    yolo(tmp_path)
    exif = Image.Exif()
    exif[274] = 3
    save(tmp_path / "images/train/p1.png", photograph("p1")[::-1, ::-1], exif=exif)
    assert (read(tmp_path).train.reader.read(0) == photograph("p1")[4:24, :16]).all()


def test_bad_boxes_are_skipped_with_their_reason(tmp_path):
    yolo(tmp_path)
    write(tmp_path / "labels/train/p2.txt", "0 0.5 0.5 0.01 0.5", "1 0.5 0.5 0.5 0.5")
    for name, line in (("p4", "0 0.5 oops"), ("p5", "")):
        save(tmp_path / f"images/train/{name}.png", photograph(name))
        write(tmp_path / f"labels/train/{name}.txt", line)
    reasons = {skip.file: skip.reason for skip in read(tmp_path).skipped}
    assert "under 4 pixels" in reasons["images/train/p2.png#1"]
    assert "YOLO" in reasons["labels/train/p4.txt"]
    assert reasons["images/train/p5.png"] == "has no box"


def test_class_folders_with_boxes(tmp_path):
    fill(tmp_path, "day", "night")
    for folder, number in (("day", 0), ("night", 1)):
        for index in range(2):
            write(tmp_path / folder / f"{index}.txt", f"{number} 0.5 0.5 0.5 0.5")
    assert read(tmp_path).train.classes == ("day", "night")
    write(tmp_path / "day/0.txt", "1 0.5 0.5 0.5 0.5")
    assert offered(tmp_path) == [{"pattern": "{label}/*"}, {"labels_from": "boxes"}]
    assert read(tmp_path, labels_from="boxes").train.labels.tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize("orientation", [1, 5, 6, 7, 8])
@pytest.mark.parametrize("format", ["COCO", "VOC"])
def test_boxes_follow_the_declared_size(tmp_path, format, orientation):
    """They were drawn on the stored pixels, at twice the size."""
    stored, exif = np.zeros((30, 40, 3), np.uint8), Image.Exif()
    stored[2:12, 4:20], exif[274] = 255, orientation
    records = [{"id": k, "file_name": f"{k}.png", "width": 80, "height": 60} for k in range(3)]
    box = "<bndbox><xmin>8</xmin><ymin>4</ymin><xmax>40</xmax><ymax>24</ymax></bndbox>"
    for k in range(3):
        save(tmp_path / f"{k}.png", stored[:, : 40 if k < 2 else 30], exif=exif)
        if format == "VOC":
            size = "<size><width>80</width><height>60</height></size>"
            write(tmp_path / f"{k}.xml", f"<a>{size}<object><name>{k % 2}</name>{box}</object></a>")
    if format == "COCO":
        boxes = [{"image_id": k, "category_id": k % 2, "bbox": [8, 4, 32, 20]} for k in range(3)]
        names = [{"id": k, "name": k} for k in range(2)]
        document = {"images": records, "annotations": boxes, "categories": names}
        write(tmp_path / "instances.json", json.dumps(document))
    source = read(tmp_path)
    crop = source.train.reader.read(0)
    assert crop.min() == 255 and crop.size == 10 * 16 * 3
    assert [(s.file, "80 x 60" in s.reason) for s in source.skipped] == [("2.png#1", True)]


def test_data_yaml_gives_the_splits_and_may_be_the_source(tmp_path):
    for folder, name in (("first", "p1"), ("second", "p2")):
        save(tmp_path / f"set/{folder}/images/{name}.png", photograph(name))
        write(tmp_path / f"set/{folder}/labels/{name}.txt", "0.0 .5 .5 .5 .5", "1.0 .5 .5 1 1")
    write(tmp_path / "set/data/obj.names", "cat", "dog")
    lines = ("path: set", "train: ../first/images", "val: second/images", "names: data/obj.names")
    settings = write(tmp_path / "data.yaml", *lines)
    for source in (read(settings), read(tmp_path)):
        assert source.train.classes == ("cat", "dog") and "data.yaml" in source.layout
        assert all("second" in file for file in source.validation.files)


def test_vocs_lists_for_each_class_are_no_labels(tmp_path):
    voc(tmp_path)
    write(tmp_path / "VOC/ImageSets/Main/cat_train.txt", "p1  1", "p2 -1")
    assert read(tmp_path).train.classes == ("cat", "dog")
