"""Keeping a user's text as text, in each kind of output."""

import html
import re

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "Δ": r"$\Delta$",
}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_LATEX |= {letter: f"$\\{name}$" for letter, name in zip("αβγδεζηθικλμνξπρστφχψω", _GREEK.split(), strict=True)}


def latex(text: object) -> str:
    return _one_line(text).translate(str.maketrans(_LATEX))


def markdown(text: object) -> str:
    return re.sub(r"([\\`*_\[\]|~#$])", r"\\\1", html.escape(_one_line(text), quote=False))


def web(text: object) -> str:
    """For HTML in a notebook. MathJax does not look across a tag, so a dollar sign in one opens no formula."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(_one_line(text)))


def spreadsheet(cell: object) -> object:
    """A leading quote keeps a spreadsheet from taking text for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@") else cell


def plot(text: object) -> str:
    return _one_line(text).replace("$", r"\$")


def _one_line(text: object) -> str:
    return " ".join(str(text).split())
