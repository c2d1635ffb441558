"""JSON that keeps every digit, and takes the values that pandas and numpy hand out."""

import contextlib
import dataclasses
import json
import math
import re
import secrets
import sys
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal, InvalidOperation
from enum import Enum
from typing import Any
from uuid import UUID

from ._errors import InvalidError

# The standard encoder is fast but cannot write a Decimal, so one passes through it as a marked string.
_MARK = secrets.token_hex(16)
_MARKED = re.compile(f'"{_MARK}([^"]*)"')
_DEEPEST = 512

_MEND_NAN = "use None; for a DataFrame, frame.astype(object).where(frame.notna(), None)"
_MEND_TYPE = "give a dict, list, str, number, bool or None; bytes can only be a whole payload"


def _simplify(value: Any) -> object:
    """Returns what stands for a value in JSON, or raises TypeError or ValueError."""
    # Neither is imported here: a value of theirs means that the program has done so.
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise ValueError(value)
        return f"{_MARK}{value}"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if numpy and isinstance(value, numpy.ndarray):
        return list(value) if value.ndim else value[()]
    if numpy and isinstance(value, numpy.generic):
        match value.dtype.kind:
            case "b" | "i" | "u":
                return value.item()
            case "f":
                return Decimal(str(value))  # item() would turn a float32's 0.1 into 0.10000000149011612
            case "M":
                return None if numpy.isnat(value) else str(value)
    raise TypeError(value)


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_simplify).encode


def dumps(value: object, place: str) -> bytes:
    """Returns compact JSON, or raises an InvalidError that names the part at fault."""
    try:
        text = _encode(value)
        return (_MARKED.sub(r"\1", text) if _MARK in text else text).encode()
    except (TypeError, ValueError, RecursionError) as error:
        path, cause, mend = _find_fault(value) or ("", str(error), _MEND_TYPE)
        cause = f"{path.removeprefix('.')}: {cause}" if path else cause
        raise InvalidError(cause, place=place, mend=mend, code="invalid-message") from None


def _find_fault(root: object) -> tuple[str, str, str] | None:
    """Returns the path to a part that has no JSON form, the cause and the mend."""
    stack = [("", root, 0)]
    while stack:
        path, value, depth = stack.pop()
        if depth > _DEEPEST:
            return "", f"the value holds itself, or nests over {_DEEPEST} deep", "flatten it"
        if isinstance(value, dict):
            for key in value:
                if not isinstance(key, str | int | float | None):
                    return path, f"a key is of type {type(key).__name__}", "make each key a str"
            stack += [(f"{path}.{key}", item, depth + 1) for key, item in reversed(value.items())]
        elif isinstance(value, list | tuple):
            stack += reversed([(f"{path}[{i}]", item, depth + 1) for i, item in enumerate(value)])
        elif isinstance(value, float) and not math.isfinite(value):
            return path, f"JSON has no {value}", _MEND_NAN
        elif isinstance(value, str) and re.search("[\ud800-\udfff]", value):
            return path, "the text has a lone surrogate, which UTF-8 cannot hold", "decode it properly, or send bytes"
        elif not isinstance(value, str | int | float | None):
            try:
                stack.append((path, _simplify(value), depth + 1))
            except ValueError:
                return path, f"JSON has no {value}", _MEND_NAN
            except TypeError:
                return path, f"the type {type(value).__name__} has no JSON form", _MEND_TYPE
    return None


def loads(text: bytes, *, decimals: bool) -> Any:
    """Parses JSON. With `decimals`, a number with a fraction or an exponent is a Decimal."""
    with contextlib.suppress(ValueError, InvalidOperation):
        return json.loads(text, parse_float=Decimal if decimals else None)
    # One outlandish number, which anybody can publish, must not stop every reader.
    return json.loads(text, parse_int=_any_integer, parse_float=_any_fraction if decimals else None)


def _any_integer(digits: str) -> int | Decimal:
    try:
        return int(digits)
    except ValueError:  # over sys.get_int_max_str_digits()
        return Decimal(digits)


def _any_fraction(digits: str) -> Decimal | float:
    try:
        return Decimal(digits)
    except InvalidOperation:  # an exponent of over 18 digits
        return float(digits)


def loads_verbatim(text: bytes) -> Any:
    """Parses JSON with each number left as marked text, so that `verbatim` can give any part back as it was."""
    return json.loads(text, parse_int=_MARK.__add__, parse_float=_MARK.__add__)


def verbatim(part: object) -> bytes:
    return _MARKED.sub(r"\1", _encode(part)).encode(errors="backslashreplace")
