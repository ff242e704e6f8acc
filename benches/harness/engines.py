"""The peers, each as a function from SQL to a finished result. Only the one that is used is imported."""

import os
import sys
from collections.abc import Callable, Sized
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import datafusion
    import duckdb
    import polars

Engine = Callable[[str], Sized]
Tables = dict[str, tuple[str, str]]
"""The format and the path of each table."""


def find_tables(folder: Path, sql: str | None = None) -> Tables:
    """With `sql`, only the tables whose names occur in it."""
    formats = {".csv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json"}
    paths = (path for path in sorted(folder.iterdir()) if sql is None or path.stem in sql)
    return {
        path.stem: (formats.get(path.suffix, "parquet"), f"{path}/" if path.is_dir() else str(path)) for path in paths
    }


def connect_duckdb(tables: Tables, threads: int, scratch: Path) -> "duckdb.DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "default_null_order": "nulls_first_on_asc_last_on_desc",
            "temp_directory": str(scratch / f"duckdb-{os.getpid()}"),
            "threads": threads,
        }
    )
    connection.execute("SET enable_progress_bar = false")
    for name, (kind, path) in tables.items():
        pattern = (path + "*" if path.endswith("/") else path).replace("'", "''")
        connection.execute(f"CREATE VIEW \"{name}\" AS FROM read_{kind}('{pattern}')")
    return connection


def open_duckdb(tables: Tables, threads: int, scratch: Path) -> Engine:
    connection = connect_duckdb(tables, threads, scratch)
    return lambda sql: connection.sql(sql).to_arrow_table()


def polars_context(tables: Tables, threads: int) -> "polars.SQLContext[polars.LazyFrame]":
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    import polars as pl

    scans: dict[str, Callable[[str], pl.LazyFrame]] = {
        "parquet": pl.scan_parquet,
        "csv": lambda path: pl.scan_csv(path, try_parse_dates=True),
        "json": pl.scan_ndjson,
    }
    return pl.SQLContext({name: scans[kind](path) for name, (kind, path) in tables.items()})


def open_polars(tables: Tables, threads: int, _scratch: Path) -> Engine:
    context = polars_context(tables, threads)
    return lambda sql: context.execute(sql, eager=False).collect(engine="streaming")


def datafusion_context(tables: Tables, threads: int) -> "datafusion.SessionContext":
    os.environ["TOKIO_WORKER_THREADS"] = str(threads)
    from datafusion import SessionConfig, SessionContext

    config = SessionConfig().with_target_partitions(threads)
    context = SessionContext(config.set("datafusion.sql_parser.default_null_ordering", "nulls_min"))
    for name, (kind, path) in tables.items():
        getattr(context, f"register_{kind}")(name, path, file_extension=Path(path).suffix or ".parquet")
    return context


def open_datafusion(tables: Tables, threads: int, _scratch: Path) -> Engine:
    context = datafusion_context(tables, threads)
    return lambda sql: context.sql(sql).to_arrow_table()


def open_spark(tables: Tables, threads: int, scratch: Path) -> Engine:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.memory": "8g",
        "spark.local.dir": str(scratch),
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.sql.shuffle.partitions": str(4 * threads),
        "spark.sql.ansi.doubleQuotedIdentifiers": "true",
        "spark.log.level": "ERROR",
    }
    spark = SparkSession.builder.master(f"local[{threads}]").config(map=settings).getOrCreate()
    for name, (kind, path) in tables.items():
        spark.read.load(path, kind, header=True, inferSchema=True).createTempView(name)
    return lambda sql: spark.sql(sql).collect()


ENGINES: dict[str, Callable[[Tables, int, Path], Engine]] = {
    "duckdb": open_duckdb,
    "polars": open_polars,
    "datafusion": open_datafusion,
    "spark": open_spark,
}

if __name__ == "__main__":
    # A peer as a whole process.
    peer, data, threads, scratch, *statements = sys.argv[1:]
    engine = ENGINES[peer](find_tables(Path(data), " ".join(statements)), int(threads), Path(scratch))
    for statement in statements:
        engine(statement)
