"""Runs the features through the interfaces and the peers, and prints the ratios."""

import json
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from ..model import PEERS, Failure, Options, Query
from ..peers import Worker
from ..processes import Launcher, last_table
from ..writing import copy_statement, quoted
from . import peer, python
from .timing import Result, best_of, digest, in_session

IN_RUST = ("sql", "dataframe", "dataset", "stream")
INTERFACES = ("shell", *IN_RUST, "python", "ray")
LACKING = {("dataset", "window"), ("stream", "window"), ("stream", "sort")}
WORST_RATIO = 1.25
LOOPBACK = Path(__file__).resolve().parents[3] / ".ci/loopback"


@dataclass(frozen=True)
class Programs:
    zeolite: Path
    driver: Path
    """`benches/features.rs`."""
    duckdb: Path


@dataclass(frozen=True)
class Rival:
    """The fastest peer at a feature, with DuckDB's answer."""

    name: str
    result: Result


@dataclass(frozen=True)
class Cell:
    feature: str
    interface: str
    rows: int
    ours: Result
    rival: Rival

    @property
    def ratio(self) -> float:
        return self.ours.seconds / self.rival.result.seconds

    @property
    def is_right(self) -> bool:
        return self.ours.digest == self.rival.result.digest

    def __str__(self) -> str:
        times = f"{self.ours.seconds * 1e3:,.1f} | {self.rival.name} | {self.rival.result.seconds * 1e3:,.1f}"
        ratio = f"{self.ratio:.2f}" if self.is_right else "WRONG ANSWER"
        return f"| {self.feature} | {self.interface} | {self.rows:,} | {times} | {ratio} |"


def warm_peer(name: str, options: Options, feature: Query, output: Path) -> Result:
    return in_session(partial(peer.work, name, options, feature, output), feature, output)


class Bench:
    def __init__(self, programs: Programs, options: Options, stack: ExitStack) -> None:
        self.programs = programs
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.output, self.letter = self.scratch / "output.parquet", self.scratch / "letter"
        self.launcher = stack.enter_context(Launcher(self.scratch, options.timeout))
        self.workers = {name: stack.enter_context(closing(Worker(options))) for name in (*PEERS, "python")}
        driver = subprocess.Popen([programs.driver, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.driver = stack.enter_context(driver)

    def warm_rival(self, options: Options, feature: Query) -> Rival:
        results = {"duckdb": self.workers["duckdb"].call(warm_peer, "duckdb", options, feature, self.output)}
        for name in PEERS[1:]:
            try:
                results[name] = self.workers[name].call(warm_peer, name, options, feature, self.output)
            except Failure as failure:
                print(f"{name} fails {feature.name}: {failure}", file=sys.stderr)
        right = [Rival(name, result) for name, result in results.items() if result.digest == results["duckdb"].digest]
        return min(right, key=lambda rival: rival.result.seconds)

    def process_rival(self, options: Options, feature: Query, warm: Rival) -> Rival:
        """DuckDB's shell, which throws its rows away, or a Python script for the peer that is fastest when warm."""
        files = [path for path in options.data.iterdir() if re.search(rf"\b{path.stem}\b", feature.sql)]
        views = "".join(f"CREATE VIEW {path.stem} AS FROM {quoted(path)}; " for path in files)
        settings = f"SET autoinstall_known_extensions = false; SET threads = {options.threads}; "
        script = settings + views + self.statement(feature)
        commands: dict[str, list[object]] = {"duckdb": [self.programs.duckdb, "-cmd", ".mode trash", "-c", script]}
        if warm.name != "duckdb":
            self.letter.write_bytes(pickle.dumps((warm.name, options, feature, self.output)))
            commands[warm.name] = [sys.executable, "-m", peer.__name__, self.letter]
        seconds, name = min((self.time_process(command), name) for name, command in commands.items())
        return Rival(name, Result(seconds, warm.result.digest))

    def statement(self, feature: Query) -> str:
        return copy_statement(feature.sql, feature.output, self.output) if feature.output else feature.sql

    def time_process(self, command: Sequence[object]) -> float:
        return best_of(lambda: self.launcher.measure(command, self.scratch / "answer")[0], self.output)

    def ours(self, interface: str, options: Options, feature: Query) -> Result:
        if interface == "python":
            return self.workers["python"].call(python.measure, "local[*]", options, feature, self.output)
        answer = self.scratch / "answer"
        if interface == "shell":
            command = [self.programs.zeolite, "--data", options.data, "--format", "arrow"]
            seconds = self.time_process([*command, "-c", self.statement(feature)])
        else:
            request = [interface, feature.name, feature.sql, options.data, self.output]
            seconds = best_of(partial(self.ask, *request), self.output)
            self.ask(answer)
        return Result(seconds, digest(feature, pq.read_table(self.output) if feature.output else last_table(answer)))

    def ask(self, *request: object) -> float:
        assert self.driver.stdin and self.driver.stdout
        print(json.dumps(list(map(str, request))), file=self.driver.stdin, flush=True)
        return float(self.driver.stdout.readline() or sys.exit(f"the Rust program failed at {request[:2]}"))

    def on_ray(self, cases: list[tuple[Options, Query]]) -> list[Result]:
        self.letter.write_bytes(pickle.dumps(cases))
        subprocess.run([LOOPBACK, sys.executable, "-m", python.__name__, self.letter], check=True)
        results: list[Result] = pickle.loads(self.letter.read_bytes())
        return results


def compare(programs: Programs, sizes: dict[int, Options], features: list[Query], interfaces: list[str]) -> bool:
    """Prints each cell as it is measured, and then all, worst first. Says whether every answer was right."""
    cells: list[Cell] = []

    def add(cell: Cell) -> None:
        cells.append(cell)
        print(cell, file=sys.stderr, flush=True)

    with ExitStack() as stack:
        bench, rivals = Bench(programs, next(iter(sizes.values())), stack), {}
        cases = [(rows, feature) for rows in sizes for feature in features]
        for rows, feature in cases:
            warm = rivals[rows, feature.name] = bench.warm_rival(sizes[rows], feature)
            for interface in interfaces:
                if interface != "ray" and (interface, feature.name) not in LACKING:
                    rival = bench.process_rival(sizes[rows], feature, warm) if interface == "shell" else warm
                    add(Cell(feature.name, interface, rows, bench.ours(interface, sizes[rows], feature), rival))
        # Last, since an idle cluster takes time from the others.
        if "ray" in interfaces:
            results = bench.on_ray([(sizes[rows], feature) for rows, feature in cases])
            for (rows, feature), result in zip(cases, results, strict=True):
                add(Cell(feature.name, "ray", rows, result, rivals[rows, feature.name]))
    print("| Feature | Interface | Rows | Zeolite, ms | Fastest peer | Its ms | Ratio |\n|---|---|--:|--:|---|--:|--:|")
    print(*sorted(cells, key=lambda cell: (cell.is_right, -cell.ratio)), sep="\n")
    print(f"\n{sum(cell.ratio > WORST_RATIO for cell in cells)} of {len(cells)} are over the target of {WORST_RATIO}")
    return all(cell.is_right for cell in cells)
