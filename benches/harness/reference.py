"""DuckDB's answer to a query, with every order and every choice of rows that the query leaves open.

The query runs twice, with its ties broken by all columns ascending and then descending. That reverses each run of rows
that tie, so a run ends exactly where both results have held the same rows so far. No sort key need be in the output.
"""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import numpy.typing as npt
import pyarrow as pa

from . import engines
from .answers import Reference
from .model import Options

Run = Callable[[str], pa.Table]


def outline(sql: str) -> str:
    """The text with its strings, quoted names and everything in parentheses blanked out."""
    blanked, count = re.sub(r"""'[^']*'|"[^"]*\"""", lambda found: " " * len(found[0]), sql), 1
    while count:
        blanked, count = re.subn(r"\([^()]*\)", lambda found: " " * len(found[0]), blanked)
    return blanked.lower()


def prefix_hashes(table: pa.Table) -> npt.NDArray[np.uint64]:
    """For each row, a hash of the rows up to it that does not depend on their order."""
    # Sums of DOUBLEs differ in their last digits from run to run.
    casts = ["::FLOAT" if pa.types.is_floating(column.type) else "" for column in table.columns]
    columns = ", ".join(f"#{number}{cast}" for number, cast in enumerate(casts, 1))
    with duckdb.connect() as connection:
        hashes = connection.from_arrow(table).select(f"hash(hash({columns}))").to_arrow_table()
    return np.cumsum(hashes[0].to_numpy(), dtype=np.uint64)


def reference(run: Run, sql: str) -> Reference:
    def rows(text: str) -> pa.Table:
        table = run(text)
        return table.rename_columns([f"c{index}" for index in range(table.num_columns)])

    clause = re.search(r"\blimit\s+(\d+)\s*$", outline(sql))
    body, limit = (sql[: clause.start()], int(clause[1])) if clause else (sql, None)
    if not re.search(r"\border\s+by\b", outline(body)):
        table = rows(body)
        return Reference(table, np.zeros(len(table), np.int64), len(table) if limit is None else min(limit, len(table)))

    positions = range(1, run(f"DESCRIBE {body}").num_rows + 1)
    fetched = None if limit is None else 4 * limit + 100
    while True:
        ascending, descending = (
            rows(body + "".join(f", {at} {order}" for at in positions) + (f" LIMIT {fetched}" if fetched else ""))
            for order in ("ASC NULLS FIRST", "DESC NULLS LAST")
        )
        ends_run = prefix_hashes(ascending) == prefix_hashes(descending)
        count = len(ascending) if limit is None else min(limit, len(ascending))
        if fetched is None or len(ascending) < fetched or ends_run[count - 1 :].any():
            ties = np.cumsum(ends_run, dtype=np.int64) - ends_run
            kept = int(np.searchsorted(ties, ties[count - 1], "right")) if count else 0
            return Reference(ascending.slice(0, kept), ties[:kept], count)
        fetched *= 100


@cache
def warm_connection(options: Options, scratch: Path) -> duckdb.DuckDBPyConnection:
    return engines.connect_duckdb(engines.find_tables(options.data), options.threads, scratch)


def save_reference(options: Options, scratch: Path, sql: str, path: Path) -> None:
    connection = warm_connection(options, scratch)
    reference(lambda text: connection.sql(text).to_arrow_table(), sql).save(path)
