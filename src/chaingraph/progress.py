"""Progress, drawn only where a person is watching, and only of work that makes them wait."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Item = TypeVar("Item")
Arguments = ParamSpec("Arguments")
PATIENCE = 1.5  # seconds
_TICK = 0.15


@dataclass(eq=False)
class _Task:
    label: str
    total: int | None = None
    done: int = 0
    started: float = field(default_factory=time.monotonic)


class _Watcher:
    """One thread draws the tasks under way, so that the work itself need not stop to."""

    def __init__(self) -> None:
        self._tasks: list[_Task] = []
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._live: Any = None
        self._width = 0  # of the line that a notebook shows

    @contextmanager
    def watching(self, task: _Task) -> Iterator[None]:
        with self._lock:
            self._tasks.append(task)
            if self._thread is None:
                self._thread = threading.Thread(target=self._watch, daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._tasks.remove(task)
                if self._live and not self._tasks:
                    self._live.stop()
                    self._live = None
                if self._width and not self._tasks:
                    self._overwrite("")
                    self._width = 0

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK)
            with self._lock:
                if not self._tasks:
                    self._thread = None
                    return
                if time.monotonic() - self._tasks[0].started > PATIENCE:
                    (self._write if _in_notebook() else self._draw)()

    def _write(self) -> None:
        """Show one plain line, since a notebook cannot move the cursor up and may lack widgets."""
        parts = [
            f"{task.label} {task.done:,} of {task.total:,}" if task.total else task.label
            for task in self._tasks
        ]
        self._overwrite(f"{': '.join(parts)} ({time.monotonic() - self._tasks[0].started:.0f} s)")

    def _overwrite(self, line: str) -> None:
        self._width = max(self._width, len(line))
        print(f"\r{line:{self._width}}", end="" if line else "\r", file=sys.stderr, flush=True)

    def _draw(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        rows, now = Table.grid(padding=(0, 1)), time.monotonic()
        for task in (task for task in self._tasks if now - task.started > 2 * _TICK):
            bar = ProgressBar(task.total, task.done, width=24)
            rows.add_row(Text(task.label), bar, Text(f"{now - task.started:.0f} s"))
        if self._live is None:
            console = Console(stderr=True)
            self._live = Live(
                console=console, transient=True, auto_refresh=False, redirect_stdout=False
            )
            self._live.start()
        self._live.update(rows, refresh=True)


_WATCHER = _Watcher()


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules


def _is_watched() -> bool:
    return _in_notebook() or bool(sys.stderr and sys.stderr.isatty())


def shown(label: str) -> Callable[[Callable[Arguments, Item]], Callable[Arguments, Item]]:
    """Return a decorator that shows this label while a function runs, if that takes long."""

    def marked(function: Callable[Arguments, Item]) -> Callable[Arguments, Item]:
        @wraps(function)
        def watched(*arguments: Arguments.args, **options: Arguments.kwargs) -> Item:
            if not _is_watched():
                return function(*arguments, **options)
            with _WATCHER.watching(_Task(label)):
                return function(*arguments, **options)

        return watched

    return marked


def tracked(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    """Yield the items, and show how many of the `total` are done."""
    if not _is_watched():
        yield from items
        return
    with _WATCHER.watching(task := _Task(label, total)):
        for item in items:
            yield item
            task.done += 1
