"""Times streams through the command line, on events that it makes up. See docs/streaming.md."""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Progress = dict[str, Any]

COLUMNS = "at TIMESTAMP, page STRING, visitor BIGINT, millis INT"
EVENTS = f"CREATE TEMP VIEW events ({COLUMNS}) USING json OPTIONS (path 'in'"
FILES, FILES_PER_BATCH = 20, 5


class Bench:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder = binary.resolve(), folder

    def start(self, script: str) -> subprocess.Popen[str]:
        command = [str(self.binary), "--format", "tsv", "--no-header", "-c", script]
        return subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True, env={"TZ": "UTC"})

    def run(self, script: str) -> str:
        process = self.start(script)
        output, _ = process.communicate()
        if process.returncode:
            sys.exit(f"this failed: {script}")
        return output

    def remove(self, *names: str) -> None:
        for name in names:
            shutil.rmtree(self.folder / name, ignore_errors=True)


def copy(query: str, trigger: str) -> str:
    return f"COPY ({query}) TO 'out' (CHECKPOINT 'ck', TRIGGER '{trigger}', PROGRESS '/dev/stdout')"


def windowed_count(window: str, delay: str) -> str:
    return f"""SELECT window.start, page, count(*) AS count FROM STREAM(events) WATERMARK at DELAY OF INTERVAL {delay}
               GROUP BY window(at, '{window}'), page"""


def reports(process: subprocess.Popen[str]) -> Iterator[Progress]:
    assert process.stdout
    return map(json.loads, process.stdout)


def spread(millis: list[float]) -> str:
    p99 = statistics.quantiles(millis, n=100, method="inclusive")[98]
    return f"median {statistics.median(millis):.1f} ms, 99th percentile {p99:.1f} ms, longest {max(millis):.1f} ms"


def throughput(bench: Bench, rows: int, with_spark: bool) -> None:
    """A backlog of JSON is counted by page and 10-second window, with a checkpoint, into Parquet."""
    for file in range(FILES):
        bench.run(
            f"""COPY (SELECT timestamp_millis(1900000000000 + id DIV 10 - pmod(hash(id), 5000)) AS at,
                             '/page/' || pmod(hash(id, 1), 1000) AS page, pmod(hash(id, 2), 1000000L) AS visitor,
                             pmod(hash(id, 3), 2000) AS millis
                      FROM range({file * rows // FILES}, {(file + 1) * rows // FILES})) TO 'in/{file:02}.json'"""
        )
    os.sync()
    script = f"{EVENTS}, maxFilesPerTrigger {FILES_PER_BATCH}); "
    script += copy(windowed_count("10 seconds", "10 SECONDS"), "available now")
    times = []
    for _ in range(3):
        bench.remove("ck", "out")
        started = time.perf_counter()
        bench.run(script)
        times.append(time.perf_counter() - started)
    print(f"Zeolite: {min(times):.2f} s, {rows / min(times) / 1e6:.2f} million rows a second")
    if with_spark:
        seconds = spark_seconds(bench.folder)
        print(f"Spark: {seconds:.2f} s, {rows / seconds / 1e6:.2f} million rows a second")
        answers = [bench.run(f"SELECT * FROM '{folder}' ORDER BY ALL") for folder in ["out", "all-out/*.parquet"]]
        if not answers[0] or answers[0] != answers[1]:
            sys.exit("the answers differ")
        print(f"{seconds / min(times):.1f}x, with the same {answers[0].count(chr(10))} rows")


def spark_seconds(folder: Path) -> float:
    """From the start of the query to its end, in a JVM that the same query over two files has warmed up."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession, functions

    builder = SparkSession.builder.master("local[*]").config("spark.ui.enabled", False)
    builder = builder.config("spark.ui.showConsoleProgress", False)
    builder = builder.config("spark.sql.shuffle.partitions", os.cpu_count()).config("spark.driver.memory", "4g")
    spark = builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")

    def run(name: str, files: str) -> float:
        reader = spark.readStream.schema(COLUMNS).option("maxFilesPerTrigger", FILES_PER_BATCH)
        events = reader.json(str(folder / "in" / files)).withWatermark("at", "10 seconds")
        counts = events.groupBy(functions.window("at", "10 seconds"), "page").count()
        writer = counts.select("window.start", "page", "count").writeStream.trigger(availableNow=True)
        writer = writer.option("checkpointLocation", str(folder / f"{name}-ck"))
        started = time.perf_counter()
        writer.start(str(folder / f"{name}-out")).awaitTermination()
        return time.perf_counter() - started

    run("warm", "0[01].json")
    seconds = run("all", "*.json")
    spark.stop()
    return seconds


def latency(bench: Bench, files: int) -> None:
    """From the rename that brings a file of 1,000 events to the report of the batch that has committed it."""
    rows, inbox, arrivals = 1000, bench.folder / "in", list[float]()
    inbox.mkdir()
    lines = "".join(f'{{"at":"$","page":"/page/{row}","visitor":{row},"millis":7}}\n' for row in range(rows))

    def feed() -> None:
        for file in range(files):
            time.sleep(random.uniform(0.005, 0.015))
            (inbox / ".draft").write_text(lines.replace("$", datetime.now(UTC).isoformat()))
            arrivals.append(time.perf_counter())
            (inbox / ".draft").rename(inbox / f"{file:06}.json")

    process = bench.start(f"{EVENTS}); " + copy(windowed_count("100 milliseconds", "50 MILLISECONDS"), "10 ms"))
    threading.Thread(target=feed, daemon=True).start()
    millis = list[float]()
    for report in reports(process):
        now = time.perf_counter()
        millis += [(now - arrived) * 1000 for arrived in arrivals[len(millis) :][: report["input_rows"] // rows]]
        if len(millis) == files:
            break
    process.kill()
    print(f"{len(millis)} files: {spread(millis)}")


def state(bench: Bench, keys: int) -> None:
    """Batches that each update 1,000 random keys of a small state, and of a large one."""
    batches = 300
    for size in [keys // 1000, keys]:
        bench.remove("in", "ck", "out")
        select = "SELECT TIMESTAMP '2030-01-01' AS at, {} AS visitor FROM range({})"
        script = f"COPY ({select.format('xxhash64(id)', size)}) TO 'in/000.parquet';"
        for batch in range(1, batches + 1):
            updates = select.format(f"xxhash64(pmod(xxhash64(id, {batch}), {size}))", 1000)
            script += f"COPY ({updates}) TO 'in/{batch:03}.parquet';"
        bench.run(script)
        os.sync()
        query = """SELECT visitor, count(*) AS count FROM STREAM(events) WATERMARK at DELAY OF INTERVAL 1 HOUR
                   GROUP BY window(at, '1 hour'), visitor"""
        view = "CREATE TEMP VIEW events (at TIMESTAMP, visitor BIGINT) USING parquet"
        script = f"{view} OPTIONS (path 'in', maxFilesPerTrigger 1); " + copy(query, "available now")
        _, *updated = map(json.loads, bench.run(script).splitlines())
        started = time.perf_counter()
        bench.run(script)
        restart, last = time.perf_counter() - started, updated[-1]
        logged = statistics.mean(report["checkpoint_bytes"] for report in updated)
        print(f"{last['state_rows']} keys in {last['state_bytes'] / 1e6:.0f} MB:", end=" ")
        print(f"{spread([report['duration_ms'] for report in updated])};", end=" ")
        print(f"{logged / 1000:.0f} KB logged for each batch; restart {restart:.2f} s")


def memory(bench: Bench, batches: int) -> None:
    """The process and the checkpoint of a windowed count in which no key comes twice."""
    script = """CREATE TEMP VIEW ticks USING rate OPTIONS (rowsPerSecond 20000);
                CREATE TEMP VIEW events AS SELECT timestamp AS at, '/a/long/page/' || value AS page FROM ticks;"""
    process = bench.start(script + copy(windowed_count("1 second", "1 SECOND"), "1 ms"))
    for report in reports(process):
        done = report["batch_id"] + 1
        if done % (batches // 5) == 0:
            pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            logged = sum(file.stat().st_size for file in (bench.folder / "ck").glob("log-*"))
            resident = pages * os.sysconf("SC_PAGE_SIZE")
            print(f"after {done} batches: resident {resident / 1e6:.0f} MB, checkpoint {logged / 1e6:.1f} MB")
        if done == batches:
            break
    process.kill()


def main() -> None:
    sizes = {"throughput": 10_000_000, "latency": 1500, "state": 10_000_000, "memory": 10_000}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=sizes)
    parser.add_argument("--size", type=int, help="the number of rows, files, keys or batches")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "target/release/zeolite")
    parser.add_argument("--spark", action="store_true", help="time Spark's throughput too; it needs Java and pyspark")
    arguments = parser.parse_args()
    size = arguments.size or sizes[arguments.measure]
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.binary, Path(folder))
        if arguments.measure == "throughput":
            throughput(bench, size, arguments.spark)
        else:
            {"latency": latency, "state": state, "memory": memory}[arguments.measure](bench, size)


if __name__ == "__main__":
    main()
