"""Run the tests with the lowest version of each package that pyproject.toml admits.

    python scripts/lowest_versions.py FOLDER [--reuse-torch] [PYTEST ARGUMENT ...]

FOLDER becomes a virtual environment, and is used again by the next run. Packages that featrace
does not name itself come at their newest, as they would for a user.
"""

import argparse
import os
import re
import tomllib
from pathlib import Path

from environment import ROOT, TIMM, create, is_usable, pip_install, program, run
from reused_torch import link_torch


def lower_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    bounds = (re.match(r"([\w.-]+).*?>=([\w.]+)", line) for group in groups for line in group)
    return {bound[1]: bound[2] for bound in bounds if bound}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--reuse-torch", action="store_true", help="not the lowest, but this one's")
    options, for_pytest = parser.parse_known_args()
    folder, bounds = options.folder.resolve(), lower_bounds()
    if not is_usable(folder):
        create(folder)
    if options.reuse_torch:
        link_torch(folder)
        del bounds["torch"]
    pins = folder / "lowest.txt"
    pins.write_text("".join(f"{name}=={version}\n" for name, version in bounds.items()))
    # Quiet, pip would say that bounds conflict, but not which.
    pip_install(folder, "--verbose", "--no-compile", "-c", pins, "-e", f"{ROOT}[dev]")
    pip_install(folder, "--no-compile", "-c", pins, *TIMM)
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    run(program(folder, "python"), "-m", "pytest", *for_pytest, cwd=ROOT, env=environment)


if __name__ == "__main__":
    main()
