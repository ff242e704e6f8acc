"""Comparing an answer with the reference."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from .model import Failure

Flags = npt.NDArray[np.bool_]
RELATIVE_ERROR = 1e-9
ABSOLUTE_ERROR = 1e-12
MOST_ROWS_MATCHED_SINGLY = 1000


@dataclass(frozen=True)
class Reference:
    rows: pa.Table
    """They include all the rows that tie with the last one that a LIMIT lets through."""
    ties: npt.NDArray[np.int64]
    """An ascending number for each row. Rows with the same number may come in any order."""
    count: int
    """How many rows an answer has."""

    def save(self, path: Path) -> None:
        table = self.rows.append_column("ties", pa.array(self.ties)).replace_schema_metadata({"count": str(self.count)})
        partial = path.with_suffix(f".{os.getpid()}")
        with pa.ipc.new_file(partial, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
            writer.write_table(table)
        partial.replace(path)

    @staticmethod
    def load(path: Path) -> "Reference":
        table = pa.ipc.open_file(path).read_all()
        return Reference(table.drop_columns("ties"), table["ties"].to_numpy(), int(table.schema.metadata[b"count"]))


def check(answer: pa.Table, reference: Reference) -> None:
    """Raises a Failure unless `answer` is one that the query allows. Names and the widths of types do not count."""
    shape, expected_shape = (len(answer), answer.num_columns), (reference.count, reference.rows.num_columns)
    if shape != expected_shape:
        raise Failure("wrong answer: {} rows of {} columns, not {} of {}".format(*shape, *expected_shape))
    pairs = [comparable(*columns) for columns in zip(answer.columns, reference.rows.columns, strict=True)]
    tolerances = {"ties": None} | {str(index): tolerance for index, (_, _, tolerance) in enumerate(pairs)}
    found = pa.table([reference.ties[: len(answer)], *(pair[0] for pair in pairs)], names=list(tolerances))
    expected = pa.table([reference.ties, *(pair[1] for pair in pairs)], names=list(tolerances))

    # Sorting lines up all rows but those that a LIMIT chose among, and those that differ only within the tolerance.
    keys = [(name, "ascending") for name in sorted(tolerances, key=lambda name: tolerances[name] is not None)]
    found, expected = found.sort_by(keys), expected.sort_by(keys)
    unmatched = np.flatnonzero(~equal_rows(found, expected.slice(0, len(found)), tolerances))
    spare = expected.take(np.concatenate([unmatched, np.arange(len(found), len(expected))]))
    unused = np.ones(len(spare), bool)
    for attempt, row in enumerate(unmatched):
        matches = np.flatnonzero(unused & equal_rows(found.take(np.full(len(spare), row)), spare, tolerances))
        if len(matches) == 0 or attempt == MOST_ROWS_MATCHED_SINGLY:
            got, wanted = ([column[row].as_py() for column in table.columns[1:]] for table in (found, expected))
            raise Failure(f"wrong answer: has {got} where DuckDB has {wanted}")
        unused[matches[0]] = False


def comparable(
    found: pa.ChunkedArray, expected: pa.ChunkedArray
) -> tuple[pa.ChunkedArray, pa.ChunkedArray, float | None]:
    """Both columns in one type, and the absolute error that is allowed if they are inexact."""
    is_decimal = pa.types.is_decimal(found.type)
    is_rounded = is_decimal and getattr(expected.type, "scale", 0) > found.type.scale
    try:
        if is_rounded or pa.types.is_floating(found.type) or pa.types.is_floating(expected.type):
            tolerance = 0.5 * 10.0**-found.type.scale if is_decimal else 0
            return found.cast(pa.float64(), safe=False), expected.cast(pa.float64(), safe=False), tolerance
        if is_decimal:
            common = pa.decimal128(38, found.type.scale)
        else:
            common = pa.large_string() if found.type == pa.string_view() else found.type
        return found.cast(common), expected.cast(common), None
    except pa.ArrowException as error:
        raise Failure(f"wrong answer: has {found.type} where DuckDB has {expected.type}") from error


def equal_rows(left: pa.Table, right: pa.Table, tolerances: dict[str, float | None]) -> Flags:
    equal = np.ones(len(left), bool)
    for name, tolerance in tolerances.items():
        a, b = left[name], right[name]
        if tolerance is None:
            same = pc.equal(a, b).fill_null(True).to_numpy()
        else:
            same = np.isclose(a.to_numpy(), b.to_numpy(), RELATIVE_ERROR, tolerance + ABSOLUTE_ERROR, equal_nan=True)
        equal &= same & pc.equal(a.is_null(), b.is_null()).to_numpy()
    return equal
