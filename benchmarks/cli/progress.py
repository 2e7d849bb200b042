"""Progress and notices on standard error: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn

from benchmarks.execution import Listener
from immersiveflow.core.results import Results

_LOG_EVERY_S = 5.0


class _Display(Listener):
    def __init__(self, bars: Progress) -> None:
        self._bars = bars
        self._task = TaskID(0)
        self._logged = 0.0

    def progress(self, step: str, done: int, total: int, left_s: float | None) -> None:
        now = time.monotonic()
        if not done:
            self._task = self._bars.add_task(step, total=total, left="")
        left = "" if left_s is None else f"{timedelta(seconds=round(left_s))} left"
        self._bars.update(self._task, completed=done, left=left, visible=done < total)
        if self._bars.disable and (done <= 1 or now - self._logged >= _LOG_EVERY_S):
            self._logged = now
            self._bars.console.print(f"{step}: {done}/{total}{left and ', '}{left}")

    def notice(self, message: str) -> None:
        self._bars.console.print(message, style="yellow")

    def interim(self, results: Results) -> None:
        from reports.terminal import terminal_text

        console = self._bars.console
        console.print(terminal_text(results, console.width if console.is_terminal else None))
        console.print("\nThose are the quick metrics. Next come those that need a network.", style="yellow")


@contextmanager
def display() -> Iterator[Listener]:
    """Give a listener that shows the work, and says how to go on if it is interrupted."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[left]}"),
    )
    try:
        with Progress(*columns, console=console, transient=True, disable=not console.is_interactive) as bars:
            yield _Display(bars)
    except KeyboardInterrupt:
        console.print("Interrupted. Run the same command again; finished work is kept.")
        raise
