"""The wheel on a real Ray cluster: a head, and two workers of one core each. `.ci/ray` runs this."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import local_cluster
import pyarrow as pa
import pytest
import ray
from local_cluster import Nodes
from zeolite_sql import Error, Session

DATA = Path(__file__).resolve().parents[3] / "data"

QUERIES = [
    "SELECT id FROM range(300000) WHERE hash(id) = id",
    "SELECT carrier, count(*), count(DISTINCT tailnum), max(dep_delay) FROM flights GROUP BY 1 ORDER BY 1",
    "SELECT name, sum(distance) FROM flights JOIN airlines USING (carrier) GROUP BY 1 ORDER BY 2 DESC LIMIT 5",
    "SELECT count(*), sum(a.id) FROM range(900000) a FULL JOIN range(0, 2000000, 3) b ON a.id = b.id",
    "SELECT id, rank() OVER (PARTITION BY id % 1000 ORDER BY id) FROM range(600000) ORDER BY hash(id), id",
]


@pytest.fixture(scope="module")
def nodes() -> Iterator[Nodes]:
    # The nodes ignore SIGINT, as after `ray start &` in a script. Their tasks can be cancelled all the same.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    with local_cluster.nodes() as started:
        signal.signal(signal.SIGINT, handler)
        yield started


@pytest.fixture
def session(nodes: Nodes) -> Session:
    while len(nodes.workers) < 2:
        nodes.add_worker()
    return Session(master="ray", data=DATA)


def row(session: Session, sql: str) -> list[object]:
    return [column[0].as_py() for column in session.sql(sql).to_arrow().columns]


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def register_gate(session: Session, folder: Path) -> None:
    """`gate(n)` is `n`. It notes each node that calls it in `folder`, and waits until the file `open` is there."""

    def gate(values: pa.Array) -> pa.Array:
        (folder / f"node-{ray.get_runtime_context().get_node_id()}").touch()
        while not (folder / "open").exists():
            time.sleep(0.02)
        return values

    session.register_function("gate", gate, ["bigint"], "bigint")


def killing_a_node(nodes: Nodes, gate: Path, work: Callable[[], object]) -> object:
    """Does `work`, and kills a node once a task of each waits at the gate."""
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(work)
        try:
            wait_until(lambda: outcome.done() or len(list(gate.glob("node-*"))) == 2)
            assert not outcome.done(), outcome.result()
            nodes.kill_worker(next(gate.glob("node-*")).name.removeprefix("node-"))
        finally:
            (gate / "open").touch()
        return outcome.result()


@pytest.mark.parametrize("sql", QUERIES)
def test_answers_are_those_of_one_machine(session: Session, sql: str) -> None:
    assert session.sql(sql).to_arrow() == Session(data=DATA).sql(sql).to_arrow()


def test_registered_tables_and_functions_travel(session: Session) -> None:
    session.register("numbers", pa.table({"n": range(400_000)}))
    session.register_function("process", lambda values: [os.getpid()] * len(values), ["bigint"], "bigint")
    sql = f"SELECT sum(n), count_if(process(n) = {os.getpid()}) FROM numbers"
    assert row(session, sql) == [sum(range(400_000)), 0]


def test_an_error_is_raised_once(session: Session, tmp_path: Path) -> None:
    def fail(values: pa.Array) -> pa.Array:
        with (tmp_path / "calls").open("a") as calls:
            calls.write("x")
        raise ValueError("no such luck")

    session.register_function("fail", fail, ["bigint"], "bigint")
    with pytest.raises(Error, match=r"FAILED_EXECUTE_UDF(?s:.*)no such luck"):
        row(session, "SELECT fail(id) FROM range(10)")
    assert (tmp_path / "calls").read_text() == "x"


def test_cancelling_frees_the_workers(session: Session) -> None:
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(row, session, "SELECT sum(hash(a.id, b.id)) FROM range(9000000) a, range(100000) b")
        wait_until(lambda: ray.available_resources().get("CPU", 0) == 0)
        session.interrupt_all()
        with pytest.raises(Error, match="QUERY_CANCELLED"):
            endless.result()
    wait_until(lambda: ray.available_resources().get("CPU", 0) == 2)


def test_the_command_joins_the_cluster(session: Session) -> None:
    sql = "EXPLAIN ANALYZE SELECT sum(id) FROM range(1000000)"
    command = [sys.executable, "-m", "zeolite_sql", "--master", "ray", "-c", sql]
    assert "Stage 1 -> rows  (tasks=2," in subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_tasks_write_and_read_s3(session: Session, tmp_path: Path) -> None:
    (tmp_path / "bucket").mkdir()
    with local_cluster.minio(tmp_path) as settings:
        remote = Session(master="ray", settings=settings)
        remote.sql("COPY (SELECT id, id % 2 AS p FROM range(600000)) TO 's3://bucket/t' (PARTITION_BY (p))")
        sql = "SELECT count(DISTINCT input_file_name()), sum(id) FROM 's3://bucket/t'"
        assert row(remote, sql) == [4, sum(range(600_000))]
    logs = Path(os.environ["RAY_TMPDIR"]).glob("ray/session_latest/logs/*.*")
    assert {local_cluster.S3_SECRET.encode() in log.read_bytes() for log in logs} == {False}


def test_a_node_dies_in_the_middle_of_a_shuffle(session: Session, nodes: Nodes, tmp_path: Path) -> None:
    # Both nodes have made blocks of random keys, and are reading them. The dead node's are made again.
    register_gate(session, tmp_path)
    ranked = "SELECT id, rank() OVER (PARTITION BY r ORDER BY id) AS n FROM (SELECT id, rand() AS r FROM range(600000))"
    sql = f"SELECT count(DISTINCT id), sum(gate(id * n)) FROM ({ranked})"
    assert killing_a_node(nodes, tmp_path, lambda: row(session, sql)) == [600_000, sum(range(600_000))]


def test_a_node_dies_in_the_middle_of_a_write(session: Session, nodes: Nodes, tmp_path: Path) -> None:
    # Each task is stopped near its end, when it has written most of its rows.
    register_gate(session, tmp_path)
    rows = "SELECT if(id % 600000 > 590000, gate(id), id) AS id FROM range(1200000)"
    table = tmp_path / "out" / "t"
    killing_a_node(nodes, tmp_path, lambda: session.sql(f"COPY ({rows}) TO '{table}' (FORMAT csv)"))
    assert row(Session(), f"SELECT count(*), sum(id) FROM '{table}'") == [1_200_000, sum(range(1_200_000))]
    assert [path.name for path in table.parent.iterdir()] == ["t"]
    assert len(list(table.glob("*.csv"))) == 2


def test_tasks_spill_beyond_their_share(session: Session) -> None:
    # The limit is the process's, so it is set in one of its own.
    sql = (
        "SELECT count(*), count(DISTINCT text) FROM (SELECT repeat(string(id), 9) AS text FROM range(1000000, 2000000))"
    )
    command = [sys.executable, "-m", "zeolite_sql", "--master=ray", "--memory-limit=24MB", "--format=tsv", "-c", sql]
    assert "1000000\t1000000" in subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_distinct_with_a_limit_checks_where_text_was_cut(session: Session, tmp_path: Path) -> None:
    half = "".join(f"real{row % 50},plain text\n" for row in range(400_000))
    inner_lines = "".join(f"inner{row % 50},looks like a row\n" for row in range(9000))
    path = tmp_path / "notes.csv"
    path.write_text(f'k,note\n{half}real0,"{inner_lines}end"\n{half}')
    keys = session.sql(f"SELECT DISTINCT k FROM '{path}' LIMIT 20").to_arrow()["k"].to_pylist()
    assert len(set(keys)) == 20
    assert all(key.startswith("real") for key in keys)
