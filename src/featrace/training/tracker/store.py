"""A Tracker's folder. It is locked only while being written, so others can read and redraw it."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

from featrace.errors import InputError
from featrace.runs.folder import SUMMARY, RunFolder, holds_run, read_file
from featrace.runs.record import Run, write_run
from featrace.runs.serialise import strict_json
from featrace.training.tracker.history import History

_PATIENCE_SECONDS = 20.0


class FolderTakenError(InputError):
    """Another job has written to the folder since this Tracker last did."""


class Store:
    """Replaces only the run that it found at the start, or one that it wrote itself.

    `found` is the history that the folder holds, if that is to go on. A folder that cannot be
    used is refused at once.
    """

    def __init__(self, path: Path, *, overwrite: bool, resume: bool | None, writer: bool) -> None:
        self.path = path
        self.found: History | None = None
        self._replaceable = {self._present()}
        if not holds_run(path):
            if writer:
                self._check_writable()
        elif not overwrite:
            run = Run.load(path)
            if run.kind != "tracker" or resume is False:
                raise InputError(
                    f"{path} already holds a run of kind {run.kind!r}. "
                    "Choose another folder, or pass overwrite=True."
                )
            self.found, self._replaceable = History.from_run(run), {_identity(run.summary)}

    def write(self, run: Run) -> None:
        folder = _hold(self.path)
        try:
            present = self._present()
            if present is not None and present not in self._replaceable:
                raise FolderTakenError(
                    f"Another job has written its run to {self.path}, and this Tracker will not "
                    "replace it. Give each training a folder of its own. This one's record is "
                    "still in memory: see samples() and state_dict()."
                )
            # A write that fails leaves either of the two.
            self._replaceable = {present, _identity(run.summary)}
            write_run(run, folder, csv=("suspects",))
        finally:
            folder.release()

    def _present(self) -> str | None:
        if not holds_run(self.path):
            return None
        return _identity(json.loads(read_file(self.path, SUMMARY)))

    def _check_writable(self) -> None:
        try:
            _hold(self.path).release()
        except OSError as error:
            raise InputError(f"{self.path} cannot be written ({error}). Choose another.") from None


def _identity(summary: Mapping[str, object]) -> str:
    """The summary without its list of files, to which drawing the report adds one."""
    return strict_json({key: value for key, value in summary.items() if key != "files"})


def _hold(path: Path) -> RunFolder:
    """Wait for `featrace report`, which holds the folder for a moment."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return RunFolder(path, overwrite=True)
        except (InputError, FileNotFoundError) as error:
            # Not found: another process has just checked the folder, and tidied it away.
            busy = isinstance(error, OSError) or "is writing to" in str(error)
            if not busy or time.monotonic() > deadline:
                raise
        time.sleep(0.05)
