"""Labelled images, from folders, tables of labels, archives, datasets or arrays."""

from featrace.data.images.label_table import LabelledRows, read_labels
from featrace.data.images.read import read_images
from featrace.data.images.reading import Reading

__all__ = ["LabelledRows", "Reading", "read_images", "read_labels"]
