"""Read a provider's CSV of final bills, whole, noting every line that is wrong."""

import csv
import io
import itertools
import re
from typing import NamedTuple

from budget import values
from budget.cli.amounts import Notation
from budget.cli.currency import CurrencyCheck
from budget.records import Bill

MAX_BILLS = 100_000  # a file is one transaction, which must end within the agents' timeout
MAX_CHARS = 200_000_000
MAX_LINES_ABOVE_HEADER = 50
SEPARATORS = ",;\t|"


class Columns(NamedTuple):
    op: str
    charged: str
    evidence: str
    currency: str | None = None


class BillFile(NamedTuple):
    bills: list[Bill]
    lines: list[int]  # of each bill
    problems: list[tuple[int, str]]


def read_bills(path: str, encoding: str, columns: Columns, notation: Notation, currency: str) -> BillFile:
    lines = io.StringIO(_text(path, encoding), newline="")
    wanted = [_plain(name) for name in columns if name is not None]
    header_line, separator, header = _find_header(lines, wanted)
    positions = [header.index(name) for name in wanted]
    currencies = CurrencyCheck(currency, header, *positions)
    found = BillFile([], [], [])
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if not any(cells) or (_plain(cells[0]) == header[0] and list(map(_plain, cells)) == header):
                continue
            try:
                _check_shape(cells, header)
                currencies.check(cells)
                op, charged, evidence = (cells[position] for position in positions[:3])
                found.bills.append(values.bill(op, notation.read(charged), evidence))
                found.lines.append(header_line + rows.line_num)
            except ValueError as error:
                found.problems.append((header_line + rows.line_num, str(error)))
            if len(found.bills) + len(found.problems) > MAX_BILLS:
                raise ValueError(f"{path} has more than {MAX_BILLS:,} bills: split it")
    except csv.Error as error:
        found.problems.append((header_line + rows.line_num, f"broken CSV: {error}"))
    return found


def _text(path: str, encoding: str) -> str:
    try:
        with open(path, encoding=encoding, newline="") as file:
            text = file.read(MAX_CHARS + 1)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text: name its encoding, such as --encoding utf-16 or cp1252"
        ) from None
    except (OSError, LookupError) as error:
        raise ValueError(f"cannot read the bills: {error}") from None
    if len(text) > MAX_CHARS:
        raise ValueError(f"{path} has more than {MAX_CHARS:,} characters: split it")
    # Each of several files that were joined brings its own byte-order mark, and may lack a last line end.
    text = re.sub(r"(?<![^\r\n])\ufeff+", "", text)
    first_line = re.split(r"[\r\n]", text, maxsplit=1)[0]
    return text.replace(f"\ufeff{first_line}", f"\n{first_line}") if first_line else text


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


def _find_header(lines: io.StringIO, wanted: list[str]) -> tuple[int, str, list[str]]:
    """The first line that names all the columns; its separator is the file's. Titles may come before it."""
    for number, line in enumerate(itertools.islice(lines, MAX_LINES_ABOVE_HEADER + 1), start=1):
        for separator in SEPARATORS:
            cells = next(
                csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
            )
            header = [_plain(cell) for cell in cells]
            if set(wanted) <= set(header):
                if twice := [name for name in wanted if header.count(name) > 1]:
                    raise ValueError(f"line {number}: two columns are called {twice[0]!r}")
                return number, separator, header
    raise ValueError(
        f"no header line has the columns {', '.join(wanted)}: add one, "
        "or name the file's own with --op-column, --charged-column and --evidence-column"
    )


def _check_shape(cells: list[str], header: list[str]) -> None:
    """An unquoted 1,200 shifts the cells after it, so a row must fill exactly the named columns."""
    named = max(position for position, name in enumerate(header, start=1) if name)
    if not named <= len(cells) <= len(header) or any(cells[named:]):
        raise ValueError(
            f"{len(cells)} cells under {named} columns: is a cell missing, or a separator unquoted?"
        )
