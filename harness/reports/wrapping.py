"""Fits a line of printable text to a terminal."""

import textwrap

_GLUE = "\xa0"  # textwrap never breaks at it, and printable text never holds it


def wrapped(phrases: list[str], columns: int | None, indent_chars: int) -> list[str]:
    """The phrases with a space between them, on one line if `columns` is None.

    A phrase is broken only if no line could hold it, and a word never is, so that a path can be copied.
    """
    line = " ".join(phrases).rstrip()
    if columns is None or len(line) <= columns:
        return [line]
    indent = " " * min(indent_chars, columns // 2)
    glued = " ".join(
        _glued(phrase) if len(indent + phrase.strip()) <= columns else phrase for phrase in phrases
    )
    lines = textwrap.wrap(
        glued, columns, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace(_GLUE, " ") for line in lines]


def _glued(phrase: str) -> str:
    """The padding around a phrase stays as it is, so that it goes at a break."""
    return phrase.replace(phrase.strip(), phrase.strip().replace(" ", _GLUE), 1)
