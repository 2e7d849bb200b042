"""A run's folder: writing it, reading it back, and making its reports again."""

import base64
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

import reports
from benchmarks.execution import Listener
from benchmarks.output_folder import LOCK, require_writable, turn_in, write_files
from benchmarks.private_paths import PATHS_FILE, PrivatePaths, without_paths
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import SHORT, code_digest, digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import write_text
from immersiveflow.core.results import AUDIO_FOLDER, FILE_NAME, Rating, Results

RUNS = Path("runs")
_FIGURES, _RATINGS = "figures", "listening.json"
_STANDALONE_MARK = "<!-- ImmersiveFlow bench: a report with its audio inside -->\n"


class _StoredRatings(BaseModel):
    format: Literal[1] = 1
    ratings: tuple[Rating, ...]


def _ratings_text(ratings: Sequence[Rating]) -> str:
    return _StoredRatings(ratings=tuple(ratings)).model_dump_json(indent=1)


def _run_files(folder: Path) -> list[str]:
    """Return the names of the files in a folder that are named as a run's."""
    from reports.documents import DOCUMENT_NAMES, FIGURE_PATTERNS

    figures = (f"{_FIGURES}/{pattern}" for pattern in FIGURE_PATTERNS)
    audio = f"{AUDIO_FOLDER}/{'[0-9a-f]' * SHORT}.mp3"
    patterns = (FILE_NAME, PATHS_FILE, _RATINGS, *DOCUMENT_NAMES, *figures, audio)
    return [path.relative_to(folder).as_posix() for pattern in patterns for path in folder.glob(pattern)]


def require_usable(folder: Path) -> None:
    """Refuse, before any work, a folder that cannot be written to or whose own files are named as a run's."""
    require_writable(folder)
    if (folder / FILE_NAME).exists():
        load_results(folder)
    elif (foreign := _run_files(folder)) and not (folder / LOCK).exists():
        raise InputError(f"{folder / foreign[0]} exists and is not from a run. Choose another --out.")


def load_results(folder: Path | str) -> Results:
    """Read a finished run, as any release wrote it, with the ratings of its listening test.

    Parameters
    ----------
    folder
        The run's folder, or its ``results.json``.

    Examples
    --------
    >>> load_results("runs/first").to_frame("overall")  # doctest: +SKIP
    """
    folder = Path(folder).parent if Path(folder).name == FILE_NAME else Path(folder)
    results, path = Results.load(folder), folder / _RATINGS
    if not path.exists():
        return results
    try:
        return replace(results, ratings=_StoredRatings.model_validate_json(path.read_bytes()).ratings)
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged or from a later release. Remove it, and analyse the test again."
        ) from error


def _figures(results: Results) -> dict[str, bytes]:
    def draw() -> dict[str, str]:
        from reports.figures import figures

        return {name: base64.b64encode(content).decode() for name, content in figures(results).items()}

    key = digest(code_digest(Path(reports.__file__).parent), results.to_json())
    return {name: base64.b64decode(text) for name, text in Cache.default().keep("figures", key, draw).items()}


def _report_files(results: Results) -> dict[str, bytes]:
    """Return the tables, the page, the figures and the audio, by their names within the run folder."""
    from reports.documents import documents

    return {
        **{name: text.encode() for name, text in documents(results).items()},
        **{f"{_FIGURES}/{name}": content for name, content in _figures(results).items()},
        **{
            a.file_name(name): base64.b64decode(mp3)
            for a in results.auditions
            for name, mp3 in a.mp3s.items()
        },
    }


def audio_digests(results: Results) -> dict[str, dict[str, str]]:
    """Return a digest of each reference together with each system's aligned output, by song and system."""
    references = {song.name: song.digest for song in results.songs}
    digests: dict[str, dict[str, str]] = defaultdict(dict)
    for each in results.renders:
        digests[each.song][each.system] = digest(
            references.get(each.song), each.digest, each.delay_samples, results.layout
        )
    return dict(digests)


def _still_true(earlier: Results, results: Results) -> tuple[Rating, ...]:
    """Return the earlier run's ratings of audio that this run scored too."""
    before, now = audio_digests(earlier), audio_digests(results)
    return tuple(
        r
        for r in earlier.ratings
        if before.get(r.song, {}).get(r.system) == now.get(r.song, {}).get(r.system, "")
    )


def write_run(results: Results, paths: PrivatePaths, folder: Path, listener: Listener) -> None:
    """Write results with their reports. Other results, and edited files, move to ``earlier/<n>``."""
    stored, text = folder / FILE_NAME, results.to_json()
    with turn_in(folder):
        same = stored.exists() and stored.read_bytes() == text.encode()
        ratings = _still_true(load_results(folder), results) if stored.exists() else ()
        texts = {FILE_NAME: text, PATHS_FILE: paths.model_dump_json(indent=1)}
        texts |= {_RATINGS: _ratings_text(ratings)} if ratings else {}
        files = {name: content.encode() for name, content in texts.items()}
        files |= _report_files(replace(results, ratings=ratings))
        if earlier := write_files(folder, files, () if same else _run_files(folder)):
            held = "edited or outdated files" if same else "other results"
            listener.notice(f"{folder} held {held}; they are now in {earlier}.")


def save_ratings(folder: Path, ratings: Sequence[Rating]) -> None:
    """Keep a listening test's mean ratings with its run, for every later report."""
    write_text(folder / _RATINGS, _ratings_text(ratings))


def _write_standalone(results: Results, path: Path) -> None:
    from reports.page import page

    if path.exists() and not (path.is_file() and path.read_bytes().endswith(_STANDALONE_MARK.encode())):
        raise InputError(f"{path} exists and was not written by this command. Choose another name.")
    if not all(audition.mp3s for audition in results.auditions):
        raise InputError(f"The run's folder {AUDIO_FOLDER} is missing. Repeat `bench run` to make it again.")
    write_text(path, page(results, standalone=True) + _STANDALONE_MARK)


def report(
    folder: Path | str, *, standalone: Path | str | None = None, listener: Listener | None = None
) -> Results:
    """Write a run's tables, figures and page again, from its saved results alone.

    Parameters
    ----------
    folder
        The run's folder. Any file in it that would change is first moved to ``earlier/<n>``.
    standalone
        Write only this file instead: the page with excerpts of the music inside it.
    listener
        Is told of files that were moved.

    Examples
    --------
    >>> report("runs/first", standalone="for-my-coauthor.html")  # doctest: +SKIP
    """
    results = without_paths(load_results(folder))
    if standalone is not None:
        _write_standalone(results, Path(standalone))
        return results
    with turn_in(Path(folder)):
        if earlier := write_files(Path(folder), _report_files(results)):
            (listener or Listener()).notice(f"The files that changed are kept as they were in {earlier}.")
    return results
