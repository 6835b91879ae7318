"""The function that a sweep calls, in a form that another process or machine can find."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, reduce
from importlib import import_module
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from featrace.errors import InputError, nearest_names

Function = Callable[..., Any]

COMMANDS = {
    "audit": "featrace.jobs.audit:audit",
    "curve": "featrace.jobs.curve:curve",
    "demo": "featrace.jobs.demo:demo",
    "forecast": "featrace.jobs.forecast:forecast",
    "reproduce": "featrace.jobs.reproduce:reproduce",
    "simulate multiview": "featrace.jobs.multiview:simulate_multiview",
    "simulate teacher-student": "featrace.jobs.teacher_student:simulate_teacher_student",
}


@dataclass(frozen=True)
class Job:
    """`target` is a function or "module:function". A lone file travels as its `source`."""

    name: str
    target: str | Function
    folders: tuple[str, ...] = ()
    file: str | None = None
    source: str | None = None

    def load(self) -> Function:
        if not isinstance(self.target, str):
            return self.target
        function: Function = reduce(getattr, self.target.rpartition(":")[2].split("."), self.home())
        return function

    def home(self) -> Any:
        sys.path.extend(folder for folder in self.folders if folder not in sys.path)
        if self.source is not None:
            return _module_from(self.source, self.file)
        return import_module(str(self.target).rpartition(":")[0])

    def fingerprint(self) -> str:
        """Changes when the job's own code does. Code that it calls is not covered."""
        code = self.source or ""
        if not code:
            with suppress(OSError, TypeError):
                code = inspect.getsource(self.load())
        return digest(code)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:20]


def find_job(job: object, folders: Sequence[Path]) -> Job:
    """A command's name, "module:function" or a function. Modules are sought in `folders` first."""
    if callable(job):
        name = getattr(job, "__qualname__", None) or repr(job)
        return Job(f"{job.__module__}:{name}", job)
    if not isinstance(job, str):
        raise InputError(f'job must be text, such as "forecast" or "train:main", not {job!r}.')
    if ":" not in job:
        return _command(job)
    return find_function(job, folders, "The job's")


def find_function(job: str, folders: Sequence[Path], whose: str) -> Job:
    """What "module:function" or "file.py:function" names."""
    module, _, function = job.rpartition(":")
    files = (folder / f"{module.removesuffix('.py')}.py" for folder in folders)
    file = next((file.resolve() for file in files if file.is_file()), None)
    places = tuple(str(folder.resolve()) for folder in ([file.parent] if file else folders))
    try:
        source = decode_source(file.read_bytes()) if file else None
        found = Job(job, job, places, str(file) if file else None, source)
        home = found.home()
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{whose} module {module!r} could not be imported ({type(error).__name__}: {error}). "
            "Put it beside the spec or in the working folder, or install it, and check that it "
            "imports on its own."
        ) from None
    with suppress(AttributeError):
        if callable(found.load()):
            return found
    functions = [name for name, value in vars(home).items() if inspect.isfunction(value)]
    raise InputError(f"{module} has no function {function!r}. {nearest_names(function, functions)}")


def _command(text: str) -> Job:
    def bare(name: str) -> str:
        words = name.replace("_", " ").replace("-", " ").replace(".", " ").split()
        return " ".join(word for word in words if word not in ("featrace", "simulate"))

    for name, target in COMMANDS.items():
        if bare(name) == bare(text):
            return Job(name, target)
    raise InputError(
        f"There is no job {text!r}. {nearest_names(text, COMMANDS)} "
        'For your own function, write "module:function".'
    )


@cache
def _module_from(source: str, file: str | None) -> ModuleType:
    # Named after its text, so a long-lived worker never runs an older version of an edited file.
    module = ModuleType(f"_featrace_job_{digest(f'{file}{source}')}")
    module.__file__ = file
    sys.modules[module.__name__] = module
    exec(compile(source, file or "<job>", "exec"), vars(module))
    return module
