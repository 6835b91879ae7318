"""How often a Hugging Face model answers through featrace as it does through transformers.

    python benchmarks/model_agreement.py FOLDER [--model NAME] [--images N]

FOLDER holds JPEG photographs. featrace reads each at its own size, and also squashed to a square,
as it does to edit cues. Exits 1 unless the logits at the images' own size agree.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

from featrace.data.images import read_images
from featrace.training.batches import predict
from featrace.training.user_models import input_size, load_model
from featrace.training.whole_images import predict_whole


def through_featrace(model, pictures, size):
    with tempfile.TemporaryDirectory() as root:
        for number, picture in enumerate(pictures):
            folder = Path(root, "ab"[2 * number // len(pictures)])
            folder.mkdir(exist_ok=True)
            picture.save(folder / f"{number:05}.png", compress_level=0)
        images = read_images(root, size=size).train
        whole = predict_whole(model, images.reader.read, np.arange(len(images)))
        return {"squashed": predict(model, images.pixels), "at their own size": whole}


@torch.no_grad()
def through_transformers(processor, network, pictures):
    logits = [network(**processor(picture, return_tensors="pt")).logits for picture in pictures]
    return torch.cat(logits).numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="microsoft/resnet-50")
    parser.add_argument("--images", type=int, default=50)
    options = parser.parse_args()
    files = sorted(options.folder.rglob("*.jpg"))
    chosen = np.random.default_rng(0).permutation(len(files))[: options.images]
    photographs = [Image.open(files[index]).convert("RGB") for index in chosen]
    size = input_size(options.model)
    model = load_model(options.model, n_classes=2, size=size, keep_head=True)
    processor = transformers.AutoImageProcessor.from_pretrained(options.model)
    network = transformers.AutoModelForImageClassification.from_pretrained(options.model)
    theirs = through_transformers(processor, network, photographs)
    for name, ours in through_featrace(model, photographs, size).items():
        same, gap = (ours.argmax(1) == theirs.argmax(1)).sum(), np.abs(ours - theirs).max()
        print(f"{name}: the same answer for {same} of {len(ours)}, logits within {gap:.2g}")
    raise SystemExit(int(gap > 1e-3))


if __name__ == "__main__":
    main()
