"""Matplotlib set up for users' names, which may be long, in any script, or full of dollar signs."""

import atexit
import shutil
import tempfile
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from fontTools import subset
from matplotlib import font_manager

_STYLE: dict[Any, Any] = {"text.parse_math": False, "font.size": 7, "pdf.fonttype": 42}
_FIRST_FONT = "DejaVu Sans"
_MOST_LINES = 4


@cache
def _small_font() -> str:
    """Register a copy of the first font that has little more than ASCII, and return its family's name.

    Each PDF embeds a subset of its fonts, and taking that from the whole font is half of a figure's time.
    """
    options = subset.Options(hinting=False)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    subsetter, folder = subset.Subsetter(options), Path(tempfile.mkdtemp(prefix="immersiveflow-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    subsetter.populate(unicodes=range(32, 127), text="↑↓†‡≈…\N{MINUS SIGN}")
    with subset.load_font(font_manager.findfont(_FIRST_FONT), options, dontLoadGlyphNames=True) as font:
        subsetter.subset(font)
        font.save(folder / "small.ttf")
    entry = font_manager.FontEntry(str(folder / "small.ttf"), name=f"Small {_FIRST_FONT}", size="scalable")
    font_manager.fontManager.ttflist.append(entry)
    return entry.name


def _lacking(letters: set[str], font_file: str) -> set[str]:
    font = font_manager.get_font(font_file)
    return {letter for letter in letters if not font.get_char_index(ord(letter))}


def _fonts_for(text: str) -> tuple[list[str], set[str]]:
    """Return the installed font families that between them have a text's letters, and the letters in none."""
    families = [_FIRST_FONT]
    missing = _lacking(
        {letter for letter in text if not letter.isspace()}, font_manager.findfont(_FIRST_FONT)
    )
    # Matplotlib's own list of fonts is made once, and so misses those installed since.
    for file in sorted(font_manager.findSystemFonts()) if missing else ():
        try:
            if (left := _lacking(missing, file)) != missing:
                font_manager.fontManager.addfont(file)
                families.append(font_manager.get_font(file).family_name)
                missing = left
        except (OSError, RuntimeError):  # a damaged font, or one of bitmaps alone
            continue
        if not missing:
            break
    return families, missing


@contextmanager
def drawing(names: Iterable[str]) -> Iterator[Callable[[str, int], str]]:
    r"""Set Matplotlib up to draw some names, with whichever installed fonts have their letters.

    Parameters
    ----------
    names
        All of the users' text that the figures will show.

    Yields
    ------
    label
        ``label(name, width)`` breaks a name into lines as wide as ``width`` Latin letters. A letter that no
        font has is written as its code point.

    Examples
    --------
    >>> with drawing(["a long name"]) as label:
    ...     label("a long name", 6)
    'a long\nname'
    """
    families, missing = _fonts_for("".join(names))

    def label(name: str, width: int) -> str:
        text = "".join(f"[U+{ord(letter):04X}]" if letter in missing else letter for letter in name)
        wide = any(unicodedata.east_asian_width(letter) in "WF" for letter in text)
        lines = textwrap.wrap(text, width * 3 // 5 if wide else width)
        if lines[_MOST_LINES:]:  # names that are alike mostly differ at their ends
            lines[_MOST_LINES - 2 : -1] = ["…"]
        return "\n".join(lines)

    with matplotlib.rc_context({**_STYLE, "font.family": [_small_font(), *families]}):
        yield label
