"""Ending what a process started, in a way that needs no process groups, which Windows lacks."""

from contextlib import suppress

import psutil


def kill_descendants(pid: int) -> None:
    """Kill the children of a process that is still running, and theirs."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
