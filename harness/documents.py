"""Reads and writes users' files. Where that fails, the error says what to mend."""

import io
import os
import re
import tomllib
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from harness.errors import UsageError

MAX_FILE_BYTES = 16 * 2**20
_CAUSE_CHARS = 200  # a parser may quote any amount of the file
T = TypeVar("T")


class Versioned(msgspec.Struct):
    """Read first, because a newer file may differ in all else."""

    format: int = 1


def load_file(
    path: Path | str,
    parse: Callable[[bytes], T],
    expected: str,
    mend: str = "Mend it there.",
    limit_bytes: int = MAX_FILE_BYTES,
) -> T:
    try:
        if os.path.getsize(path) > limit_bytes:
            raise UsageError(f"{path}: larger than the limit of {limit_bytes >> 20} MiB. Make it smaller.")
        with open(path, "rb") as file:
            return parse(file.read(limit_bytes))  # a pipe or a device has no size
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{path}: not {expected}: {str(error)[:_CAUSE_CHARS]}. {mend}") from None


def parse_toml(data: bytes) -> dict[str, Any]:
    return tomllib.loads(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read())


def require_format(found: object, known: int, path: Path | str) -> None:
    if found not in range(1, known + 1):
        raise UsageError(f"{path}: format {found!r} is not known to this release. Upgrade budget-harness.")


def require_writable(path: Path) -> None:
    """Find a bad output path before the work is done, not after."""
    if re.search(r"(?i)\.(py|toml)(:\w+)?$|^(sqlite|postgresql|redis)$", str(path)):
        raise UsageError(f"{path}: that names a target or a scenario. Give the output a path of its own.")
    nearest = next(each for each in (path, *path.absolute().parents) if os.path.exists(each))
    if nearest.is_dir() == (nearest == path) or not os.access(nearest, os.W_OK):
        raise UsageError(f"{path}: cannot write there, because of {nearest}. Choose another path.")


def write_file(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise UsageError(f"{path}: cannot write it: {error.strerror}. Choose another path.") from None


def to_record(data: object, record: type[T], where: str) -> T:
    try:
        return msgspec.convert(_respell(data, record, where), record)
    except msgspec.ValidationError as error:
        raise UsageError(f"{where}: {error}. Correct that value.") from None


def fold(name: str) -> str:
    """Letter case and the choice of separator carry no meaning in a name."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def choose(word: str, choices: Collection[str], what: str, where: str) -> str:
    if fold(word) in choices:
        return fold(word)
    raise UsageError(f"{where}: unknown {what} {word!r}. {suggestion(fold(word), choices)}")


def suggestion(word: str, choices: Collection[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(word, choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(choices)}."


def _respell(data: object, expected: Any, where: str, key: str = "") -> object:
    """Bring keys and keywords to their one spelling, so that a misspelt one gets a suggestion."""
    options = (expected, *get_args(expected))
    if isinstance(data, str):
        words = [word for option in options if get_origin(option) is Literal for word in get_args(option)]
        return choose(data, words, key, where) if words else data
    if isinstance(data, list) and get_origin(expected) is list:
        return [_respell(item, options[1], f"{where}, {key} #{n}", key) for n, item in enumerate(data, 1)]
    records = [option for option in options if hasattr(option, "__struct_fields__")]
    if not isinstance(data, dict) or not records:
        return data
    types = _field_types(records[0])
    respelt: dict[str, object] = {}
    for given, value in data.items():
        name = choose(given, types, "key", where)
        if name in respelt:
            raise UsageError(f"{where}: {name!r} is given twice. Keep one.")
        respelt[name] = _respell(value, types[name], where, name)
    return respelt


@cache
def _field_types(record: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.encode_name: field.type for field in msgspec.structs.fields(record)}
