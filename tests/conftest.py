import json
import os
import random
import shutil
import tarfile
from pathlib import Path

# Tests run in two processes; more threads than cores would only slow them.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import pytest
import torch
from filelock import FileLock
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def seeded():
    """Draws from the global generators, as torchvision's are, depend on no earlier test."""
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("FEATRACE_DATA")
    if not folder:
        pytest.skip("needs real data: set FEATRACE_DATA to its folder")
    return Path(folder)


@pytest.fixture(scope="session")
def cifar(real_data, tmp_path_factory):
    """CIFAR-10 as {train,test}/CLASS/NNNN.jpg, unpacked once for all test processes."""
    if (real_data / "cifar10").is_dir():
        return real_data / "cifar10"
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cifar10"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tarfile.open(real_data / "cifar10-jpeg.tar.xz") as archive:
                archive.extractall(folder, filter="data")
    return next(path.parent for pattern in ("train", "*/train") for path in folder.glob(pattern))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests neither read the user's cached embeddings nor add to them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEATRACE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def small_maps():
    """t-SNE on every sample would add half a second to each of the suite's many small audits."""
    from featrace.jobs.audit import layout

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "LIMITS", layout.Limits(fitted=(30, 30)))
        yield


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """The folder of a random DINOv2 for 56 px images, with 8 x 8 patches of 32 features."""
    from backbones import save_tiny_dinov2

    return save_tiny_dinov2(tmp_path_factory.mktemp("tiny-dinov2"))


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder. With --json, the result has a parsed `.summary`."""
    from featrace.cli import app

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        result = CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)
        if "--json" in arguments and result.exit_code in (0, 3):
            result.summary = json.loads(result.stdout, parse_constant=pytest.fail)
        return result

    return run


@pytest.fixture
def open_report():
    """Opens a report in Chromium at desktop and phone width, checks it, and returns its text."""
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("needs Chromium on PATH")

    def check(path):
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=executable)
            page = browser.new_page()
            problems = []
            page.on("pageerror", lambda error: problems.append(error))
            page.on("console", lambda message: problems.append(message.text))
            page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r))
            page.goto(Path(path).resolve().as_uri())
            for width in (1280, 375):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.evaluate("[...document.scripts].every(script => !script.src)")
            assert not problems
            return page.inner_text("body")

    return check
