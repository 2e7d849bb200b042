"""Finding pretrained weights: in the user's folder, in the Hugging Face cache, or on the hub."""

import json
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from immersiveflow.core.errors import UnavailableError

_BUSY = (429, 500, 502, 503, 504)  # HTTP statuses that are worth another try


class DownloadNeededError(UnavailableError):
    """The weights can be had, but downloading was not asked for."""


@dataclass(frozen=True)
class Checkpoint:
    """A file as its authors publish it on huggingface.co.

    Attributes
    ----------
    settings
        What the JSON files beside it must say, where they say anything, by file name.
    mirror
        A second repository of the same authors, tried if the first fails.
    """

    repository: str
    file: str
    licence: str
    settings: dict[str, dict[str, object]] = field(default_factory=dict, compare=False)
    mirror: str = ""

    @property
    def url(self) -> str:
        """The address of its page."""
        return f"https://huggingface.co/{self.repository}"


@dataclass
class WeightStore:
    """Where weights come from. ``notice`` hears of a download before it starts."""

    folder: Path | None = None
    notice: Callable[[str], None] = lambda _: None
    download: bool = True
    _unreachable: str = ""

    def find(self, checkpoint: Checkpoint) -> tuple[Path, bool]:
        """Return a checkpoint's file, and whether it came from the hub.

        Raises
        ------
        UnavailableError
            If it cannot be had, or if a JSON file beside it describes another model.
        """
        own = self._in_folder(checkpoint)
        path = own or self._from_hub(checkpoint)
        for name, expected in checkpoint.settings.items():
            if path.with_name(name).is_file():
                _require_settings(path.with_name(name), expected, checkpoint)
        return path, own is None

    def _in_folder(self, checkpoint: Checkpoint) -> Path | None:
        if self.folder is None:
            return None
        places = (checkpoint.repository, checkpoint.repository.split("/")[1], "")
        paths = [self.folder / place / checkpoint.file for place in places]
        return next(filter(Path.is_file, [*paths, self.folder / Path(checkpoint.file).name]), None)

    def _from_hub(self, checkpoint: Checkpoint) -> Path:
        from huggingface_hub import try_to_load_from_cache

        for repository in filter(None, (checkpoint.repository, checkpoint.mirror)):
            if isinstance(cached := try_to_load_from_cache(repository, checkpoint.file), str):
                return Path(cached)
        try:
            return self._downloaded(checkpoint)
        except UnavailableError as error:
            if checkpoint.mirror and not isinstance(error, DownloadNeededError):
                with suppress(UnavailableError):
                    return self._downloaded(replace(checkpoint, repository=checkpoint.mirror))
            raise

    def _downloaded(self, checkpoint: Checkpoint) -> Path:
        from huggingface_hub import hf_hub_download

        offer = (
            f"{checkpoint.file} ({self._size(checkpoint) / 1e6:.0f} MB) from {checkpoint.url}. "
            f"Licence: {checkpoint.licence}."
        )
        if not self.download:
            raise DownloadNeededError(f"First use downloads {offer}")
        self.notice(f"Downloading {offer}")
        try:
            paths = [
                hf_hub_download(checkpoint.repository, name)
                for name in (*checkpoint.settings, checkpoint.file)
            ]
        except Exception as error:  # the client and its back ends raise many kinds, RuntimeError among them
            raise _missing(
                checkpoint, f"the download failed ({_first_line(str(error)) or type(error).__name__})"
            ) from error
        return Path(paths[-1])

    def _size(self, checkpoint: Checkpoint) -> int:
        """Ask the hub for a file's size. A hub that cannot be reached, or stays busy, is asked only once."""
        from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

        if constants.HF_HUB_OFFLINE:
            raise _missing(checkpoint, "HF_HUB_OFFLINE forbids asking the hub")
        if not self._unreachable:
            url, timeout_s = hf_hub_url(checkpoint.repository, checkpoint.file), constants.HF_HUB_ETAG_TIMEOUT
            ask = partial(get_hf_file_metadata, url, timeout=timeout_s)
            try:
                try:
                    return _within(timeout_s, ask).size or 0
                except Exception as error:
                    if _status(error) not in _BUSY:
                        raise
                    return ask(retry_on_errors=True).size or 0
            except Exception as error:
                status = _status(error)
                if status and status not in _BUSY:
                    raise _missing(checkpoint, f"the hub refused it (HTTP {status})") from error
                # This cause is given for other models too, so it must not name this one's address.
                cause = _first_line(str(error).replace(url, constants.ENDPOINT)) or type(error).__name__
                self._unreachable = (
                    f"the hub stays busy (HTTP {status})"
                    if status
                    else f"the hub cannot be reached ({cause})"
                )
        raise _missing(checkpoint, self._unreachable)


def _within(timeout_s: float, ask: Callable[[], Any]) -> Any:
    """Call a function, giving up after a time. A client's own timeout does not cover a name look-up."""
    answer: Future[Any] = Future()

    def work() -> None:
        try:
            answer.set_result(ask())
        except Exception as error:  # noqa: BLE001 - handed to the waiting thread
            answer.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    if not wait([answer], min(timeout_s, threading.TIMEOUT_MAX)).done:
        raise TimeoutError(f"no answer in {timeout_s:g} s; HF_HUB_ETAG_TIMEOUT sets that")
    return answer.result()


def _status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:200]


def _missing(checkpoint: Checkpoint, cause: str) -> UnavailableError:
    files = ", ".join((checkpoint.file, *checkpoint.settings))
    return UnavailableError(
        f"Its weights are missing, and {cause}. Get {files} from {checkpoint.url} into a "
        f"folder, and give that as --weights. Licence: {checkpoint.licence}."
    )


def read_settings(path: Path, checkpoint: Checkpoint) -> dict[str, Any]:
    """Return the content of a JSON file that belongs to a checkpoint."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UnavailableError(f"{path} is damaged. Get it again from {checkpoint.url}.") from error


def _require_settings(path: Path, expected: dict[str, object], checkpoint: Checkpoint) -> None:
    found = read_settings(path, checkpoint)
    for key, value in expected.items():
        if found.get(key, value) != value:
            raise UnavailableError(
                f"{path} sets {key} to {found[key]!r}, where {checkpoint.repository} has {value!r}. "
                f"Get the original from {checkpoint.url}. Models can have a subfolder each, of their name."
            )
