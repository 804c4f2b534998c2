"""Makes text from a target or a user safe and short enough to show."""

import sys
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


def say(line: str, stream: TextIO | None = None) -> None:
    """Print one line that may hold a target's or a user's text."""
    stream = stream or sys.stdout
    print(
        printable(line).encode(stream.encoding, "backslashreplace").decode(stream.encoding),
        file=stream,
        flush=True,
    )
