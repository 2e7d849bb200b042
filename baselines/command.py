"""An external program as a system. It is started directly, never through a shell, and under a time limit."""

import errno
import os
import re
import shutil
import signal
import subprocess
import weakref
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from immersiveflow.core.audio import Source
from immersiveflow.core.audiofile import open_audio, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import SHORT, digest, file_digest
from immersiveflow.core.errors import AmbiguousOrderError, InputError, RenderError, UnavailableError
from immersiveflow.core.files import Stamp
from immersiveflow.core.layout import ORDERS, Order
from immersiveflow.core.processes import kill_descendants

DEFAULT_TIMEOUT_S = 600.0
_LOG_TAIL_BYTES = 600
#: Where Python's packages lie, seen from its program: on Unix, in a venv on Windows, and otherwise there.
_PACKAGES = ("../lib/python*/site-packages", "../Lib/site-packages", "Lib/site-packages")
_FFMPEG_LATENCY = 2048  # the surround filter's default window, less its overlap


@dataclass(frozen=True)
class Command:
    """A program that reads the stereo WAV ``{input}`` and writes ``{output}``.

    Attributes
    ----------
    folder
        Where it runs.
    depends
        The user's promise that only these files and folders decide its output, besides the program and what
        ``argv`` names. Without that promise, an output is never used again.
    order, override
        Those of `open_audio`, for its output.
    name
        What messages call it.
    """

    argv: tuple[str, ...]
    timeout_s: float = DEFAULT_TIMEOUT_S
    folder: Path = Path()
    depends: tuple[Path, ...] | None = None
    order: Order | None = None
    override: bool = False
    name: str = "NAME"
    on_demand = False

    def program(self) -> Path:
        """Return the executable file."""
        name = self.argv[0]
        found = shutil.which(str((self.folder / name).absolute()) if os.sep in name or "/" in name else name)
        if found is None:
            raise UnavailableError(f"The program {name} was not found. Install it, or put it on the PATH.")
        return Path(found)

    def fingerprint(self) -> str:
        """Return the program's name, with a digest of its arguments and of the files that it depends on."""
        program = self.program()
        contents = [] if self.depends is None else self._contents(program, self.depends)
        identity = digest(self.argv, self.order, self.override, contents)
        return f"command {Path(self.argv[0]).name} {identity[:SHORT]}"

    def _contents(self, program: Path, depends: tuple[Path, ...]) -> list[str]:
        for path in depends:
            if not path.exists():
                raise UnavailableError(f"{path} is listed under `depends` but does not exist.")
        named = [self.folder / word.rpartition("=")[2] for word in self.argv[1:]]
        roots = [program, *filter(self._is_code_or_data, named), *depends]
        roots += self._python_sources(roots)
        files = [path for root in roots for path in (root, *sorted(root.rglob("*"))) if path.is_file()]
        installed = [path for place in _PACKAGES for path in program.parent.glob(f"{place}/*.dist-info")]
        return [
            *(path.name + _remembered_digest(path) for path in files if "__pycache__" not in path.parts),
            *sorted(path.name for path in installed),
        ]

    def _is_code_or_data(self, path: Path) -> bool:
        """Tell whether an argument names a file, a folder below its own, or a bundle like ``mine.vst3``."""
        try:
            below = self.folder.resolve() in path.resolve().parents
            return path.is_file() or (path.is_dir() and (below or bool(path.suffix)))
        except OSError:  # too long for a name, or in a folder that cannot be entered
            return False

    def _python_sources(self, named: list[Path]) -> list[Path]:
        """Return what a Python program may import: the package after ``-m``, and the modules beside it."""
        if Path(self.argv[0]).name.startswith("python") and "-m" in self.argv[:-1]:
            package = self.argv[self.argv.index("-m") + 1].partition(".")[0]
            return [self.folder / package, *sorted(self.folder.glob("*.py"))]
        return [
            path for script in named if script.suffix == ".py" for path in sorted(script.parent.glob("*.py"))
        ]

    def upmix(self, stereo: Source) -> Source:
        """Run the program on one song. Its output file is removed along with the returned source."""
        with ExitStack() as stack:
            output = self._upmix_in(stack.enter_context(Cache.default().scratch()), stereo)
            weakref.finalize(output, stack.pop_all().close)
            return output

    def _upmix_in(self, scratch: Path, stereo: Source) -> Source:
        paths = {"{input}": scratch / "input.wav", "{output}": scratch / "output.wav"}
        write_audio(paths["{input}"], stereo)
        words = [
            re.sub(r"\{(in|out)put\}", lambda found: str(paths[found[0]]), word) for word in self.argv[1:]
        ]
        log = scratch / "log.txt"
        failure = self._run([str(self.program()), *words], log)
        if failure or not paths["{output}"].is_file():
            if shutil.disk_usage(scratch).free < 1 << 20:  # the log had no room to say so
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(paths["{output}"]))
            with log.open("rb") as file:
                file.seek(max(log.stat().st_size - _LOG_TAIL_BYTES, 0))
                tail = file.read().decode(errors="replace").strip()
            said = f" Its last output: {tail}" if tail else ""
            raise RenderError(f"{self.argv[0]} {failure or 'wrote no file at {output}'}.{said}")
        return self._opened(paths["{output}"])

    def _opened(self, output: Path) -> Source:
        try:
            return open_audio(output, self.order, override=self.override)
        except AmbiguousOrderError as error:
            listing = "".join(f'\n  order = "{order}"' for order in ORDERS if order in str(error))
            raise AmbiguousOrderError(
                f"The command {self.name} wrote a file with no channel labels, so their order is unknown. "
                f"Under [commands.{self.name}] in bench.toml, say in which order it writes them "
                f"(docs/renders.md spells each out):{listing}"
            ) from None
        except InputError as error:
            raise RenderError(str(error).replace(str(output), "Its output")) from None

    def _run(self, argv: list[str], log: Path) -> str:
        """Run the program, and return how it failed, if it did. Nothing that it started is left running."""
        with log.open("wb") as file:
            try:
                process = subprocess.Popen(
                    argv,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    cwd=self.folder,
                    start_new_session=True,
                )
            except OSError as error:
                return f"could not be started ({error.strerror})"
        try:
            return f"ended with exit code {process.returncode}" if process.wait(self.timeout_s) else ""
        except subprocess.TimeoutExpired:
            return f"was stopped at its time limit of {self.timeout_s:g} s (timeout_s)"
        finally:
            if process.poll() is None:
                kill_descendants(process.pid)
            if hasattr(os, "killpg"):  # this also finds those whose parent has ended
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()


def _remembered_digest(path: Path) -> str:
    return Cache.default().about_file(Stamp.of(path), "sha256", lambda: file_digest(path))


@dataclass(frozen=True)
class FfmpegSurround(Command):
    """FFmpeg's ``surround`` filter with its defaults. It stops at 7.1, so the four tops are silent."""

    argv: tuple[str, ...] = (
        *("ffmpeg", "-nostdin", "-loglevel", "error", "-i", "{input}", "-af"),
        f"apad=pad_len={_FFMPEG_LATENCY},surround=chl_out=7.1,atrim=start_sample={_FFMPEG_LATENCY}",
        *("-c:a", "pcm_f32le", "-rf64", "auto", "{output}"),
    )
    depends: tuple[Path, ...] | None = ()

    def fingerprint(self) -> str:
        """Return FFmpeg's version, since its balance differs between releases, and a digest of its build."""
        try:
            build = subprocess.run(
                [self.program(), "-version"], capture_output=True, encoding="utf-8", timeout=30, check=True
            ).stdout
        except (OSError, subprocess.SubprocessError) as error:
            raise UnavailableError(f"ffmpeg does not run: {error}") from error
        return f"{' '.join(build.split()[:3])}, surround to 7.1, {digest(self.argv, build)[:SHORT]}"
