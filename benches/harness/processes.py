"""Running Zeolite, or anything else, as a whole process."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from .model import Failure, Options, Output, Query, Timing
from .writing import copy_statement


class Launcher(subprocess.Popen[str]):
    def __init__(self, scratch: Path, timeout: float) -> None:
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("launcher.py"))]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.scratch, self.timeout = scratch, timeout

    def measure(self, command: Sequence[object], output: Path = Path(os.devnull)) -> tuple[float, int]:
        """Gives the seconds and the peak bytes of one run."""
        assert self.stdin and self.stdout
        errors = self.scratch / "stderr"
        print(
            json.dumps([list(map(str, command)), str(output), str(errors), self.timeout]), file=self.stdin, flush=True
        )
        status, seconds, peak_bytes = json.loads(self.stdout.readline())
        if seconds >= self.timeout:
            raise Failure("timed out")
        if status != 0:
            raise Failure(" ".join(errors.read_text(errors="replace").strip().splitlines()[:2]) or f"status {status}")
        return seconds, peak_bytes


class Zeolite:
    def __init__(self, binary: Path, settings: Sequence[str], options: Options, launcher: Launcher) -> None:
        self.script = launcher.scratch / "query.sql"
        self.command = [binary, "--data", options.data, "--threads", options.threads]
        self.command += ["--memory-limit", options.budget] if options.budget else []
        self.command += ["--format", "arrow", "-f", self.script]
        self.settings, self.runs, self.launcher = settings, options.runs, launcher

    def write(self, sql: str, output: Output, path: Path) -> Timing:
        """Each run makes a new file, and the last one stays."""
        self.write_script(Query("copy", copy_statement(sql, output, path)))
        runs = []
        for _ in range(self.runs + 1):
            path.unlink(missing_ok=True)
            runs.append(self.launcher.measure(self.command))
        return Timing(min(seconds for seconds, _ in runs), max(peak for _, peak in runs), 0, path.stat().st_size)

    def run(self, query: Query) -> tuple[pa.Table, Timing]:
        """An extra run, as the peers get, warms the file cache and keeps its answer. The others discard theirs."""
        self.write_script(query)
        output = self.launcher.scratch / "answer.arrows"
        runs = [self.launcher.measure(self.command, output)]
        answer = last_table(output)
        output.unlink()
        runs += [self.launcher.measure(self.command) for _ in range(self.runs)]
        return answer, Timing(min(seconds for seconds, _ in runs), max(peak for _, peak in runs), len(answer))

    def time(self, query: Query) -> Timing:
        """Keeps no answer, and so counts no rows."""
        self.write_script(query)
        runs = [self.launcher.measure(self.command) for _ in range(self.runs)]
        return Timing(min(seconds for seconds, _ in runs), max(peak for _, peak in runs), 0)

    def write_script(self, query: Query) -> None:
        self.script.write_text("".join(f"SET {setting};\n" for setting in self.settings) + query.sql + ";\n")


def last_table(path: Path) -> pa.Table:
    """Each statement writes an Arrow stream of its own."""
    with pa.OSFile(str(path)) as source:
        try:
            while True:
                table = pa.ipc.open_stream(source).read_all()
                if source.tell() == source.size():
                    return table
        except pa.ArrowException as error:
            raise Failure(f"unreadable output: {error}") from error
