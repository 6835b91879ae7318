"""Checkpoints as people save them give the predictions of the model that was saved."""

import argparse
import os
from collections import defaultdict, deque
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from featrace import InputError
from featrace.training.user_models import load_model

IMAGES = torch.rand(4, 3, 16, 16, generator=torch.Generator().manual_seed(0))


def net(num_classes=5):
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(4, num_classes))


@pytest.fixture
def trained():
    model = net()
    model(IMAGES)  # Moves the running statistics.
    return model.eval()


def measured(file, spec=net):
    return load_model(spec, n_classes=3, size=16, weights=file, keep_head=True)(IMAGES)


def with_optimiser(model):
    optimiser = torch.optim.Adam(model.parameters(), lr=0)
    model(IMAGES).sum().backward()
    optimiser.step()
    return {"epoch": 3, "model_state_dict": model.state_dict(), "optimizer": optimiser.state_dict()}


SAVED = {
    "plain.pt": lambda model: model.state_dict(),
    "parallel.pth": lambda model: nn.DataParallel(model).state_dict(),
    "training.pth.tar": with_optimiser,
    "settings.pth": lambda model: {
        "model": model.state_dict(),
        "args": argparse.Namespace(data=Path("images")),
        "best": np.float64(0.9),
        "history": np.ones(3),
        "version": torch.__version__,
        "date": datetime(2024, 1, 1, tzinfo=UTC),
        "losses": defaultdict(list, train=[0.5]),
        "recent": deque([0.5, 0.4], maxlen=3),
    },
    "pytorch_model.bin": lambda model: model.state_dict(),
}


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("name", SAVED)
def test_torch_save_in_its_usual_forms(tmp_path, trained, name, zipped):
    torch.save(SAVED[name](trained), tmp_path / name, _use_new_zipfile_serialization=zipped)
    given = tmp_path if name == "pytorch_model.bin" else tmp_path / name
    assert torch.equal(measured(given), trained(IMAGES))


def test_the_trained_copy_is_taken_before_its_average(tmp_path, trained):
    torch.save({"ema": net().state_dict(), "model": trained.state_dict()}, tmp_path / "w.pt")
    with pytest.warns(UserWarning, match="'model.' is used, and not 'ema.'"):
        assert torch.equal(measured(tmp_path / "w.pt"), trained(IMAGES))


def test_a_lightning_checkpoint_fits_the_module_and_the_network_in_it(tmp_path, trained):
    lightning = pytest.importorskip("lightning")

    class Module(lightning.LightningModule):
        def __init__(self, num_classes=5, data=Path("images")):
            super().__init__()
            self.save_hyperparameters()
            self.net, self.loss = net(num_classes), nn.CrossEntropyLoss(torch.ones(5))

        def forward(self, images):
            return self.net(images)

        def training_step(self, batch):
            return self.loss(self(batch), torch.arange(4))

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    module = Module()
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(max_steps=2, accelerator="cpu", default_root_dir=tmp_path, **quiet)
    trainer.fit(module, torch.utils.data.DataLoader(IMAGES, 4))
    file = trainer.checkpoint_callback.best_model_path
    for spec in (net, Module):
        assert torch.equal(measured(file, spec), module.eval()(IMAGES))


class MakesAFolder:
    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return os.mkdir, (self.folder,)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_is_refused_and_never_run(tmp_path, trained, zipped):
    content = {"state_dict": trained.state_dict(), "extra": MakesAFolder(tmp_path / "ran")}
    torch.save(content, tmp_path / "w.ckpt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(InputError, match="can run any code"):
        measured(tmp_path / "w.ckpt")
    assert not (tmp_path / "ran").exists()


def test_the_conversion_that_the_refusal_gives_works(tmp_path, trained, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save(trained, "whole.pt")
    with pytest.raises(InputError) as refusal:
        measured("whole.pt")
    lines = [line.strip() for line in str(refusal.value).splitlines() if line.startswith("  ")]
    exec("\n".join(lines), {"torch": torch})
    assert torch.equal(measured("weights.pt"), trained(IMAGES))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_other_files_are_named_for_what_they_are(tmp_path, trained):
    torch.jit.trace(trained, IMAGES).save(tmp_path / "script.pt")
    torch.save({"epoch": 3}, tmp_path / "empty.pt")
    torch.save(trained.state_dict(), tmp_path / "whole.pt")
    (tmp_path / "cut.pt").write_bytes((tmp_path / "whole.pt").read_bytes()[:900])
    (tmp_path / "pointer.pt").write_text("version 1\noid sha256:00\nsize 9\n")
    for name, message in [
        ("script.pt", "TorchScript.*model.py:load"),
        ("empty.pt", "no named tensors"),
        ("cut.pt", "damaged"),
        ("pointer.pt", "git lfs pull"),
        ("absent.pt", "no file"),
    ]:
        with pytest.raises(InputError, match=message):
            measured(tmp_path / name)
    with pytest.raises(InputError, match="Give it with --weights"):
        load_model(tmp_path / "whole.pt", n_classes=3, size=16)
    script = torch.jit.load(tmp_path / "script.pt")
    torch.testing.assert_close(measured(None, lambda: script), trained(IMAGES))
