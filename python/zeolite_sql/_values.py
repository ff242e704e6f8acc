"""Python's values as the engine takes them."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._native import _Stream, _Value


def setting(value: object) -> str:
    """The text of a setting or an option."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def table(rows: _Stream) -> _Stream:
    """The same rows, in a form whose stream is what its user expects."""
    frame: Any = rows
    if _is_frame_of("pandas", frame):
        import pyarrow

        # Its own stream would make a column of the row numbers that a filter has left, and would share memory that
        # pandas changes in place.
        has_names = any(name is not None for name in frame.index.names)
        rows = pyarrow.Table.from_pandas(frame.copy(), preserve_index=has_names)
    elif _is_frame_of("polars", frame) and "Null" in str(frame.dtypes):
        # Its own stream gives that type a buffer, which the format forbids.
        rows = frame.to_arrow()
    if not hasattr(rows, "__arrow_c_stream__"):
        raise TypeError(f"a {type(rows).__name__} is not a table: it lacks the Arrow C stream protocol")
    return rows


def _is_frame_of(library: str, rows: object) -> bool:
    return library in sys.modules and isinstance(rows, sys.modules[library].DataFrame)


def parameter(value: object) -> _Value:
    """A plain value as it is, and any other as fixed SQL that makes it from plain ones."""
    match value:
        case None:
            return "NULL", []
        case bool() | str() | bytes():
            return value
        case bytearray() | memoryview():
            return bytes(value)
        case Integral():
            return int(value) if -(2**63) <= int(value) < 2**63 else parameter(Decimal(int(value)))
        case Real():
            return float(value)
        case Decimal() if value.is_finite():
            whole, _, fraction = f"{value.copy_abs():f}".lstrip("0").partition(".")
            return f"CAST(? AS DECIMAL({max(1, len(whole) + len(fraction))}, {len(fraction)}))", [f"{value:f}"]
        case datetime() if value.utcoffset() is None:
            return "CAST(? AS TIMESTAMP_NTZ)", [value.isoformat()]
        case datetime():
            return "CAST(? AS TIMESTAMP)", [value.astimezone(UTC).isoformat()]
        case date():
            return "CAST(? AS DATE)", [value.isoformat()]
        case time() if value.tzinfo is None:
            return "CAST(? AS TIME)", [value.isoformat()]
        case timedelta():
            seconds = Decimal(value.seconds * 10**6 + value.microseconds).scaleb(-6)
            return "make_dt_interval(?, 0, 0, ?)", [value.days, parameter(seconds)]
        case list() | tuple() | set() | frozenset():
            return _call("array", [parameter(element) for element in value])
        case Mapping():
            return _call("map", [parameter(part) for entry in value.items() for part in entry])
    # Not NumPy's times, which `tolist` may turn into plain numbers.
    if hasattr(value, "tolist") and getattr(getattr(value, "dtype", None), "kind", None) in set("biufUO"):
        return parameter(value.tolist())
    raise TypeError(f"SQL has no value for {value!r}, of type {type(value).__name__}")


def _call(function: str, arguments: list[_Value]) -> _Value:
    return f"{function}({', '.join('?' * len(arguments))})", arguments
