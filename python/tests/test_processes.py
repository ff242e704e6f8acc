"""Threads, signals, forks and the command."""

import multiprocessing
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest

from zeolite_sql import Error, Session

COMMAND = Path(sys.executable).with_name("zeolite")


def endless(session: Session, name: str, started: Callable[[], object]) -> str:
    """A query that calls `started` once, as soon as it runs."""
    first = threading.Lock()

    def pass_on(numbers: pa.Array) -> pa.Array:
        if first.acquire(blocking=False):
            started()
        return numbers

    session.register_function(name, pass_on, ["BIGINT"], "BIGINT")
    return f"SELECT max(if(id = 0, {name}(id), id)) AS n FROM range(1000000000000000)"


def press_ctrl_c() -> None:
    main = threading.main_thread().ident
    assert main
    signal.pthread_kill(main, signal.SIGINT)


def test_ctrl_c_stops_only_the_main_threads_query(session: Session) -> None:
    running = threading.Event()
    with ThreadPoolExecutor() as pool:
        other = pool.submit(session.sql(endless(session, "other", running.set)).to_arrow)
        try:
            assert running.wait(60)
            session.sql("SET zeolite.threads = 1")
            with pytest.raises(KeyboardInterrupt):
                session.sql(endless(session, "mine", press_ctrl_c)).to_arrow()
            assert session.sql("SELECT 42").to_polars().item() == 42
            assert not other.done()
        finally:
            session.interrupt_all()
        with pytest.raises(Error, match="QUERY_CANCELLED"):
            other.result()


def test_ctrl_c_stops_a_write_which_leaves_nothing(session: Session, tmp_path: Path) -> None:
    with pytest.raises(KeyboardInterrupt):
        session.sql(f"COPY ({endless(session, 'f', press_ctrl_c)}) TO '{tmp_path}/out.parquet'")
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_stops_a_stream(session: Session) -> None:
    with pytest.raises((pa.ArrowInvalid, KeyboardInterrupt)):
        pa.table(session.sql(endless(session, "f", press_ctrl_c)))


def total() -> None:
    result = Session(settings={"zeolite.threads": 2}).sql("SELECT sum(id) FROM range(1000000)")
    assert result.to_arrow()[0][0].as_py() == 499999500000


def test_a_forked_process_has_workers_of_its_own() -> None:
    total()
    child = multiprocessing.get_context("fork").Process(target=total, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_no_other_library_is_imported_until_it_is_used() -> None:
    program = """
import sys, zeolite_sql
result = zeolite_sql.Session().sql("SELECT ?", [[1]])
result.show()
assert not {"numpy", "pandas", "polars", "pyarrow", "ray"} & set(sys.modules)
result.to_polars()
assert not {"pandas", "pyarrow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_python_exits_while_a_stream_is_open() -> None:
    program = """
import pyarrow, zeolite_sql
session = zeolite_sql.Session()
session.register_function("same", lambda n: n, ["BIGINT"], "BIGINT")
reader = pyarrow.RecordBatchReader.from_stream(session.sql("SELECT same(id) FROM range(1000000000000)"))
for _ in range(100):
    reader.read_next_batch()
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_the_command() -> None:
    def run(*arguments: str) -> tuple[int, bytes]:
        done = subprocess.run([COMMAND, *arguments], capture_output=True, check=False)
        return done.returncode, done.stdout

    assert run("--format", "csv", "-c", "SELECT 6 * 7 AS n") == (0, b"n\n42\n")
    assert run("-c", "SELECT 1 / 0") == (1, b"")
    assert run("--nonsense") == (2, b"")
    assert pa.ipc.open_stream(run("--format", "arrow", "-c", "FROM range(3)")[1]).read_all().num_rows == 3


def test_ctrl_c_ends_the_command() -> None:
    script = "SELECT 1 AS n; SELECT max(id % 7) FROM range(1000000000000000)"
    with subprocess.Popen([COMMAND, "--format", "json", "-c", script], stdout=subprocess.PIPE) as command:
        try:
            assert command.stdout
            assert command.stdout.readline() == b'{"n":1}\n'
            command.send_signal(signal.SIGINT)
            assert command.wait(60) != 0
        finally:
            command.kill()
