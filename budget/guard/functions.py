"""What can be told about the caller's functions, and their results, without running them."""

import inspect
import io
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator, Sized
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from types import AsyncGeneratorType, GeneratorType

USE_GUARDED = "make the call inside `with guarded(...) as call:`, and give `call.bill` the final bill"


def is_async(function: object) -> bool:
    return _is(inspect.iscoroutinefunction, function)


def is_generator(function: object) -> bool:
    return _is(inspect.isgeneratorfunction, function) or _is(inspect.isasyncgenfunction, function)


def takes(function: object, argument_count: int) -> bool:
    if not callable(function):
        return False
    try:
        inspect.signature(function, follow_wrapped=False).bind(*[None] * argument_count)
    except TypeError:
        return False
    except ValueError:  # a built-in that does not say
        pass
    return True


def is_lazy(result: object) -> bool:
    """Whether the result, or a part of it, does its work only when it is iterated, entered or waited for."""
    # Of attributes only generators count: a response that was read whole still holds its stream.
    if any(map(_has_yet_to_end, _attributes(result))):
        return True
    items = (
        result.values() if isinstance(result, dict) else result if isinstance(result, tuple | list) else ()
    )
    return any(map(_is_lazy_kind, {type(result), *map(type, items)}))


def _attributes(result: object) -> list[object]:
    try:
        return list(object.__getattribute__(result, "__dict__").values())  # runs no `__getattr__` of its own
    except AttributeError:
        return []


def _has_yet_to_end(part: object) -> bool:
    if type(part) is GeneratorType:
        return part.gi_frame is not None
    return type(part) is AsyncGeneratorType and part.ag_frame is not None


def _is_lazy_kind(kind: type) -> bool:
    # A file is an HTTP response that `bill` can read, and a pydantic model iterates over its fields.
    if issubclass(kind, Sized | io.IOBase) or hasattr(kind, "__fields_set__"):
        return False
    if issubclass(kind, AbstractContextManager | AbstractAsyncContextManager) and not hasattr(kind, "close"):
        return True  # nothing is open yet
    yields = inspect.isgeneratorfunction(getattr(kind, "__iter__", None))
    return yields or issubclass(kind, Iterator | AsyncIterable | Awaitable | Future)


def _is(test: Callable[[object], bool], function: object) -> bool:
    return test(function) or test(type(function).__call__)
