"""Do the probe's finding and its mitigation's gain hold for a network that is fine-tuned?

    python benchmarks/fine_tuning.py [--seeds 2] [--size 96] [--epochs 4]

The audit sees a set with 5% counter-examples. An ImageNet ResNet-18 is then fine-tuned on it, with
and without `augment.sampler`, and scored on other images in which the correlation is absent.
"""

import argparse

import numpy as np
import pandas as pd
import torch
from content_sets import ANIMALS, STYLES, pool, rest, tied
from PIL import Image
from torch.utils.data import DataLoader, RandomSampler, TensorDataset

import featrace
from featrace import augment
from featrace.models.timm_import import import_timm

SETS = {
    "PACS": ("pacs", ANIMALS[:2], STYLES[:2]),
    "CelebA": ("celeba", ("serious", "smiling"), ("m", "f")),
}
GROUP = ["label", "attribute"]


def pixels(table: pd.DataFrame, size: int) -> torch.Tensor:
    images = [Image.open(file).convert("RGB").resize((size, size)) for file in table["file"]]
    return torch.tensor(np.stack(images)).permute(0, 3, 1, 2) / 255


def fine_tuned(data: TensorDataset, sampler, epochs: int, seed: int) -> torch.nn.Module:
    torch.manual_seed(seed)
    model = import_timm().create_model("resnet18.a1_in1k", pretrained=True, num_classes=2)
    loader = DataLoader(data, batch_size=32, sampler=sampler, drop_last=True)
    optimiser, flip = torch.optim.AdamW(model.parameters()), augment.Augmentation("crop", "flip")
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, epochs * len(loader))
    for _ in range(epochs):
        for images, labels in loader:
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(normalised(flip(images))), labels).backward()
            optimiser.step()
            schedule.step()
    return model.eval()


def normalised(images: torch.Tensor) -> torch.Tensor:
    return (images - 0.45) / 0.225


def scores(test: pd.DataFrame, predicted: np.ndarray) -> str:
    groups = (test["label"] == predicted).groupby([test[name] for name in GROUP]).mean()
    return f"mean {groups.mean():.1%}, worst {groups.min():.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--size", type=int, default=96)
    parser.add_argument("--epochs", type=int, default=4)
    options = parser.parse_args()
    for name, (source, classes, values) in SETS.items():
        train = tied(pool(source), classes, values, 0.05, 250, seed=0)

        balanced = tied(pool(source), classes, values, None, 640, seed=0)
        test = rest(balanced, train).groupby(GROUP).head(80)
        given = list(test["file"]), list(test["label"])
        run = featrace.audit(list(train["file"]), list(train["label"]), test=given)
        print(f"{name}: {run['findings'][0]['title']}; it recommends {run['recommended']}")
        print(test.groupby(GROUP).size().to_dict())
        answers = run.tables["predictions"].query("split == 'test'")
        for column in ("predicted", "predicted_with_remedy"):
            print(f"  probe, {column}: {scores(test, answers[column].to_numpy())}")
        labels = torch.tensor([classes.index(label) for label in train["label"]])
        data, unseen = (
            TensorDataset(pixels(train, options.size), labels),
            pixels(test, options.size),
        )
        for seed in range(options.seeds):
            samplers = {"none": RandomSampler(data)}
            samplers["sampler"] = augment.sampler(run, train["file"], remedy="rebalance", seed=seed)
            for arm, sampler in samplers.items():
                model = fine_tuned(data, sampler, options.epochs, seed)
                with torch.inference_mode():
                    predicted = np.array(classes)[model(normalised(unseen)).argmax(dim=1)]
                print(f"  ResNet-18, seed {seed}, {arm}: {scores(test, predicted)}", flush=True)


if __name__ == "__main__":
    main()
