"""Labelled images, from folders, tables of labels, archives or arrays."""

from featrace.data.images.read import read_images
from featrace.data.images.reading import Reading

__all__ = ["Reading", "read_images"]
