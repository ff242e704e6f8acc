"""Each peer runs warm in a process of its own, which is replaced if it hangs, crashes or outgrows its memory."""

import contextlib
import multiprocessing
import re
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TypeVar, cast

from . import engines, writing
from .model import Failure, Options, Output, Query, Timing
from .processes import Launcher

T = TypeVar("T")


def memory(process: int | str | None, field: str) -> int:
    """A figure in bytes from Linux's `/proc`; 0 where there is none."""
    with contextlib.suppress(OSError):
        if found := re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{process}/status").read_text()):
            return int(found[1]) * 1024
    return 0


def serve(pipe: Connection) -> None:
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            function, arguments = pipe.recv()
            try:
                pipe.send(function(*arguments))
            except BaseException as error:  # A panic in a peer is not an Exception.
                pipe.send(Failure(str(error).strip().partition("\n")[0] or type(error).__name__))


class Worker:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.running: tuple[BaseProcess, Connection] | None = None

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        if self.running is None:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            self.running = (context.Process(target=serve, args=(theirs,), daemon=True), ours)
            self.running[0].start()
            theirs.close()
        process, pipe = self.running
        deadline = time.monotonic() + self.options.timeout
        try:
            pipe.send((function, arguments))
            while not pipe.poll(0.1):
                if time.monotonic() > deadline:
                    raise Failure("timed out")
                if memory(process.pid, "VmRSS") > self.options.memory_limit:
                    raise Failure("out of memory")
            result = pipe.recv()
        except (Failure, EOFError, OSError) as error:
            self.close()
            raise Failure(str(error) or "crashed") from error
        if isinstance(result, Failure):
            raise result
        return cast(T, result)

    def close(self) -> None:
        if self.running is not None:
            process, pipe = self.running
            process.kill()
            process.join()
            pipe.close()
            self.running = None


@cache
def warm_engine(peer: str, options: Options, scratch: Path) -> engines.Engine:
    engine = engines.ENGINES[peer](engines.find_tables(options.data), options.threads, scratch)
    if options.budget:
        engine(f"SET memory_limit = '{options.budget}B'; SELECT 1")
    return engine


def measure(work: Callable[[], T]) -> tuple[float, int, T]:
    """The seconds and the peak bytes of some work, and its result."""
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # Starts the peak afresh.
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, memory("self", "VmHWM"), result


def time_once(peer: str, options: Options, scratch: Path, statements: list[str]) -> Timing:
    engine = warm_engine(peer, options, scratch)
    seconds, peak_bytes, results = measure(lambda: [engine(statement) for statement in statements])
    return Timing(seconds, peak_bytes, len(results[-1]))


def time_write(peer: str, options: Options, scratch: Path, sql: str, output: Output) -> Timing:
    write, path = writing.warm_writer(peer, options, scratch), scratch / f"{peer}.{output.format}"
    try:
        seconds, peak_bytes, _ = measure(lambda: write(sql, output, path))
        return Timing(seconds, peak_bytes, 0, path.stat().st_size)
    finally:
        path.unlink(missing_ok=True)


class Peer(Worker):
    def __init__(self, name: str, options: Options, launcher: Launcher) -> None:
        super().__init__(options)
        self.name, self.launcher = name, launcher

    def time(self, query: Query) -> Timing:
        """The best of the runs, with an extra one to warm the peer up."""
        options, scratch, statements = self.options, self.launcher.scratch, query.statements(self.name)
        runs = [
            self.call(time_write, self.name, options, scratch, statements[-1], query.output)
            if query.output
            else self.call(time_once, self.name, options, scratch, statements)
            for _ in range(options.runs + 1)
        ]
        if query.cold:
            command = [sys.executable, engines.__file__, self.name, options.data, options.threads, scratch, *statements]
            runs = [Timing(*self.launcher.measure(command), runs[0].rows) for _ in range(options.runs)]
        return replace(min(runs, key=lambda run: run.seconds), peak_bytes=max(run.peak_bytes for run in runs))
