"""Users' functions as the values of settings: their names in tables, and their part of a key."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any
from uuid import uuid4

import joblib

from featrace.jobs.sweep.job import Function, Job, digest, find_function

TAKE_FUNCTIONS = {"simulate multiview": ("transform", "activation", "optimizer")}


def function_name(function: Function) -> str:
    if isinstance(function, partial):
        bound = ", ".join(f"{name}={value}" for name, value in function.keywords.items())
        return f"{function_name(function.func)}({bound})"
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def name_functions(
    job: Job, entries: Mapping[str, Any], folders: Sequence[Path]
) -> tuple[dict[str, Any], dict[str, Job]]:
    """A spec's entries with a name in place of each function, and the functions by those names."""
    functions: dict[str, Job] = {}

    def named(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [named(item) for item in value]
        if isinstance(value, str) and ":" in value:
            functions[value] = find_function(value, folders, "The function's")
        if not callable(value):
            return value
        name = function_name(value)
        # Names with no colon could be taken for a built-in method's, and lambdas share one.
        label, number = f"{name}()" if name.isidentifier() else name, 1
        while label in functions and functions[label].target is not value:
            number += 1
            label = f"{name} {number}"
        functions[label] = Job(label, value)
        return label

    taken, renamed = TAKE_FUNCTIONS.get(job.name, ()), dict(entries)
    for section in ("settings", "grid"):
        if isinstance(table := entries.get(section), Mapping):
            renamed[section] = {
                name: named(value) if str(name).lstrip("-") in taken else value
                for name, value in table.items()
            }
    return renamed, functions


def code_of(function: Job) -> str:
    """Changes with the function's file, or else with its code and the values bound to it."""
    if function.source is not None:
        return digest(function.source)
    try:
        return str(joblib.hash(_contents(function.load())))
    except Exception:  # What cannot be compared is never taken for an earlier run's.
        return uuid4().hex


def _contents(value: Any) -> Any:
    if isinstance(value, partial):
        return _contents([value.func, *value.args, *sorted(value.keywords.items())])
    if isinstance(value, list | tuple):
        return [_contents(item) for item in value]
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _contents(value.co_consts)
    if inspect.isfunction(value):
        bound = [cell.cell_contents for cell in value.__closure__ or ()]
        # A strength that is tuned in a notebook is often a global number.
        used = [value.__globals__.get(name) for name in value.__code__.co_names]
        numbers = [item for item in used if isinstance(item, int | float | str)]
        defaults = [value.__defaults__, value.__kwdefaults__]
        return _contents([value.__code__, defaults, bound, numbers])
    # A tensor's pickle holds its address.
    return value.tolist() if hasattr(value, "tolist") else value
