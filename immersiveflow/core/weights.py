"""Finding pretrained weights: in the user's folder, in the Hugging Face cache, or on the hub."""

import json
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from immersiveflow.core.errors import UnavailableError

_HUB_TIMEOUT_S = 5.0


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
        """Its page."""
        return f"https://huggingface.co/{self.repository}"


@dataclass
class WeightStore:
    """Where weights come from. ``notice`` hears of a download before it starts."""

    folder: Path | None = None
    notice: Callable[[str], None] = lambda _: None
    download: bool = True
    _unreachable: str = ""

    def find(self, checkpoint: Checkpoint) -> tuple[Path, bool]:
        """A checkpoint's file, and whether it came from the hub."""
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
        import httpx2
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
        except (OSError, httpx2.HTTPError) as error:
            raise _missing(checkpoint, f"the download failed ({_first_line(error)})") from error
        return Path(paths[-1])

    def _size(self, checkpoint: Checkpoint) -> int:
        """Ask the hub, giving up after seconds, however long a name lookup or the client's retries take."""
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        answers: queue.SimpleQueue[int | Exception] = queue.SimpleQueue()

        def ask() -> None:
            try:
                url = hf_hub_url(checkpoint.repository, checkpoint.file)
                answers.put(get_hf_file_metadata(url, timeout=_HUB_TIMEOUT_S).size or 0)
            except Exception as error:  # noqa: BLE001 - handed to the waiting thread
                answers.put(error)

        if not self._unreachable:
            threading.Thread(target=ask, daemon=True).start()
            try:
                answer = answers.get(timeout=_HUB_TIMEOUT_S)
            except queue.Empty:
                answer = TimeoutError(f"no answer in {_HUB_TIMEOUT_S:g} s")
            if isinstance(answer, int):
                return answer
            if (response := getattr(answer, "response", None)) is not None:
                raise _missing(checkpoint, f"the hub refused it (HTTP {response.status_code})")
            self._unreachable = f"the hub cannot be reached ({_first_line(answer)})"
        raise _missing(checkpoint, self._unreachable)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def _missing(checkpoint: Checkpoint, cause: str) -> UnavailableError:
    return UnavailableError(
        f"Its weights are missing, and {cause}. Get {checkpoint.file} from {checkpoint.url}, put it in a "
        f"folder, and give that as --weights. Licence: {checkpoint.licence}."
    )


def _require_settings(path: Path, expected: dict[str, object], checkpoint: Checkpoint) -> None:
    try:
        found = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UnavailableError(f"{path} is damaged. Get it again from {checkpoint.url}.") from error
    for key, value in expected.items():
        if found.get(key, value) != value:
            raise UnavailableError(
                f"{path} sets {key} to {found[key]!r}, where {checkpoint.repository} has {value!r}. "
                f"Get the original from {checkpoint.url}."
            )
