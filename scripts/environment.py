"""Create or refresh .venv, on Linux, macOS or Windows.

    python scripts/environment.py [--dev]

Any Python 3 can run this file, so that one that is too old can be told so.
"""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OLDEST_PYTHON = (3, 11)
CONSTRAINTS = ROOT / "constraints.txt"
# Its dependencies bring a torchvision that cannot be imported beside the CPU torch.
TIMM = ("--no-deps", "timm>=1.0.16")


def program(folder, name):
    return Path(folder, "Scripts" if os.name == "nt" else "bin", name)


def run(*command, **options):
    status = subprocess.run([str(part) for part in command], **options).returncode
    if status:
        sys.exit(status)


def pip_install(folder, *arguments):
    run(program(folder, "python"), "-m", "pip", "install", "--quiet", *arguments)


def is_usable(folder):
    """Does the environment's Python start, is it new enough, and does it have pip?"""
    check = f"import sys, pip; sys.exit(sys.version_info < {OLDEST_PYTHON})"
    try:
        return (
            subprocess.run([program(folder, "python"), "-c", check], capture_output=True).returncode
            == 0
        )
    except OSError:
        return False


def create(folder):
    """A new environment in place of the one in `folder`. Any other folder is left alone."""
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(
            "featrace needs Python {}.{} or later, and {} is older. Name a newer one, as in "
            "`make PYTHON=python3.12 demo`.".format(*OLDEST_PYTHON, sys.executable)
        )
    if folder.exists() and any(folder.iterdir()) and not (folder / "pyvenv.cfg").exists():
        sys.exit(f"{folder} is not a virtual environment, so it is left alone. Move it away.")
    venv.create(folder, clear=True, with_pip=True, symlinks=os.name != "nt")


def refresh(folder, dev):
    if not is_usable(folder):
        create(folder)
    stamps = [folder / "installed"]
    if dev:
        stamps.append(folder / "installed-dev")
    changed = max(file.stat().st_mtime for file in (ROOT / "pyproject.toml", CONSTRAINTS))
    if all(stamp.exists() and stamp.stat().st_mtime >= changed for stamp in stamps):
        return
    pip_install(folder, "--no-compile", "-c", CONSTRAINTS, "-e", f"{ROOT}[dev]" if dev else ROOT)
    pip_install(folder, *TIMM)
    # On every core, where pip would use one. Like pip, it passes over files that do not compile.
    compile_all = program(folder, "python"), "-W", "ignore", "-m", "compileall", "-qq", "-j0"
    subprocess.run([*compile_all, folder, ROOT / "src"])
    for stamp in stamps:
        stamp.touch()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dev", action="store_true", help="with the tools for tests and checks")
    refresh(ROOT / ".venv", parser.parse_args().dev)
