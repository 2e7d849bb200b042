"""Keeping the folders of the user's machine out of the files that people share.

Results name files but not where they are. What a listening test needs to find the audio again is kept
beside them, in ``paths.json``.
"""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from benchmarks.settings import split_system
from immersiveflow.core.cache import Cache
from immersiveflow.core.errors import InputError
from immersiveflow.core.results import Results

PATHS_FILE = "paths.json"
_FOLDER_SETTINGS = ("data", "stems", "renders", "weights")
_ANY_FOLDER = re.compile(r"(?<![\w./\\-])(?:[A-Za-z]:[\\/]|/(?=\w))(?:[^\s\\/]+[\\/])+")


class PrivatePaths(BaseModel):
    """A run's settings in full, and the system, song and file of each output that has a file."""

    format: Literal[1] = 1
    settings: dict[str, Any]
    renders: list[tuple[str, str, Path]]

    @classmethod
    def load(cls, folder: Path, results: Results) -> "PrivatePaths":
        """Read them from a run folder. Results of format 1 held them themselves."""
        if "commands" in results.settings:
            renders = [(r.system, r.song, Path(r.path)) for r in results.renders if r.path]
            return cls(settings=results.settings, renders=renders)
        try:
            return cls.model_validate_json((folder / PATHS_FILE).read_bytes())
        except (OSError, ValidationError) as error:
            raise InputError(
                f"{folder / PATHS_FILE}, which says where the run's audio is, is missing or damaged. "
                f"Repeat `bench run`, then try again."
            ) from error


def _name(path: str) -> str:
    return PureWindowsPath(path).name  # it takes either kind of slash, whichever system wrote the path


def path_cutter(settings: Mapping[str, Any]) -> Callable[[str], str]:
    """Return a function that cuts the paths in a text to what lies below the folders that settings name."""
    commands = settings.get("commands", {}).values()
    places = [
        *map(settings.get, _FOLDER_SETTINGS),
        *(split_system(entry)[1] for entry in settings.get("systems", ())),
        *settings.get("checkpoints", {}).values(),
        *(path for command in commands for path in (command["argv"][0], *(command["depends"] or ()))),
    ]
    folders = {Path(place).parent for place in places if place} | {Path(c["folder"]) for c in commands}
    folders |= {Cache.default().root.parent, Path.cwd(), Path.home()}
    prefixes = [f"{folder}{os.sep}" for folder in folders if folder.is_absolute() and folder.name]
    known = re.compile("|".join(map(re.escape, sorted(prefixes, key=len, reverse=True))))
    return lambda text: _ANY_FOLDER.sub("", known.sub("", text))


def without_paths(results: Results) -> Results:
    """Return results that can be shared. Their settings lose the commands, which may hold anything."""
    cut = path_cutter(results.settings)
    settings = {
        key: value for key, value in results.settings.items() if key not in ("commands", "checkpoints")
    }
    settings |= {key: _name(settings[key]) for key in _FOLDER_SETTINGS if settings.get(key)}
    return replace(
        results,
        settings=settings | {"systems": [split_system(entry)[0] for entry in settings.get("systems", ())]},
        renders=tuple(replace(render, path=render.path and _name(render.path)) for render in results.renders),
        problems=tuple(replace(problem, message=cut(problem.message)) for problem in results.problems),
        caveats=tuple(map(cut, results.caveats)),
    )
