"""The common functions of every family, beside DuckDB's. Scale 1 has 10 million rows."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from ..model import Query, Suite
from .generation import Integers, joined, phrases, row_groups, vocabulary, with_nulls, write_parquet

ROWS = 10_000_000


def generate(folder: Path, scale: float) -> None:
    random = np.random.default_rng(4)
    words = vocabulary(random, 20_000)

    def values(numbers: Integers) -> pa.Table:
        size = len(numbers)
        integers, doubles = random.integers(1, 1_000_000, size), random.random(size) * 1000 + 0.5
        times = np.datetime64("2000-01-01") + random.integers(10**9, size=size).astype("timedelta64[s]")
        word, offsets = phrases(random, words, 1, size), np.cumsum([0, *random.integers(1, 6, size)], dtype=np.int32)
        return pa.table(
            {
                "id": numbers,
                "g": random.integers(1000, size=size, dtype=np.int32),
                "i": integers,
                "n": with_nulls(random, random.integers(100, size=size, dtype=np.int32), 0.2),
                "x": doubles,
                "m": pa.array(doubles.round(2)).cast(pa.decimal128(12, 2)),
                "d": times.astype("datetime64[D]"),
                "ts": times.astype("datetime64[us]"),
                "w": word,
                "s": phrases(random, words, 4, size),
                "digits": joined(integers),
                "stamp": joined(times),
                "doc": joined('{"id": ', integers, ', "user": {"name": "', word, '"}}'),
                "a": pa.ListArray.from_arrays(offsets, random.integers(100, size=offsets[-1], dtype=np.int32)),
            }
        )

    write_parquet(folder / "t.parquet", map(values, row_groups(int(ROWS * scale))))


# A name, and an expression for both engines, or one for Zeolite and one for DuckDB.
Cases = dict[str, str | tuple[str, str]]

SCALARS: dict[str, Cases] = {
    "math": {
        "integers": "i * 3 + g - i % 7",
        "doubles": "x * x / (x + 1)",
        "decimals": "m * m + m",
        "decimal-division": "m / (g + 1)",
        "round": "round(x, 2)",
        "floor": "floor(x)",
        "sqrt": "sqrt(x)",
        "ln": "ln(x)",
        "pow": "pow(x, 1.5)",
        "sin": "sin(x)",
        "bits": "bit_count(i & 65535) + (i >> 3)",
    },
    "conditional": {
        "case": "CASE WHEN g < 100 THEN i WHEN g < 500 THEN -i ELSE 0 END",
        "coalesce": "coalesce(n, g)",
        "greatest": "greatest(i, g, n)",
        "in": "g IN (3, 14, 159, 265, 358, 979)",
    },
    "cast": {
        "int-to-string": "CAST(i AS STRING)",
        "double-to-string": "CAST(x AS STRING)",
        "string-to-int": "CAST(digits AS INT)",
        "string-to-double": "CAST(digits AS DOUBLE)",
        "string-to-timestamp": ("CAST(stamp AS TIMESTAMP_NTZ)", "CAST(stamp AS TIMESTAMP)"),
        "double-to-decimal": "CAST(x AS DECIMAL(12, 3))",
        "date-to-string": "CAST(d AS STRING)",
    },
    "string": {
        "length": "length(s)",
        "upper": "upper(s)",
        "substring": "substring(s, 3, 8)",
        "concat": "s || '-' || w",
        "trim": "trim(s)",
        "lpad": "lpad(w, 16, '*')",
        "replace": "replace(s, 'ar', 'o')",
        "instr": "instr(s, 'ko')",
        "split_part": "split_part(s, ' ', 2)",
        "reverse": "reverse(s)",
        "translate": "translate(s, 'aei', 'xyz')",
        "levenshtein": "levenshtein(digits, '123456')",
        "like": "s LIKE '%ko%ta%'",
    },
    "regex": {
        "match": ("s RLIKE 'k[aeiou]+r.* t'", "regexp_matches(s, 'k[aeiou]+r.* t')"),
        "extract": "regexp_extract(s, ' (t[a-z]+)', 1)",
        "replace": ("regexp_replace(s, '[aeiou]n', '_')", "regexp_replace(s, '[aeiou]n', '_', 'g')"),
    },
    "date": {
        "year": "year(d)",
        "hour": "hour(ts)",
        "add": ("date_add(d, g)", "d + g"),
        "add_months": ("add_months(d, g)", "CAST(d + to_months(g) AS DATE)"),
        "diff": ("datediff(d, DATE '2010-01-01')", "d - DATE '2010-01-01'"),
        "trunc": "CAST(date_trunc('month', ts) AS DATE)",
        "last_day": "last_day(d)",
        "format": ("date_format(ts, 'dd/MM/yyyy HH:mm')", "strftime(ts, '%d/%m/%Y %H:%M')"),
        "parse": ("to_timestamp_ntz(stamp, 'yyyy-MM-dd HH:mm:ss')", "strptime(stamp, '%Y-%m-%d %H:%M:%S')"),
    },
    "array": {
        "size": ("size(a)", "len(a)"),
        "element": ("element_at(a, 1)", "a[1]"),
        "contains": "array_contains(a, 7)",
        "max": ("array_max(a)", "list_max(a)"),
        "sort": ("sort_array(a)[0]", "list_sort(a)[1]"),
        "distinct": ("size(array_distinct(a))", "len(list_distinct(a))"),
        "split": ("size(split(s, ' '))", "len(string_split(s, ' '))"),
        "join": ("array_join(array(w, digits), ',')", "array_to_string([w, digits], ',')"),
    },
    "lambda": {
        "transform": ("transform(a, e -> e * g)[0]", "list_transform(a, lambda e: e * g)[1]"),
        "filter": ("size(filter(a, e -> e > 50))", "len(list_filter(a, lambda e: e > 50))"),
        "aggregate": ("aggregate(a, 0, (total, e) -> total + e)", "list_reduce(a, lambda total, e: total + e)"),
    },
    "map": {
        "lookup": ("map(1, i, 2, id)[g % 3]", "MAP {1: i, 2: id}[g % 3]"),
        # With a plain column as the field, DuckDB builds no struct and answers from the file's statistics.
        "struct": ("named_struct('p', w, 'q', i + g).q", "{'p': w, 'q': i + g}.q"),
    },
    "json": {
        "get": ("get_json_object(doc, '$.user.name')", "json_extract_string(doc, '$.user.name')"),
        "parse": ("from_json(doc, 'id BIGINT').id", """from_json(doc, '{"id": "BIGINT"}').id"""),
        "write": ("to_json(named_struct('p', i, 'q', w))", "to_json({'p': i, 'q': w})::VARCHAR"),
    },
    "hash": {
        "md5": "md5(s)",
        "sha256": ("sha2(s, 256)", "sha256(s)"),
        "xxhash64": ("xxhash64(s, i) <> 0", "hash(s, i) <> 0"),
        "base64": ("base64(CAST(digits AS BINARY))", "base64(encode(digits))"),
        "hex": "hex(i)",
    },
    "url": {"encode": "url_encode(w)"},
}

AGGREGATES: Cases = {
    "sum": "sum(i)",
    "sum-decimal": "sum(m)",
    "avg": "avg(x)",
    "avg-nullable": "avg(n)",
    "min-max": "max(x) - min(x)",
    "max-string": "max(s)",
    "count_if": "count_if(n > 50)",
    "count-distinct": "count(DISTINCT i)",
    "approx_count_distinct": "approx_count_distinct(i) > 0",
    "stddev": "stddev(x)",
    "corr": "corr(x, i)",
    "median": "median(x)",
    "percentiles": ("percentile(x, array(0.1, 0.9))[1]", "quantile_cont(x, [0.1, 0.9])[2]"),
    "approx_percentile": ("approx_percentile(x, 0.5) > 0", "approx_quantile(x, 0.5) > 0"),
    "mode": "mode(w)",
    "max_by": "max_by(w, x)",
    "bit_xor": "bit_xor(i)",
    "collect_list": ("size(collect_list(i))", "len(list(i))"),
    "collect_set": ("size(collect_set(w))", "len(list(DISTINCT w))"),
    "listagg": "length(string_agg(w, ','))",
}

WINDOWS: Cases = {
    "row_number": "row_number() OVER (PARTITION BY g ORDER BY x)",
    "rank-tiny-partitions": "rank() OVER (PARTITION BY i ORDER BY x)",
    "lag": "x - lag(x) OVER (PARTITION BY g ORDER BY id)",
    "whole-partition": "x / avg(x) OVER (PARTITION BY g)",
    "running-sum": "sum(m) OVER (PARTITION BY g ORDER BY id)",
    "sum-of-10": "sum(x) OVER (ORDER BY id ROWS 9 PRECEDING)",
    "sum-of-100000": "sum(x) OVER (ORDER BY id ROWS 99999 PRECEDING)",
    "min-of-1000": "min(i) OVER (ORDER BY id ROWS 999 PRECEDING)",
    "range": "count(n) OVER (PARTITION BY g ORDER BY i RANGE 5000 PRECEDING)",
    "median-of-100": (
        "percentile(x, 0.5) OVER (ORDER BY id ROWS 99 PRECEDING)",
        "median(x) OVER (ORDER BY id ROWS 99 PRECEDING)",
    ),
}

GENERATORS: Cases = {"explode": ("explode(a)", "unnest(a)")}


def family(name: str, cases: Cases, template: str) -> list[Query]:
    pairs = {case: (text, text) if isinstance(text, str) else text for case, text in cases.items()}
    return [
        Query(f"{name}-{case}", template.format(ours), {"duckdb": template.format(theirs)})
        for case, (ours, theirs) in pairs.items()
    ]


def queries(_scale: float) -> list[Query]:
    each_row = "SELECT min(v), max(v), count(v) FROM (SELECT {} AS v FROM t) q"
    return [
        *(query for name, cases in SCALARS.items() for query in family(name, cases, each_row)),
        *family("generator", GENERATORS, each_row),
        *family("aggregate", AGGREGATES, "SELECT g, {} FROM t GROUP BY g"),
        *family("window", WINDOWS, each_row),
    ]


FUNCTIONS = Suite("functions", generate, queries, peers=("duckdb",), speedup=lambda _scale: None, worst_slowdown=2)
