"""Fixed costs: starting, planning, tiny queries and tiny files."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from ..model import Query, Suite
from .generation import joined, write_parquet

JOINED_TABLES = 20
FILES = 5000
ROWS = 200


def generate(folder: Path, scale: float) -> None:
    random = np.random.default_rng(3)

    def table(number: int, prefix: str = "") -> pa.Table:
        columns = {
            "id": np.arange(ROWS),
            "link": random.permutation(ROWS),
            "kind": joined("kind ", random.integers(8, size=ROWS)),
            "amount": random.integers(1000, size=ROWS),
            "batch": np.full(ROWS, number),
        }
        return pa.table({prefix + name: column for name, column in columns.items()})

    write_parquet(folder / "items.parquet", [table(0)])
    for number in range(JOINED_TABLES):
        write_parquet(folder / f"t{number}.parquet", [table(number, f"t{number}_")])
    (folder / "pieces").mkdir()
    for number in range(max(int(FILES * scale), 1)):
        write_parquet(folder / f"pieces/part-{number:05}.parquet", [table(number)])


def queries(_scale: float) -> list[Query]:
    # Each table joins the one with half its number, which makes a tree with many possible orders.
    joins = " ".join(f"JOIN t{number} ON t{number}_id = t{number // 2}_link" for number in range(1, JOINED_TABLES))
    tiny = [
        "SELECT {} + 1 AS n",
        "SELECT kind, amount FROM items WHERE id = {}",
        "SELECT id FROM items WHERE amount > {} ORDER BY amount, id LIMIT 3",
        "SELECT kind, sum(amount) AS total FROM items WHERE link < {} GROUP BY kind",
    ]
    return [
        Query("start-up", "SELECT 1 AS n", cold=True),
        Query("first-query", "SELECT kind, sum(amount) AS total FROM items GROUP BY kind", cold=True),
        # Repeated, so that this compares sessions and not the start of a process with a warm session.
        Query(
            "twenty-way-joins",
            ";\n".join(f"SELECT sum(t19_amount) FROM t0 {joins} WHERE t7_amount > {least}" for least in range(20)),
        ),
        Query("thousand-queries", ";\n".join(tiny[number % len(tiny)].format(number // 5) for number in range(1000))),
        Query("many-files", "SELECT kind, sum(amount) AS total FROM pieces GROUP BY kind"),
        Query("many-files-lookup", "SELECT id, amount FROM pieces WHERE batch = 17"),
    ]


SMALL = Suite("small", generate, queries)
