import io

import numpy as np
from PIL import Image
from scenes import read, scenes

from featrace.modalities.images import thumbnails


def test_the_samples_of_most_interest_get_the_largest_copies_within_the_budget(monkeypatch):
    pixels, labels = scenes([6, 6], size=300)
    images, order = read((pixels, labels), size=32)[1], np.arange(12)[::-1]
    ample = thumbnails.thumbnails_table(images, None, order[:2], order, {})
    monkeypatch.setattr(thumbnails, "_MEDIUM_BYTES", ample["image"][:6].map(len).sum())
    table = thumbnails.thumbnails_table(images, None, order[:2], order, {})
    copies = [Image.open(io.BytesIO(own)) for own in table["image"]]
    assert table["row"].tolist() == order.tolist()
    assert [own.width for own in copies] == [300] * 2 + [224] * 4 + [32] * 6
    for row, copy in zip(order, copies, strict=True):
        shrunk = np.array([Image.fromarray(own[0]).resize((16, 16)) for own in pixels], float)
        errors = np.abs(shrunk - np.array(copy.getchannel(0).resize((16, 16)))).mean(axis=(1, 2))
        assert errors.argmin() == row
