"""The same work through different interfaces, beside each other and beside the peers."""

import argparse
import importlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import distribution
from pathlib import Path
from statistics import geometric_mean

from .__main__ import BENCHES, GIGABYTE, build, chosen, generated
from .features.run import INTERFACES, Programs, compare
from .features.workload import FEATURES, TRIPS
from .model import Options
from .report import verdict
from .suites.tpc import TPCH

PRINTED_ROWS = 1_000_000


def best_times(runs: int, *jobs: Callable[[], object]) -> list[float]:
    """The jobs take turns, so that a change in the machine's speed falls on all alike."""

    def seconds(job: Callable[[], object]) -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    rounds = [[seconds(job) for job in jobs] for _ in range(runs)]
    return [min(times) for times in zip(*rounds, strict=True)]


def python(binary: Path, data: Path, scale: float, runs: int) -> None:
    package = importlib.import_module("zeolite_sql")

    def in_python(sql: str) -> object:
        return package.Session(data=data).sql(sql).to_arrow()

    print(f"{'query':8}{'command':>10}{'python':>10}")
    ratios = []
    for query in TPCH.queries(scale):
        command = [str(binary), "--data", str(data), "--format", "arrow", "-c", query.sql]
        by_command = partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)
        theirs, ours = best_times(runs, by_command, partial(in_python, query.sql))
        ratios.append(ours / theirs)
        print(f"{query.name:8}{theirs:10.3f}{ours:10.3f}", flush=True)
    ratio = geometric_mean(ratios)
    print(f"Python takes {ratio:.3f} times as long{verdict('1.05', ratio <= 1.05)}")


def duckdb_shell() -> Path:
    """The program itself, without the time of the Python script that starts it."""
    return Path(str(distribution("duckdb-cli").locate_file("duckdb_cli/duckdb")))


def printing(binary: Path, data: Path, runs: int) -> None:
    duckdb = duckdb_shell()
    path = str(data / "lineitem.parquet").replace("'", "''")
    sql = f"SELECT * FROM '{path}' LIMIT {PRINTED_ROWS}"
    print(f"{'format':8}{'zeolite':>10}{'duckdb':>10}")
    for name, mode, lines in ("csv", "-csv", PRINTED_ROWS + 1), ("json", "-jsonlines", PRINTED_ROWS):
        commands: list[list[object]] = [[binary, "--format", name, "-c", sql], [duckdb, mode, "-c", sql]]
        ours, theirs = best_times(runs, *(partial(expect_lines, command, lines) for command in commands))
        print(f"{name:8}{ours:10.3f}{theirs:10.3f}{verdict('as fast', ours <= theirs)}")


def expect_lines(command: Sequence[object], lines: int) -> None:
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        counted = int(subprocess.check_output(["wc", "-l"], stdin=process.stdout))
    if process.returncode != 0 or counted != lines:
        sys.exit(f"{command[0]} printed {counted} lines of {lines}, and ended with status {process.returncode}")


def build_driver() -> Path:
    command = ["cargo", "build", "--release", "--locked", "--bench", "features", "--message-format", "json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=BENCHES.parent).splitlines())
    return next(Path(it["executable"]) for it in messages if it.get("target", {}).get("name") == "features")


def features(binary: Path, arguments: argparse.Namespace) -> bool:
    def options(rows: int) -> Options:
        data = generated(TRIPS, rows / 1e6, arguments.data)
        return Options(data, threads=os.cpu_count() or 1, runs=1, timeout=120, memory_limit=12 * GIGABYTE)

    programs = Programs(binary.resolve(), arguments.driver or build_driver(), duckdb_shell())
    sizes = {rows: options(rows) for rows in arguments.rows}
    return compare(programs, sizes, chosen(FEATURES, arguments.features), arguments.interfaces)


def main() -> None:
    parser = argparse.ArgumentParser("benches/run interfaces", description=__doc__)
    add = parser.add_argument
    add("comparison", choices=["features", "python", "printing"])
    add("--binary", type=Path, help="time this zeolite and the package that Python finds (default: build both)")
    add("--data", type=Path, default=BENCHES / ".work/data", metavar="DIR", help="holds the generated folders")
    add = parser.add_argument_group("features").add_argument
    add("--rows", type=int, nargs="+", default=[1000, 20_000_000], help="(default: 1000 20000000)")
    add("--features", metavar="NAMES", help=f"comma-separated, of {', '.join(it.name for it in FEATURES)}")
    add("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES, help="(default: all)")
    add("--driver", type=Path, help="the program of benches/features.rs (default: build it)")
    add = parser.add_argument_group("python and printing").add_argument
    add("--scale", type=float, default=TPCH.scale, help="of TPC-H (default: 10)")
    add("--runs", type=int, default=3, help="the best of so many counts (default: 3)")
    arguments = parser.parse_args()
    binary = arguments.binary or build()
    if arguments.comparison != "printing" and not arguments.binary:
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", f"{BENCHES.parent}[ray]"], check=True)
        importlib.invalidate_caches()
    if arguments.comparison == "features":
        sys.exit(0 if features(binary, arguments) else 1)
    data = generated(TPCH, arguments.scale, arguments.data)
    if arguments.comparison == "printing":
        return printing(binary, data, arguments.runs)
    python(binary, data, arguments.scale, arguments.runs)


if __name__ == "__main__":
    main()
