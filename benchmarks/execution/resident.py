"""Something costly to load, such as a network, that many jobs share: each process loads it once."""

import secrets
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_LOADING = threading.Lock()
_loaded: dict[str, tuple[ExitStack, Any]] = {}


@dataclass(frozen=True)
class Resident(Generic[T]):
    """A way to load something. Its copies in one process share what it loaded, or its error."""

    load: Callable[[], AbstractContextManager[T]]
    _token: str = field(default_factory=secrets.token_hex)

    @classmethod
    def of(cls, thing: T) -> "Resident[T]":
        """Share something that loads itself when it is first used."""
        return cls(lambda: nullcontext(thing))

    def get(self) -> T:
        """Return the loaded thing."""
        with _LOADING:
            if self._token not in _loaded:
                stack = ExitStack()
                try:
                    _loaded[self._token] = stack, stack.enter_context(self.load())
                except Exception as error:  # noqa: BLE001 - raised below, for this job and every later one
                    _loaded[self._token] = stack, error
            found: T = _loaded[self._token][1]
        if isinstance(found, Exception):
            raise found
        return found

    def close(self) -> None:
        """Free it in this process."""
        if self._token in _loaded:
            _loaded.pop(self._token)[0].close()


def keep_only_the_latest() -> None:
    """Free everything else, on a worker that does one job at a time and outlives the run."""
    for token in list(_loaded)[:-1]:
        _loaded.pop(token)[0].close()


class LocalNotice:
    """A function that tells the user something. Its copy on another machine tells nobody."""

    def __init__(self, tell: Callable[[str], None] | None = None) -> None:
        self._tell = tell

    def __call__(self, message: str) -> None:
        """Tell it."""
        if self._tell:
            self._tell(message)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return LocalNotice, ()
