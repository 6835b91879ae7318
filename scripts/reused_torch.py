"""The running environment's torch, lent to another, which saves a download of several GB."""

import subprocess
from importlib import metadata
from pathlib import Path

from environment import program


def link_torch(folder):
    """pip then finds torch installed in `folder`, and installs only what torch depends on."""
    where = "import sysconfig; print(sysconfig.get_path('platlib'))"
    site = Path(
        subprocess.check_output([program(folder, "python"), "-c", where], text=True).strip()
    )
    torch = metadata.distribution("torch")
    for name in {file.parts[0] for file in torch.files} - {".."}:
        if not (site / name).exists():
            (site / name).symlink_to(torch.locate_file(name))
