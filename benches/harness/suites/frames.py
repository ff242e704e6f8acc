"""Data-frame work in the manner of the H2O.ai benchmark, with windows and sorts. Scale 1 has 10 million rows."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..model import Query, Suite
from .generation import Integers, joined, row_groups, scattered, write_parquet

ROWS = 10_000_000
FEW = 100


def label(numbers: Integers, digits: int) -> pa.Array:
    return joined("id", pc.utf8_lpad(pa.array(numbers).cast(pa.string()), digits, "0"))


def generate(folder: Path, scale: float) -> None:
    random, rows = np.random.default_rng(2), int(ROWS * scale)
    sizes = {"small": 10, "medium": max(rows // 1000, 10), "big": rows}
    big_keys = random.permutation(rows)

    def facts(numbers: Integers) -> pa.Table:
        def below(limit: int) -> Integers:
            return random.integers(limit, size=len(numbers))

        medium = below(sizes["medium"])
        return pa.table(
            {
                "id": numbers,
                "id1": label(below(FEW), 3),
                "id2": label(below(FEW), 3),
                "id3": label(below(rows // FEW), 10),
                "id4": below(FEW).astype(np.int32),
                "id5": below(FEW).astype(np.int32),
                "id6": below(rows // FEW).astype(np.int32),
                "small_key": scattered(below(sizes["small"])),
                "medium_key": scattered(medium),
                "medium_name": label(medium, 10),
                "big_key": scattered(big_keys[numbers]),
                "v1": (below(5) + 1).astype(np.int32),
                "v2": (below(15) + 1).astype(np.int32),
                "v3": (random.random(len(numbers)) * 100).round(6),
            }
        )

    write_parquet(folder / "facts.parquet", map(facts, row_groups(rows)))
    for name, size in sizes.items():
        # A tenth of the keys on either side have no match.
        keys = random.permutation(size) + size // 10
        table = pa.table({"k": scattered(keys), "name": label(keys, 10), "w": (random.random(size) * 100).round(6)})
        write_parquet(folder / f"{name}.parquet", [table])


def grouped(keys: str, aggregates: str) -> str:
    return f"SELECT {keys}, {aggregates} FROM facts GROUP BY {keys}"


def joining(join: str) -> str:
    return f"SELECT id, v3, name, w FROM facts {join}"


def windowed(call: str, window: str) -> str:
    return f"SELECT id, {call} OVER ({window}) AS w FROM facts"


TEXTS = {
    "sum-by-string": grouped("id1", "sum(v1) AS a"),
    "sum-by-strings": grouped("id1, id2", "sum(v1) AS a"),
    "mean-by-many-strings": grouped("id3", "sum(v1) AS a, avg(v3) AS b"),
    "means-by-int": grouped("id4", "avg(v1) AS a, avg(v2) AS b, avg(v3) AS c"),
    "sums-by-many-ints": grouped("id6", "sum(v1) AS a, sum(v2) AS b, sum(v3) AS c"),
    "sum-by-sparse": grouped("medium_key", "sum(v3) AS a"),
    "range-by-many-strings": grouped("id3", "max(v1) - min(v2) AS a"),
    "correlation": grouped("id2, id4", "power(corr(v1, v2), 2) AS a"),
    "sum-by-six-keys": grouped("id1, id2, id3, id4, id5, id6", "sum(v3) AS a, count(*) AS n"),
    "median-and-deviation": grouped("id4, id5", "median(v3) AS a, stddev(v3) AS b"),
    "median-of-all": "SELECT median(v3) FROM facts",
    "join-small": joining("JOIN small ON small_key = k"),
    "join-medium": joining("JOIN medium ON medium_key = k"),
    "join-medium-outer": joining("LEFT JOIN medium ON medium_key = k"),
    "join-medium-string": joining("JOIN medium ON medium_name = name"),
    "join-big": joining("JOIN big ON big_key = k"),
    "join-ranges": "SELECT band, count(*) AS n, sum(v1) AS a FROM facts JOIN "
    "(SELECT id AS band, id * 100 AS low, id * 100 + 89 AS high FROM facts WHERE id < 1000) bands "
    "ON id6 BETWEEN low AND high GROUP BY band",
    "join-near": "SELECT count(*) AS n, sum(v1) AS a FROM facts JOIN medium ON w > v3 - 0.005 AND w < v3 + 0.005",
    "join-key-and-range": "SELECT count(*) AS n, sum(a.v1) AS s FROM facts a JOIN facts b "
    "ON a.id4 = b.id4 AND b.id > a.id AND b.id <= a.id + 200 WHERE a.id < 200000 AND b.id < 200000",
    "join-unequal": "SELECT count(*) AS n, sum(a.w - b.w) AS s FROM medium a JOIN medium b ON a.w > b.w + 50",
    "join-either": "SELECT count(*) AS n, sum(v1) AS a FROM facts JOIN medium ON medium_key = k OR big_key = k "
    "WHERE id < 100000",
    "top-two-of-each": "SELECT id6, v3 FROM "
    "(SELECT id6, v3, row_number() OVER (PARTITION BY id6 ORDER BY v3 DESC) AS n FROM facts) t WHERE n <= 2",
    "rank": windowed("rank()", "PARTITION BY id4 ORDER BY v3"),
    "rank-of-all": windowed("dense_rank()", "ORDER BY v3"),
    "lag": windowed("lag(v3)", "PARTITION BY id3 ORDER BY id"),
    "share-of-group": "SELECT id, v3 / sum(v3) OVER (PARTITION BY id6) AS w FROM facts",
    "running-sum": windowed("sum(v2)", "PARTITION BY id1 ORDER BY id"),
    "moving-average": windowed("avg(v3)", "ORDER BY id ROWS BETWEEN 99 PRECEDING AND CURRENT ROW"),
    "moving-maximum": windowed("max(v3)", "PARTITION BY id4 ORDER BY id ROWS BETWEEN 9999 PRECEDING AND CURRENT ROW"),
    "moving-range": windowed("sum(v1)", "PARTITION BY id4 ORDER BY id RANGE BETWEEN 5000 PRECEDING AND CURRENT ROW"),
    "sort-numbers": "SELECT id, v3 FROM facts ORDER BY v3",
    "sort-strings": "SELECT id3, id4, v3 FROM facts ORDER BY id3, id4 DESC",
}

FRAMES = Suite("frames", generate, lambda _scale: [Query(name, sql) for name, sql in TEXTS.items()])
