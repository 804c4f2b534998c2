"""Text for a terminal. Whatever came from a user is shown, never obeyed."""

import time
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

Cell = str | int | None


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def moment(unix_s: float | None) -> str | None:
    return None if unix_s is None else time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(unix_s))


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Iterator[str]:
    """Aligned lines: text to the left, numbers to the right."""
    columns = []
    for title, *cells in zip(header, *rows, strict=True):
        is_numeric = any(isinstance(cell, int) for cell in cells)
        texts = [title, *("-" if cell is None else printable(str(cell)) for cell in cells)]
        widths = [len(text) if text.isascii() else cell_len(text) for text in texts]
        widest = max(widths)
        pad = str.rjust if is_numeric else str.ljust
        columns.append(
            [pad(text, len(text) + widest - width) for text, width in zip(texts, widths, strict=True)]
        )
    return ("  ".join(line).rstrip() for line in zip(*columns, strict=True))
