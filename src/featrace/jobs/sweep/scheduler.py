"""A connection to a Dask scheduler whose workers run the driver's featrace."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib import metadata
from typing import Any, TypeVar

from featrace.errors import InputError
from featrace.jobs.sweep.children import allowing_children
from featrace.progress import announce

_CONNECT_SECONDS = 10
_Result = TypeVar("_Result")


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """Yield a Client for `scheduler`: an address, a cluster, or a Client, which is left open.

    Workers that are already there must have the driver's version of featrace. Wrap each task in
    `on_worker` to hold those that join later to the same.
    """
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'featrace[dask]'.") from None
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, Client):
            try:
                client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, TypeError) as error:
                raise InputError(
                    f"No Dask scheduler answered at {scheduler} ({error}). "
                    "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
                ) from None
            stack.callback(client.close)
        _check_workers(client)
        yield client


def on_worker(task: Callable[..., _Result]) -> Callable[..., _Result]:
    """`task`, for `client.submit` or `client.map`.

    It raises InputError on a worker with another featrace, and may start processes of its own.
    """
    return partial(_run_checked, _installed_version(), task)


def _check_workers(client: Any) -> None:
    # A function of the standard library, since the worker may have no featrace at all.
    versions = client.run(metadata.version, "featrace", on_error="return")
    if not versions:
        announce("The scheduler has no workers yet. Waiting for them.")
    for address, version in versions.items():
        worker = f"The Dask worker at {address}"
        if isinstance(version, metadata.PackageNotFoundError):
            _compare(worker, "not installed", _installed_version())
        elif isinstance(version, str):  # Anything else is a worker that has just left.
            _compare(worker, version, _installed_version())


def _run_checked(
    drivers: str, task: Callable[..., _Result], /, *arguments: Any, **keywords: Any
) -> _Result:
    _compare("A Dask worker", _installed_version(), drivers)
    with allowing_children():
        return task(*arguments, **keywords)


def _compare(worker: str, version: str, drivers: str) -> None:
    if version != drivers:
        raise InputError(
            f"{worker} has another featrace ({version}) than this machine ({drivers}), so its "
            f"results could differ. Install featrace=={drivers} on every worker, and restart them."
        )


@cache
def _installed_version() -> str:
    return metadata.version("featrace")
