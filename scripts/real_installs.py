"""Install a wheel and a git URL with their real dependencies, and audit outside the checkout.

    python scripts/real_installs.py [--reuse-torch] [--only wheel|git]

Each goes into a new virtual environment with no extra, so an import that pyproject.toml does not
declare fails here. The git URL gives the last commit, and the wheel gives the working tree.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from environment import CONSTRAINTS, ROOT, create, pip_install, program, run
from reused_torch import link_torch

# Two classes of noise, one of which has a white square in its corner.
WRITE_IMAGES = """
import pathlib, numpy, PIL.Image
rng = numpy.random.default_rng(0)
for label in ("plain", "marked"):
    pathlib.Path("images", label).mkdir(parents=True)
    for index in range(100):
        pixels = rng.integers(0, 160, (16, 16, 3), dtype="uint8")
        if label == "marked" and index % 5:
            pixels[1:4, 1:4] = 255
        PIL.Image.fromarray(pixels).save(f"images/{label}/{index}.png")
"""


def wheel(folder):
    run(program(folder, "python"), "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT)
    return next(folder.glob("featrace-*.whl"))


def git(folder):
    return f"git+{ROOT.as_uri()}"


def check(source, reuse_torch, scratch):
    folder = scratch / "venv"
    create(folder)
    if reuse_torch:
        link_torch(folder)
    pip_install(folder, "--no-compile", "-c", CONSTRAINTS, source(folder))
    run(program(folder, "python"), "-m", "pip", "check")
    run(program(folder, "python"), "-c", WRITE_IMAGES, cwd=scratch)
    audit = [program(folder, "featrace"), "audit", "images", "--epochs", "2", "--json"]
    summary = json.loads(subprocess.check_output(audit, cwd=scratch))
    flagged = [cue["name"] for cue in summary["cues"] if cue["flagged"]]
    assert flagged and (scratch / "runs/audit/report.html").exists()
    print(f"{source.__name__}: audited {summary['n_images']} images, and flagged {flagged}")


def main():
    sources = {"wheel": wheel, "git": git}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--reuse-torch", action="store_true", help="link this environment's torch")
    parser.add_argument("--only", choices=sources)
    options = parser.parse_args()
    os.environ.pop("PYTHONPATH", None)
    for name in [options.only] if options.only else sources:
        with tempfile.TemporaryDirectory() as scratch:
            check(sources[name], options.reuse_torch, Path(scratch))


if __name__ == "__main__":
    main()
