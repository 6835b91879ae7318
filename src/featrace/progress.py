"""Progress on stderr. Library calls are silent; the command line turns it on."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    Task,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.text import Text

# In seconds: when a stage counts as long, and how often a log file hears of it after that.
_LONG, _BETWEEN_LINES = 3, 60
# A shard on a cluster may take minutes, and the speed must be taken over several.
_SPEED_PERIOD = 600
_Item = TypeVar("_Item")
_display: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def showing_progress() -> Iterator[None]:
    console = Console(stderr=True)
    display = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        _TimeLeftColumn(),
        console=console,
        speed_estimate_period=_SPEED_PERIOD,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    token = _display.set(display)
    try:
        with display:
            yield
    finally:
        _display.reset(token)


@contextmanager
def stage(description: str, total: int, if_long: bool = False) -> Iterator[Callable[[int], None]]:
    """One progress bar with the time left, or a few lines in a log file. Yields `advance(count)`.

    if_long: show nothing until it has taken some seconds.
    """
    display = _display.get()
    if display is None:
        yield lambda count: None
    elif display.disable:
        if not if_long:
            announce(description)
        yield _Log(description, total).advance
    else:
        bar = _Bar(display, description, total, _LONG if if_long else 0)
        yield bar.advance
        bar.finish()


def followed(items: Collection[_Item], description: str) -> Iterator[_Item]:
    """The `items`, with a progress bar if the loop over them is long."""
    with stage(description, len(items), if_long=True) as advance:
        for item in items:
            yield item
            advance(1)


def announce(message: str) -> None:
    """Say something that cannot wait for the end of the job."""
    if (display := _display.get()) is not None:
        display.console.print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _TimeLeftColumn(TimeRemainingColumn):
    def render(self, task: Task) -> Text:
        if task.finished or task.time_remaining is None:
            return Text()
        return super().render(task) + " left"


class _Bar:
    """It joins the display after `delay` seconds, so that brief stages cost no redrawing."""

    def __init__(self, display: Progress, description: str, total: int, delay: float) -> None:
        self._display, self._description, self._total = display, description, total
        self._due, self._done = time.perf_counter() + delay, 0
        self._task: TaskID | None = None
        self.advance(0)

    def advance(self, count: int) -> None:
        self._done += count
        if self._task is not None:
            self._display.advance(self._task, count)
        elif time.perf_counter() >= self._due:
            self._task = self._display.add_task(
                self._description, total=self._total, completed=self._done
            )

    def finish(self) -> None:
        if self._task is not None:
            self._display.update(self._task, completed=self._total)


class _Log:
    """The speed is taken from the first step on, since that one often loads a model."""

    def __init__(self, description: str, total: int) -> None:
        self._description, self._total, self._done = description, total, 0
        self._first: tuple[float, int] | None = None
        self._due = 0.0

    def advance(self, count: int) -> None:
        now, self._done = time.perf_counter(), self._done + count
        if self._first is None:
            self._first, self._due = (now, self._done), now + _LONG
        elif now >= self._due and self._first[1] < self._done < self._total:
            each = (now - self._first[0]) / (self._done - self._first[1])
            left, self._due = each * (self._total - self._done), now + _BETWEEN_LINES
            share = self._done / self._total
            announce(f"{self._description}: {share:.0%}, about {_in_words(left)} left")


def _in_words(seconds: float) -> str:
    for unit, length in (("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"
