"""The same orders as CSV and as JSON Lines. At scale 1 each file has about 500 MB."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..model import Query, Suite
from .generation import joined, phrases, skewed, vocabulary, with_nulls

CSV_ROWS = 4_000_000
JSON_ROWS = 1_900_000


def generate(folder: Path, scale: float) -> None:
    import duckdb

    random, rows = np.random.default_rng(1), int(CSV_ROWS * scale)
    words = vocabulary(random, 20_000)
    days = np.datetime64("2020-01-01") + random.integers(2000, size=rows).astype("timedelta64[D]")
    # A tenth of the notes need quotes in CSV.
    joints = pc.take([" "] * 9 + [", "], random.integers(10, size=rows))
    orders = pa.table(
        {
            "id": np.arange(rows),
            "customer": skewed(random, 1_000_000, rows),
            "ordered": days,
            "paid_at": days + random.integers(200_000, size=rows).astype("timedelta64[s]"),
            "status": pc.take(["shipped", "open", "returned", "cancelled"], skewed(random, 4, rows)),
            "city": words.take(skewed(random, 2000, rows)),
            "quantity": random.integers(1, 50, size=rows),
            "price": random.lognormal(4, 1, rows).round(2),
            "discount": with_nulls(random, random.integers(30, size=rows) / 100, 0.2),
            "is_gift": random.random(rows) < 0.1,
            "note": joined(phrases(random, words, 3, rows), joints, phrases(random, words, 3, rows)),
        }
    )
    duckdb.from_arrow(orders).write_csv(str(folder / "orders_csv.csv"))
    target = str(folder / "orders_json.jsonl").replace("'", "''")
    duckdb.from_arrow(orders.slice(0, int(JSON_ROWS * scale))).query("t", f"COPY t TO '{target}' (FORMAT json)")


def queries(_scale: float) -> list[Query]:
    numbers = "max(id) AS a, sum(customer) AS b, sum(quantity) AS c, sum(price) AS d, avg(discount) AS e"
    texts = "max(status) AS f, min(city) AS g, max(note) AS h, count(ordered) AS i, count(paid_at) AS j"
    shapes = {
        "one-column": "SELECT sum(price) AS total FROM {}",
        "few-columns": "SELECT status, count(*) AS n, sum(price * quantity) AS total FROM {} GROUP BY status",
        "filtered": "SELECT city, sum(price) AS total FROM {} WHERE quantity > 45 AND note LIKE '%ka%' GROUP BY city",
        "all-columns": f"SELECT is_gift, {numbers}, {texts} FROM {{}} GROUP BY is_gift",
        "top-wide": "SELECT id, customer, status, city, price, note FROM {} ORDER BY price DESC, id LIMIT 10",
    }
    return [
        Query(f"{kind}-{name}", sql.format(f"orders_{kind}"))
        for kind in ("csv", "json")
        for name, sql in shapes.items()
    ]


TEXT = Suite("text", generate, queries)
