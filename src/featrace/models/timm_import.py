"""Imports timm where torchvision is missing or does not match the installed torch.

timm imports torchvision for its data pipeline and for frozen batch normalisation. Its networks
use neither. So while timm is imported, and only then, placeholders answer for torchvision's
names. One that is called raises an error; none imitates anything.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from featrace.errors import InputError

_MODULES = ("", ".datasets", ".ops", ".ops.misc", ".transforms", ".transforms.functional")


def import_timm() -> Any:
    if "timm" in sys.modules:
        return import_module("timm")
    if find_spec("timm") is None:
        raise InputError("timm models need timm: pip install 'featrace[timm]'.")
    try:
        import_module("torchvision")
    except Exception as cause:  # A mismatched build raises RuntimeError, among others.
        try:
            with _placeholders():
                return import_module("timm")
        except Exception as error:
            _forget("timm")
            raise InputError(
                f"timm cannot be imported ({error}), and neither can torchvision ({cause}). "
                "Install a torchvision that was built for this torch."
            ) from error
    return import_module("timm")


class _Absent(type):
    """A placeholder can be subclassed and its members can be named, as timm does on import."""

    def __getattr__(cls, name: str) -> Any:
        if not name.isupper():
            raise AttributeError(name)
        return f"{cls.__name__}.{name}"

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        raise InputError(
            f"{cls.__name__} needs torchvision, which cannot be imported. "
            "Install a torchvision that was built for this torch."
        )


class _Placeholder(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(self, name, _Absent(name, (), {}))
        return getattr(self, name)


@contextmanager
def _placeholders() -> Iterator[None]:
    _forget("torchvision")
    for suffix in _MODULES:
        module = sys.modules[f"torchvision{suffix}"] = _Placeholder(f"torchvision{suffix}")
        parent, _, child = module.__name__.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, module)
    try:
        yield
    finally:
        _forget("torchvision")


def _forget(package: str) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]
