"""The CUDA path against the CPU's. Everything here is skipped without an NVIDIA GPU."""

import socket
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch
from scenes import scenes, write_folder
from torch import distributed, nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

import featrace
from featrace import Tracker, augment, plant
from featrace.training import loop
from featrace.training.augmentations import crop, cutmix
from featrace.training.loop import Recipe, fit
from featrace.training.models import build_model, seeded

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")

GPU = "cuda"
PIXELS, LABELS = scenes((128, 128))
IMAGES, TARGETS = torch.tensor(PIXELS) / 255, torch.tensor(LABELS)


def network(name="small", device=GPU):
    with seeded(0):
        return build_model(name, 2, 32).to(device)


def on_cpu(model):
    return {name: value.cpu() for name, value in model.state_dict().items()}


@pytest.fixture
def full_precision(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.fixture(scope="module")
def marked():
    pixels, labels = scenes((300, 300))
    return plant.inject(pixels, "patch", plant.choose(labels, 1, 0.95)), labels


@pytest.mark.parametrize("name", augment.NAMES)
def test_an_augmentation_draws_the_same_on_both_devices(name):
    here, there = (
        augment.Augmentation(name, n_classes=2, seed=0)(IMAGES.to(device), TARGETS.to(device))
        for device in ("cpu", GPU)
    )
    assert all(part.device.type == GPU for part in there)
    torch.testing.assert_close(there, here, atol=1e-4, rtol=0, check_device=False)


@pytest.mark.parametrize("free_bytes", [0, 2**40])
def test_training_equals_the_cpus_wherever_the_images_are_kept(
    full_precision, monkeypatch, free_bytes
):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free_bytes, 2**40))
    options = {"transform": crop, "mixer": cutmix, "class_weights": np.array([1.0, 2.0])}
    models = network(device="cpu"), network()
    for model in models:
        fit(model, PIXELS, LABELS, Recipe(1, 64, 0.01), seed=0, **options)
    torch.testing.assert_close(on_cpu(models[1]), on_cpu(models[0]), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("name", ["small", "resnet20", "resnet18"])
def test_a_seed_gives_one_model_even_across_a_checkpoint(tmp_path, name, mixed):
    def train(model, epochs, checkpoint=None):
        recipe = Recipe(epochs, 64, milestones=(), mixed_precision=mixed)
        fit(model, PIXELS, LABELS, recipe, seed=1, transform=crop, checkpoint=checkpoint)
        return on_cpu(model)

    whole, types = network(name), set()
    whole[-1].register_forward_hook(lambda *call: types.add(call[-1].dtype))
    train(network(name), 3, tmp_path / "state")
    resumed = train(network(name), 7, tmp_path / "state")
    torch.testing.assert_close(resumed, train(whole, 7), atol=0, rtol=0)
    assert types == {torch.bfloat16 if mixed else torch.float32}
    assert not torch.backends.cudnn.deterministic


@pytest.mark.parametrize(
    ("name", "options", "mixer"),
    [
        ("small", {}, cutmix),
        ("resnet20", {"mixed_precision": True}, None),
        ("resnet18", {"optimiser": "adam", "learning_rate": 1e-4}, None),
    ],
)
def test_replayed_steps_equal_plain_ones(monkeypatch, name, options, mixer):
    def train():
        model, calls, logits, recipe = network(name), [], [], Recipe(6, 30, **options)
        model.register_forward_hook(lambda *_: calls.append(1))

        def on_batch(_, outputs, __):
            logits.append(outputs)

        # 256 images make batches of 29 and 28.
        fit(model, PIXELS, LABELS, recipe, seed=0, transform=crop, mixer=mixer, on_batch=on_batch)
        return (on_cpu(model), logits), len(calls)

    replayed, few = train()
    monkeypatch.setattr(loop, "is_static", lambda _: False)
    plain, every = train()
    torch.testing.assert_close(replayed, plain, atol=0, rtol=0)
    assert few < every / 2


def tracked(device, **options):
    """The record of a fixed model, so that only the Tracker's own arithmetic can differ."""
    model, images, targets = network(device=device), IMAGES.to(device), TARGETS.to(device)
    cues = {"mirror": lambda inputs: inputs.flip(3)}
    tracker = Tracker(model=model, probe=(images, targets), cues=cues, images=images, **options)
    for _ in range(2):
        for rows in torch.arange(len(images), device=device).split(32):
            tracker.log(rows, model(images[rows]), targets[rows])
        tracker.end_epoch()
    return tracker


def test_the_tracker_records_the_same_on_both_devices(full_precision):
    here, there = tracked("cpu").run(), tracked(GPU).run()
    for name in ("samples", "curve", "race"):
        pd.testing.assert_frame_equal(there.tables[name], here.tables[name], atol=0.01)


@contextmanager
def never_waiting():
    """Keeps the GPU busy for about a second, and fails if the block outlasts that."""
    torch.cuda.synchronize()
    torch.cuda._sleep(2 * 10**9)
    (idle := torch.cuda.Event()).record()
    yield
    assert not idle.query()


@pytest.mark.parametrize("source", ["cpu", GPU])
@pytest.mark.parametrize("probed", [False, True])
def test_logging_does_not_wait_for_the_gpu(source, probed):
    ids, labels = torch.arange(128, device=source), TARGETS[:128].to(source)
    # So many classes that the batches are reduced along the way.
    logits = torch.randn(128, 1000, device=GPU)
    probe = {"model": network(), "probe": (IMAGES, TARGETS), "bands": False} if probed else {}
    tracker = Tracker(**probe, probe_steps=[1, 12])

    def epoch():
        for _ in range(8):
            tracker.log(ids, logits, labels)

    epoch()  # Loading a kernel for the first time does wait.
    with never_waiting():
        epoch()
    with pytest.raises(AssertionError), never_waiting():
        tracker.end_epoch()


def test_a_label_out_of_range_is_named_and_leaves_the_gpu_usable():
    tracker = Tracker()
    tracker.log([0, 1], torch.eye(2, device=GPU), torch.tensor([0, 7], device=GPU))
    with pytest.warns(UserWarning, match=r"out of range \(7\)"):
        tracker.end_epoch()
    assert torch.ones(2, device=GPU).sum() == 2


def test_tracking_leaves_no_trace_on_dropout_or_half_precision():
    def train(tracks):
        with seeded(0):
            layers = nn.Flatten(), nn.Linear(3072, 16), nn.Dropout(), nn.Linear(16, 2)
            model = nn.Sequential(*layers).to(GPU)
            optimiser = torch.optim.SGD(model.parameters(), 0.01)
            tracker = Tracker(model=model, probe=(IMAGES, TARGETS))
            for rows in torch.randperm(256).split(32):
                with torch.autocast(GPU, torch.float16):
                    logits = model(IMAGES[rows].to(GPU))
                    if tracks:
                        tracker.log(rows, logits, TARGETS[rows])
                functional.cross_entropy(logits.float(), TARGETS[rows].to(GPU)).backward()
                optimiser.step()
                optimiser.zero_grad()
        return on_cpu(model)

    torch.cuda.init()
    torch.testing.assert_close(train(True), train(False), atol=0, rtol=0)


def test_a_state_that_was_loaded_onto_the_gpu_is_taken_up(tmp_path):
    tracker, resumed = tracked(GPU), Tracker()
    tracker.log([0], torch.ones(1, 2, device=GPU), [0])
    torch.save(tracker.state_dict(), tmp_path / "state")
    resumed.load_state_dict(torch.load(tmp_path / "state", map_location=GPU))
    for each in (tracker, resumed):
        each.end_epoch()
    pd.testing.assert_frame_equal(resumed.samples(), tracker.samples())


@pytest.mark.parametrize("backend", ["nccl", "cuda:nccl", None])
def test_an_nccl_rank_pools_its_epoch(tmp_path, monkeypatch, backend):
    for library in ("NCCL", "GLOO"):
        monkeypatch.setenv(f"{library}_SOCKET_IFNAME", socket.if_indextoname(1))
    meeting = (tmp_path / "meeting").as_uri()
    distributed.init_process_group(backend, init_method=meeting, rank=0, world_size=1)
    try:
        pooled = tracked(GPU).samples()
    finally:
        distributed.destroy_process_group()
    pd.testing.assert_frame_equal(pooled, tracked(GPU).samples())


def test_the_lightning_callback_follows_mixed_precision():
    lightning = pytest.importorskip("lightning.pytorch")
    from featrace.lightning import TrackerCallback

    class Classifier(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = network(device="cpu")

        def forward(self, images):
            return self.net(images)

        def training_step(self, batch):
            logits = self(batch[1])
            return {"loss": functional.cross_entropy(logits, batch[2]), "logits": logits}

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.02, 0.9)

    callback = TrackerCallback(probe=(IMAGES, TARGETS))
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(
        max_epochs=8, accelerator=GPU, devices=1, precision="16-mixed", callbacks=callback, **quiet
    )
    data = featrace.with_ids(TensorDataset(IMAGES, TARGETS))
    with seeded(0):
        trainer.fit(Classifier(), DataLoader(data, 32, shuffle=True))
    assert callback.tracker.samples()["seen"].tolist() == [8] * 256
    assert callback.tracker.run().tables["curve"]["probe_accuracy"].iloc[-1] > 0.8


def test_an_audit_repeats_itself_and_agrees_with_the_cpus(marked):
    options = {"epochs": 8, "remedies": ["cue_shuffle_crop"]}
    first, second, here = (featrace.audit(*marked, device=d, **options) for d in (GPU, GPU, "cpu"))
    assert first["device"] == GPU and first.summary | {"costs": 0} == second.summary | {"costs": 0}
    assert first["cues"][0]["used"] == "yes" and first["recommended"] == here["recommended"]
    assert first["cues"][0]["reliance"] == pytest.approx(here["cues"][0]["reliance"], abs=0.05)
    shuffled = [augment.from_run(first, seed=0)(IMAGES.to(device)) for device in ("cpu", GPU)]
    torch.testing.assert_close(*shuffled, check_device=False)


def test_users_functions_need_not_know_of_the_gpu(marked):
    def grain(image, generator):
        return image + 0.01 * torch.randn(image.shape, generator=generator)

    def swap_top(batch):
        pixels = batch.numpy()
        pixels[:, :, :8] = np.roll(pixels[:, :, :8], 1, axis=0)
        return pixels

    def brightness(batch):
        return batch.to(GPU).mean(dim=(1, 2, 3))

    own = {"augmentations": [grain], "cues": [swap_top, brightness]}
    run = featrace.audit(*marked, epochs=4, remedies=["cue_shuffle"], device=GPU, **own)
    assert {row["name"] for row in run["remedies"]} == {"none", "cue_shuffle", "grain"}


def test_tensors_on_the_gpu_are_read_like_arrays():
    table, losses = IMAGES.flatten(1)[:, ::100], 1 / torch.arange(1.0, 41)

    def results(device):
        pixels, targets = torch.tensor(PIXELS, device=device), TARGETS.to(device)
        marked = plant.inject(pixels, "patch", targets == 1)
        return (
            featrace.audit(torch.tensor(marked, device=device), targets, scan_only=True).summary,
            featrace.forecast(table.to(device), targets).summary,
            featrace.curve(list(losses.to(device))).summary,
        )

    assert results(GPU) == results("cpu")


def test_a_full_gpu_is_named(cli, tmp_path):
    write_folder(tmp_path / "images", PIXELS, LABELS)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        result = cli("audit", "images", "--model", "resnet18", "--device", GPU)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert result.exit_code == 1 and "--batch-size" in result.stderr


def test_the_trained_claims_run_in_a_worker():
    run = featrace.reproduce("networks", scale="smoke", device=GPU, workers=1)
    assert run["failed"] == 0 and len(run.tables["spurious-row"]) == 40
