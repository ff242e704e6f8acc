"""Whole tables written to one file: TPC-H's `lineitem`, 3 million rows of the log, and 250 MB of CSV."""

from pathlib import Path

from ..model import Output, Query, Suite
from . import logs, text, tpc

OUTPUTS = {
    "csv": Output("csv"),
    "json": Output("json"),
    "snappy": Output("parquet", "snappy"),
    "zstd": Output("parquet", "zstd"),
}


def generate(folder: Path, scale: float) -> None:
    tpc.generate("tpch", folder, scale)
    logs.generate(folder, scale * 0.15)
    text.generate(folder, scale * 0.5)
    for path in list(folder.iterdir()):
        if path.stem not in ("lineitem", "hits", "orders_csv"):
            path.unlink()


def queries(_scale: float) -> list[Query]:
    cases = [(table, name) for table in ("lineitem", "hits") for name in OUTPUTS] + [("orders_csv", "snappy")]
    return [Query(f"{table}-{name}", f"SELECT * FROM {table}", output=OUTPUTS[name]) for table, name in cases]


WRITING = Suite("writing", generate, queries, worst_slowdown=1 / 1.5)
