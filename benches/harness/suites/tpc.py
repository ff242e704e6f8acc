"""Workloads derived from TPC-H and TPC-DS. The results are not comparable with published TPC results."""

import re
import subprocess
import sys
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..model import Query, Suite
from .generation import ROW_GROUP_ROWS, write_parquet


def generate(benchmark: str, folder: Path, scale: float) -> None:
    program = Path(sys.executable).with_name("tpcgen-cli")
    subprocess.run([program, benchmark, "parquet", "-s", f"{scale:g}", "-o", folder, "-q"], check=True)


def generate_zstd(folder: Path, scale: float) -> None:
    """The same rows as a typical Python job leaves them: written by pyarrow with zstd, every column nullable."""
    generate("tpch", folder, scale)
    for path in sorted(folder.iterdir()):
        original = pq.ParquetFile(path.rename(path.with_suffix(".original")))
        plain = {pa.string_view(): pa.string()}
        schema = pa.schema((field.name, plain.get(field.type, field.type)) for field in original.schema_arrow)
        batches = original.iter_batches(ROW_GROUP_ROWS)
        write_parquet(path, (pa.table(batch).cast(schema) for batch in batches), compression="zstd")
        path.with_suffix(".original").unlink()


def statements(benchmark: str, number: int) -> list[str]:
    path = distribution("pysail").locate_file(f"pysail/data/{benchmark}/queries/q{number}.sql")
    text = re.sub(r"(?m)^\s*--.*\n", "", path.read_text())
    return [statement.strip() for statement in text.split(";") if statement.strip()]


def tpch_queries(scale: float) -> list[Query]:
    def text(number: int) -> str:
        sql, *rest = statements("tpch", number)
        if number == 11:  # The specification divides this fraction by the scale factor.
            return sql.replace("0.0001000000", f"{0.0001 / scale:.10f}")
        if number == 15:  # Its approved variant, with the view as a common table expression.
            return re.sub(r"(?s)create view (.*?) as\n(.*)", r"with \1 as (\2)\n", sql) + rest[0]
        return sql

    return [Query(f"q{number}", text(number)) for number in range(1, 23)]


def tpcds_queries(_scale: float) -> list[Query]:
    queries = []
    for number in range(1, 100):
        # Query 90 names a subquery with a word that DuckDB reserves.
        parts = [re.sub(r"\) at,", ") `at`,", sql) for sql in statements("tpcds", number)]
        for suffix, sql in zip("ab" if len(parts) == 2 else [""], parts, strict=True):
            queries.append(Query(f"q{number}{suffix}", sql))
    return queries


def speedup(scale: float) -> float:
    return 2.0 if scale >= 10 else 1.5


TPCH = Suite("tpch", partial(generate, "tpch"), tpch_queries, scale=10, speedup=speedup)
TPCH_ZSTD = Suite("tpch-zstd", generate_zstd, tpch_queries, scale=10)
TPCDS = Suite("tpcds", partial(generate, "tpcds"), tpcds_queries, scale=10, speedup=speedup)
