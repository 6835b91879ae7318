"""Boxes drawn on images, in the formats of COCO, Pascal VOC and YOLO."""

from featrace.data.images.layouts.boxes.box import Boxes
from featrace.data.images.layouts.boxes.coco import read_coco
from featrace.data.images.layouts.boxes.voc import read_voc
from featrace.data.images.layouts.boxes.yolo import read_yolo
from featrace.data.images.layouts.matching import Matcher
from featrace.data.images.trees.tree import Tree

__all__ = ["Boxes", "find_boxes"]


def find_boxes(tree: Tree, matcher: Matcher) -> Boxes | None:
    """The boxes in the first format that has any. YOLO comes last, as it may lack the names."""
    for read in (read_coco, read_voc, read_yolo):
        boxes = read(tree, matcher)
        if boxes.by_image:
            return boxes
    return None
