"""Keeping users' text as text in Markdown, LaTeX and HTML."""

import re
import unicodedata

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: "{" + character + "}" for character in "[]*-`"},  # options, stars and ligatures
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "†": r"$^\dagger$",
        "‡": r"$^\ddagger$",
        "≈": r"$^\approx$",
        "\N{FIRST STRONG ISOLATE}": "",
        "\N{POP DIRECTIONAL ISOLATE}": "",
    }
)


def isolated(text: str) -> str:
    r"""Return text that cannot reorder its neighbours: if it is right-to-left, between Unicode's isolates.

    Examples
    --------
    >>> isolated("mine"), len(isolated("\u05d0"))
    ('mine', 3)
    """
    right_to_left = any(unicodedata.bidirectional(letter) in ("R", "AL", "RLO", "RLE") for letter in text)
    return f"\N{FIRST STRONG ISOLATE}{text}\N{POP DIRECTIONAL ISOLATE}" if right_to_left else text


def _one_line(text: str) -> str:
    return " ".join(text.split())


def markdown_text(text: str) -> str:
    """Return text escaped for a Markdown paragraph or table cell."""
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", _one_line(text))


def latex_text(text: str) -> str:
    """Return text escaped for a LaTeX paragraph or table cell."""
    return unicodedata.normalize("NFC", _one_line(text)).translate(_LATEX)


def _html_name(text: str) -> Markup:
    return Markup("<bdi>{}</bdi>").format(text)


def _html_prose(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def html_templates(package: str) -> Environment:
    """Return the templates in a package's ``templates`` folder, which escape every value.

    They may extend ``page.html``, the shell that all pages share, whose blocks are ``title``, ``style``,
    ``body`` and ``script``. The filter ``name`` keeps a right-to-left name from reordering the text around
    it, and ``prose`` sets what stands between backticks as code.
    """
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("immersiveflow.core")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(name=_html_name, prose=_html_prose)
    return templates
