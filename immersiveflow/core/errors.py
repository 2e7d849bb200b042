"""Errors written for the user: each names the cause and, where there is one, the fix."""

import errno


class BenchError(Exception):
    """Base of every error that is shown as a message instead of a traceback."""


class InputError(BenchError):
    """A file, name or setting is wrong."""


class AmbiguousOrderError(InputError):
    """A multichannel file does not say which channel is which, and no order was given."""


class UnavailableError(BenchError):
    """A system or metric cannot run here; the rest of a run can."""


class RenderError(BenchError):
    """A system gave no usable output for one song."""


def is_disk_full(error: BaseException) -> bool:
    """Tell whether an error means that a disk has no room, which stops a command instead of failing a job."""
    no_room = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return isinstance(error, OSError) and (error.errno in no_room or "disk full" in str(error))
