"""How a feature is timed, and how answers are compared."""

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from ..model import Query

ENOUGH_SECONDS = 0.6
# The first run is cold, however long it takes.
LEAST_RUNS, MOST_RUNS = 3, 15
Digest = tuple[int, int]


@dataclass(frozen=True)
class Result:
    seconds: float
    digest: Digest


def best_of(run: Callable[[], float], output: Path) -> float:
    """Repeats a run, which gives its seconds, until it has had enough time. What the last one wrote stays."""
    times: list[float] = []
    while len(times) < (MOST_RUNS if sum(times) < ENOUGH_SECONDS else LEAST_RUNS):
        shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
        times.append(run())
    return min(times)


def in_session(work: Callable[[], object], feature: Query, output: Path) -> Result:
    """Times work in this process, which gives a table or writes `output`."""
    answer: list[object] = []

    def run() -> float:
        answer.clear()
        start = time.perf_counter()
        answer.append(work())
        return time.perf_counter() - start

    seconds = best_of(run, output)
    return Result(seconds, digest(feature, pq.read_table(output) if feature.output else pa.table(answer[0])))


def digest(feature: Query, rows: pa.Table) -> Digest:
    """The count and a hash of the rows, with their order if the query has one. Widths of types do not count."""
    is_text = [str(column.type).endswith(("string", "string_view")) for column in rows.columns]
    values = [f"#{at}" if text else f"#{at}::BIGINT" for at, text in enumerate(is_text, 1)]
    values += ["row_number() OVER ()"] if feature.name == "sort" else []
    with duckdb.connect() as connection:
        hashes = connection.from_arrow(rows).select(f"hash({', '.join(values)}) AS h")
        [(count, total)] = hashes.aggregate("count(*), sum(h)").fetchall()
    return count, total
