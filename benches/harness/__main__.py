"""The command line."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from . import scaling
from .engines import ENGINES
from .model import Options, Query, Suite
from .peers import Peer, Worker
from .processes import Launcher, Zeolite
from .report import MEGABYTE, Report
from .runner import Runner
from .suites import SUITES

BENCHES = Path(__file__).resolve().parent.parent
GIGABYTE = 1 << 30


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "benches/run", description="Checks Zeolite's answers and times it beside its peers."
    )
    half_memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2 / GIGABYTE
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", default=["tpch"], help=f"{', '.join(SUITES)} or all (default: tpch)")
    add("--scale", type=float, help="the scale factor (default: 10 for the TPC suites, 1 for the others)")
    add("--queries", metavar="NAMES", help="comma-separated names or globs; 5 means q5")
    add("--peers", metavar="NAMES", help=f"comma-separated, of {', '.join(ENGINES)}; or none")
    add("--binary", type=Path, help="the zeolite to time (default: build the release binary)")
    add("--data", type=Path, default=BENCHES / ".work/data", metavar="DIR", help="holds a folder SUITE-SCALE for each")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for Zeolite; may be repeated")
    add("--threads", type=int, default=os.cpu_count(), help="for every engine (default: all cores)")
    add("--runs", type=int, default=3, help="the best of so many counts (default: 3)")
    add("--check", action="store_true", help="only check the answers: one run and no peers")
    add("--no-check", action="store_true", help="only time")
    add("--scaling", action="store_true", help="time Zeolite alone, also on one thread and on a tenth of the data")
    add("--print", action="store_true", help="only print the queries")
    add("--reuse", type=Path, metavar="DIR", help="save the peers' answers and times there, and reuse those it has")
    add("--timeout", type=float, default=120, metavar="SECONDS", help="for one run of a query (default: 120)")
    add("--peer-memory", type=float, default=half_memory, metavar="GB", help="for each peer (default: half of all)")
    add("--memory-limit", type=int, metavar="MB", help="make Zeolite and DuckDB, then the only peer, spill beyond this")
    arguments = parser.parse_args()
    if arguments.suites == ["all"]:
        arguments.suites = list(SUITES)
    if arguments.memory_limit:
        if arguments.peers not in (None, "duckdb", "none"):
            parser.error("only DuckDB can be given a memory limit")
        arguments.peers = arguments.peers or "duckdb"
    if arguments.check:
        arguments.runs, arguments.peers = 0, "none"
    if arguments.peers is not None:
        arguments.peers = [] if arguments.peers == "none" else arguments.peers.split(",")
    if unknown := (set(arguments.suites) - set(SUITES)) | (set(arguments.peers or []) - set(ENGINES)):
        parser.error(f"unknown suite or peer: {', '.join(sorted(unknown))}")
    if (
        arguments.binary
        and not arguments.print
        and not (arguments.binary.is_file() and os.access(arguments.binary, os.X_OK))
    ):
        parser.error(f"{arguments.binary} is not a program")
    return arguments


def build() -> Path:
    root = BENCHES.parent
    subprocess.run(["cargo", "build", "--release", "--locked", "--target-dir", "target"], cwd=root, check=True)
    return root / "target/release/zeolite"


def generated(suite: Suite, scale: float, root: Path) -> Path:
    folder = root.resolve() / f"{suite.name}-{scale:g}"
    if not folder.exists():
        print(f"generating {folder}", file=sys.stderr)
        partial = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        suite.generate(partial, scale)
        partial.rename(folder)
    return folder


def chosen(queries: list[Query], patterns: str | None) -> list[Query]:
    def matches(query: Query, pattern: str) -> bool:
        return fnmatch(query.name, pattern) or query.name.rstrip("ab") == f"q{pattern}"

    wanted = (patterns or "*").split(",")
    if unknown := [pattern for pattern in wanted if not any(matches(query, pattern) for query in queries)]:
        sys.exit(f"no query matches {', '.join(unknown)}; there are: {' '.join(query.name for query in queries)}")
    return [query for query in queries if any(matches(query, pattern) for pattern in wanted)]


def run_scaling(suite: Suite, scale: float, binary: Path, options: Options, arguments: argparse.Namespace) -> None:
    tenth = replace(options, data=generated(suite, scale / 10, arguments.data))
    print(f"\n{suite.name} at scale {scale:g}, best of {options.runs}, in seconds")
    with tempfile.TemporaryDirectory() as scratch, Launcher(Path(scratch), options.timeout) as launcher:
        runs = [
            (Zeolite(binary, arguments.set, variant, launcher), chosen(suite.queries(size), arguments.queries))
            for variant, size in [(replace(options, threads=1), scale), (options, scale), (tenth, scale / 10)]
        ]
        scaling.measure(runs, options.threads)


def run_suite(suite: Suite, binary: Path, arguments: argparse.Namespace) -> bool:
    """Says whether every query passed."""
    scale = arguments.scale or suite.scale
    queries = chosen(suite.queries(scale), arguments.queries)
    data, memory_limit = generated(suite, scale, arguments.data), int(arguments.peer_memory * GIGABYTE)
    budget = arguments.memory_limit and arguments.memory_limit * MEGABYTE
    options = Options(data, arguments.threads, arguments.runs, arguments.timeout, memory_limit, budget)
    if arguments.scaling:
        run_scaling(suite, scale, binary, options, arguments)
        return True
    names = suite.peers if arguments.peers is None else arguments.peers
    print(f"\n{suite.name} at scale {scale:g}, {options.threads} threads, best of {options.runs}, in seconds")
    print("(answers are not checked)" if arguments.no_check else "(answers are checked against DuckDB's)")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        launcher = stack.enter_context(Launcher(scratch, options.timeout))
        peers = [stack.enter_context(closing(Peer(name, options, launcher))) for name in names]
        oracle = None if arguments.no_check else stack.enter_context(closing(Worker(options)))
        saved = arguments.reuse or scratch
        saved.mkdir(parents=True, exist_ok=True)
        runner = Runner(options, Zeolite(binary, arguments.set, options, launcher), oracle, peers, saved)
        report = Report(suite, scale, names, [query.name for query in queries])
        for query in queries:
            report.add(runner.run(query))
    report.summarize()
    return not report.failures()


def main() -> int:
    arguments = parse_arguments()
    if arguments.print:
        for suite in (SUITES[name] for name in arguments.suites):
            for query in chosen(suite.queries(arguments.scale or suite.scale), arguments.queries):
                print(f"-- {query.name}\n{query.sql};")
        return 0
    binary = arguments.binary.resolve() if arguments.binary else build()
    passed = [run_suite(SUITES[name], binary, arguments) for name in arguments.suites]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
