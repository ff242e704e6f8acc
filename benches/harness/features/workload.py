"""Made-up trips, and a query for each feature, which `benches/features.rs` has for the interfaces of Rust."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..model import Output, Query, Suite
from ..suites.generation import row_groups, skewed, vocabulary, write_parquet
from ..writing import quoted

KINDS = ["car", "bike", "van", "taxi", "bus", "tram"]
TRIPS_PER_RIDER = 20


def generate(folder: Path, millions: float) -> None:
    import duckdb

    random, rows = np.random.default_rng(2027), round(millions * 1e6)
    riders = max(rows // TRIPS_PER_RIDER, 1)
    trips = (
        pa.table(
            {
                "id": ids,
                "rider": random.integers(riders, size=len(ids)),
                "kind": pc.take(KINDS, skewed(random, len(KINDS), len(ids))),
                "km": random.integers(1, 100, size=len(ids)),
                "fare": random.lognormal(7, 0.8, len(ids)).astype(np.int64),
            }
        )
        for ids in row_groups(rows)
    )
    write_parquet(folder / "trips.parquet", trips)
    cities = vocabulary(random, 300).take(skewed(random, 300, riders))
    write_parquet(folder / "riders.parquet", [pa.table({"rider": random.permutation(riders), "city": cities})])
    duckdb.execute("SET enable_progress_bar = false")
    for kind in "csv", "json":
        source, target = quoted(folder / "trips.parquet"), quoted(folder / f"trips_{kind}.{kind}")
        duckdb.execute(f"COPY (SELECT rider, kind, km, fare FROM {source}) TO {target}")


RUNNING_TOTAL = "sum(fare) OVER (PARTITION BY rider ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)"
FEATURES = [
    Query("filter", "SELECT id, kind FROM trips WHERE km > 80 AND fare < 900"),
    Query("aggregate", "SELECT rider, sum(fare) AS paid FROM trips GROUP BY rider"),
    Query("join", "SELECT city, sum(fare) AS paid FROM trips JOIN riders USING (rider) GROUP BY city"),
    Query("window", f"SELECT id, paid FROM (SELECT id, {RUNNING_TOTAL} AS paid FROM trips) AS t WHERE paid % 100 = 0"),
    Query("sort", "SELECT fare, id FROM trips ORDER BY fare, id"),
    Query("csv", "SELECT kind, sum(fare * km) AS weight FROM trips_csv GROUP BY kind"),
    Query("json", "SELECT kind, sum(fare * km) AS weight FROM trips_json GROUP BY kind"),
    Query("write", "SELECT * FROM trips WHERE km > 20", output=Output("parquet", "snappy")),
]
TRIPS = Suite("trips", generate, lambda _millions: FEATURES)
