"""Queries whose rows go to a file: how each engine writes one, and whether Zeolite's reads back."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Literal, cast

from . import engines
from .model import Failure, Options, Output

Writer = Callable[[str, Output, Path], object]


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def copy_statement(sql: str, output: Output, path: Path) -> str:
    """Zeolite and DuckDB spell it alike."""
    compression = f", COMPRESSION {quoted(output.compression)}" if output.compression else ""
    return f"COPY ({sql}) TO {quoted(path)} (FORMAT {output.format}{compression})"


def duckdb_writer(tables: engines.Tables, threads: int, scratch: Path) -> Writer:
    connection = engines.connect_duckdb(tables, threads, scratch)
    return lambda sql, output, path: connection.execute(copy_statement(sql, output, path))


def polars_writer(tables: engines.Tables, threads: int, _scratch: Path) -> Writer:
    context = engines.polars_context(tables, threads)

    def write(sql: str, output: Output, path: Path) -> None:
        frame = context.execute(sql, eager=False)
        if output.format == "parquet":
            frame.sink_parquet(path, compression=cast(Literal["snappy", "zstd"], output.compression))
        else:
            (frame.sink_csv if output.format == "csv" else frame.sink_ndjson)(path)

    return write


def datafusion_writer(tables: engines.Tables, threads: int, _scratch: Path) -> Writer:
    context = engines.datafusion_context(tables, threads)

    def write(sql: str, output: Output, path: Path) -> None:
        frame = context.sql(sql)
        if output.format == "parquet":
            frame.write_parquet(path, compression=output.compression)
        elif output.format == "csv":
            frame.write_csv(path, with_header=True)
        else:
            frame.write_json(path)

    return write


@cache
def warm_writer(peer: str, options: Options, scratch: Path) -> Writer:
    writers = {"duckdb": duckdb_writer, "polars": polars_writer, "datafusion": datafusion_writer}
    return writers[peer](engines.find_tables(options.data), options.threads, scratch)


def check_file(options: Options, scratch: Path, sql: str, output: Output, path: Path) -> None:
    """Raises a Failure unless DuckDB finds in the file the names, values and order that it gets from `sql`."""
    with engines.connect_duckdb(engines.find_tables(options.data), options.threads, scratch) as connection:
        expected = connection.sql(sql)
        types = dict(zip(expected.columns, map(str, expected.types), strict=True))
        reader = {
            "parquet": f"read_parquet({quoted(path)})",
            "csv": f"read_csv({quoted(path)}, header = true, types = {types}, allow_quoted_nulls = false)",
            "json": f"read_json({quoted(path)}, format = 'newline_delimited', columns = {types})",
        }[output.format]
        found = connection.sql(f"FROM {reader}")
        if found.columns != expected.columns:
            raise Failure(f"wrong file: has the columns {found.columns}")
        values = ", ".join(f'"{name}"::{kind}' for name, kind in types.items())
        ours, theirs = (
            rows.select(f"hash(row_number() OVER (), {values}) AS h").aggregate("count(*), sum(h)").fetchall()[0]
            for rows in (found, expected)
        )
    if ours != theirs:
        raise Failure(f"wrong file: {ours[0]} rows that differ from DuckDB's {theirs[0]}")
