"""Checks and times TPC-H or TPC-DS on a Ray cluster of one-core nodes on this machine, beside one process.

Run it under `.ci/loopback`, with the wheel and its `ray` extra installed beside `requirements.txt`.
"""

import argparse
import resource
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import local_cluster
import numpy as np
import pyarrow as pa
import pyarrow.fs
from zeolite_sql import Session

from harness.answers import Reference, check
from harness.model import Failure
from harness.suites.tpc import TPCDS, TPCH

GB = 1 << 30


def timed(session: Session, sql: str, runs: int) -> tuple[float, pa.Table]:
    """The least time of so many runs, and the answer."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        answer = session.sql(sql).to_arrow()
        times.append(time.perf_counter() - start)
    return min(times), answer


def verdict(answer: pa.Table, expected: pa.Table) -> str:
    """Rows that tie in an ORDER BY may come in any order, so the rows are compared as sets."""
    try:
        check(answer, Reference(expected, np.zeros(len(expected), np.int64), len(expected)))
    except Failure as failure:
        return str(failure).replace("DuckDB", "one process")
    return "same"


def from_minio(data: Path, stack: ExitStack) -> Session:
    """A session on the cluster whose tables are copies of `data` in a bucket."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    (folder / "tables").mkdir()
    session = Session(master="ray", settings=stack.enter_context(local_cluster.minio(folder)))
    store = pyarrow.fs.S3FileSystem(
        access_key=local_cluster.S3_KEY,
        secret_key=local_cluster.S3_SECRET,
        endpoint_override=f"http://127.0.0.1:{local_cluster.S3_PORT}",
        region="us-east-1",
    )
    for file in data.glob("*.parquet"):
        pyarrow.fs.copy_files(str(file), f"tables/{file.name}", destination_filesystem=store)
        session.sql(f"CREATE TEMP VIEW {file.stem} USING parquet OPTIONS (path 's3://tables/{file.name}')")
    return session


def print_costs(session: Session, runs: int) -> None:
    """What a stage costs with next to no rows, and what a byte costs to shuffle."""
    stages, _ = timed(session, "SELECT sum(id) FROM range(300000)", runs * 10)
    print(f"a stage: {stages / 2 * 1e3:.1f} ms")
    branches = " UNION ALL ".join(f"SELECT id FROM range({n}, 100000) WHERE id = {n}" for n in range(200))
    print(f"a task of many, on each node: {timed(session, branches, runs)[0] / 100 * 1e3:.1f} ms")
    rows = "(SELECT id, id + 1 AS a, id + 2 AS b, id + 3 AS c FROM range(20000000))"
    join = f"SELECT sum(hash(a, b, c, r.id)) FROM {rows} l JOIN range(1000) r ON l.id % 1000 = r.id"
    broadcast, _ = timed(session, join, runs)
    session.sql("SET spark.sql.autoBroadcastJoinThreshold = -1")
    print(f"a join: {broadcast:.2f} s with a broadcast, {timed(session, join, runs)[0]:.2f} s with a shuffle")
    print(session.sql(join).explain("analyze"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["tpch", "tpcds", "costs"])
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / ".work/data", help="as for benches/run")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--minio", action="store_true", help="have the cluster read the tables from MinIO")
    options = parser.parse_args()
    with ExitStack() as stack:
        stack.enter_context(local_cluster.nodes(memory=6 * GB, store=2 * GB))
        # Each node starts its worker process.
        Session(master="ray").sql("SELECT sum(hash(id)) FROM range(1000000000)").to_arrow()
        if options.suite == "costs":
            print_costs(Session(master="ray"), options.runs)
            return 0
        data = options.data / f"{options.suite}-{options.scale:g}"
        cluster = from_minio(data, stack) if options.minio else Session(master="ray", data=data)
        queries = {"tpch": TPCH, "tpcds": TPCDS}[options.suite].queries(options.scale)
        there = [timed(cluster, query.sql, options.runs) for query in queries]
        driver_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    here = [timed(Session(master="local[2]", data=data), query.sql, options.runs) for query in queries]

    verdicts = [verdict(answer, expected) for (_, answer), (_, expected) in zip(there, here, strict=True)]
    print("query\tcluster\tlocal[2]\tanswer")
    for query, (far, _), (near, _), outcome in zip(queries, there, here, verdicts, strict=True):
        print(f"{query.name}\t{far:.3f}\t{near:.3f}\t{outcome}")
    far, near = (sum(seconds for seconds, _ in side) for side in (there, here))
    print(f"total\t{far:.3f}\t{near:.3f}\t{far / near:.2f}x, with {driver_mb} MB in the driver")
    return int(set(verdicts) != {"same"})


if __name__ == "__main__":
    sys.exit(main())
