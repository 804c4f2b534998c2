"""Makes text from a target or a user safe and short enough to show."""

import sys
import textwrap
from typing import TextIO


def printable(text: str) -> str:
    """Spell out, as Python would, what a terminal would obey or a file could not hold."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def clipped(text: str, limit_chars: int = 2000) -> str:
    """Printable text that ends in "..." if there was more than the limit."""
    text = printable(text[: limit_chars + 1])
    return text if len(text) <= limit_chars else text[: limit_chars - 3] + "..."


def wrapped(line: str, columns: int | None, indent_chars: int) -> list[str]:
    """One line if `columns` is None. A word is never broken, so that a path can be copied."""
    if columns is None:
        return [line.rstrip()]
    indent = " " * min(indent_chars, columns // 2)
    return textwrap.wrap(
        line, columns, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def say(line: str, stream: TextIO | None = None) -> None:
    """Print one line that may hold a target's or a user's text."""
    emit(f"{printable(line)}\n", stream or sys.stdout)


def emit(text: str, stream: TextIO) -> None:
    """Write at once, so that no fork copies a buffer, and spell out what the stream cannot encode."""
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()
