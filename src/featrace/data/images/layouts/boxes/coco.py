"""COCO: one JSON file with lists of images, annotations and categories."""

import json
from collections import defaultdict
from typing import Any

from featrace.data.images.content import Region, read_content
from featrace.data.images.layouts.boxes.box import Box, Boxes
from featrace.data.images.layouts.matching import Matcher
from featrace.data.images.splits import split_of_file
from featrace.data.images.trees.tree import Tree, stem_of
from featrace.data.imageset import Skipped
from featrace.errors import InputError


def read_coco(tree: Tree, matcher: Matcher) -> Boxes:
    boxes = Boxes("COCO")
    names = [
        name
        for name in tree.others
        if name.lower().endswith(".json")
        and (stem_of(name).isalpha() or not matcher.has_namesake(name))
    ]
    # COCO's own download also has files of captions and keypoints for the same images.
    for name in [name for name in names if "instances" in name] or names:
        data = read_content(tree.others[name])
        if b'"bbox"' not in data or b'"categories"' not in data:
            continue
        try:
            _add(boxes, name, json.loads(data), matcher)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            if isinstance(error, InputError):
                raise
            boxes.skipped.append(Skipped(name, f"not valid COCO annotations: {error!r}"))
    return boxes


def _add(boxes: Boxes, name: str, document: Any, matcher: Matcher) -> None:
    labels = {category["id"]: str(category["name"]) for category in document["categories"]}
    by_id = defaultdict(list)
    for annotation in document["annotations"]:
        # A crowd's box holds many objects at once.
        if annotation.get("bbox") and not annotation.get("iscrowd"):
            left, top, width, height = map(float, annotation["bbox"])
            region = Region(left, top, left + width, top + height)
            by_id[annotation["image_id"]].append(Box(labels[annotation["category_id"]], region))
    records = [record for record in document["images"] if record["id"] in by_id]
    images = matcher.match([record["file_name"] for record in records], name)
    split = split_of_file(name)
    for record, image in zip(records, images, strict=True):
        if image is None:
            continue
        frame = float(record.get("width") or 0), float(record.get("height") or 0)
        own = [Box(label, region._replace(frame=frame)) for label, region in by_id[record["id"]]]
        if boxes.by_image.setdefault(image, own) != own:
            raise InputError(
                f"{name} and another file give different boxes for {image!r}. Leave one of them "
                "out with --exclude."
            )
        if split:
            boxes.splits[image] = split
    if any(images):
        boxes.files.add(name)
        boxes.skipped += [
            Skipped(record["file_name"], f"{name} names it, but it matches no single file")
            for record, image in zip(records, images, strict=True)
            if image is None
        ]
