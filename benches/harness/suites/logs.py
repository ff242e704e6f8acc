"""A web server's log: skewed keys, NULLs, URLs and phrases. Scale 1 has 20 million rows."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..model import PEERS, Query, Suite
from .generation import Integers, joined, phrases, row_groups, scattered, skewed, vocabulary, with_nulls, write_parquet

ROWS = 20_000_000
DAYS = 90


def generate(folder: Path, scale: float) -> None:
    random, rows = np.random.default_rng(1), int(ROWS * scale)
    words, pages = vocabulary(random, 50_000), rows // 5
    hosts = joined("https://", words.take(skewed(random, 5000, pages)), ".example/")
    urls = joined(hosts, phrases(random, words, 3, pages, "/"), "?item=", random.integers(100_000, size=pages))
    searches = phrases(random, words, 3, rows // 10)
    agents = joined("Mozilla/5.0 (", phrases(random, words, 4, 500, "; "), ") Version/", np.arange(500) % 40)
    countries = pa.array(a + b for a in "ABCDEFGHIJKLMN" for b in "AEIOULNRSTZ")

    def hits(numbers: Integers) -> pa.Table:
        size = len(numbers)
        users = skewed(random, rows, size)
        seconds = numbers * (DAYS * 86_400) // rows + random.integers(60, size=size)
        statuses = random.choice(
            [200, 304, 301, 404, 403, 500, 503], size, p=[0.8, 0.1, 0.03, 0.05, 0.01, 0.007, 0.003]
        )
        return pa.table(
            {
                "id": numbers,
                "request_id": scattered(numbers),
                "ts": (np.datetime64("2025-01-01") + seconds.astype("timedelta64[s]")).astype("datetime64[us]"),
                "user_id": with_nulls(random, scattered(users), 0.05),
                "country": with_nulls(random, countries.take(skewed(random, len(countries), size)), 0.02),
                "method": pc.take(["GET", "POST", "PUT", "HEAD", "DELETE"], skewed(random, 5, size)),
                "status": statuses.astype(np.int32),
                "bytes": random.lognormal(8, 1.5, size).astype(np.int64),
                "latency": with_nulls(random, random.lognormal(3, 1, size).round(3), 0.03),
                "url": urls.take(skewed(random, pages, size)),
                "referrer": with_nulls(random, urls.take(skewed(random, pages, size)), 0.6),
                "agent": agents.take(skewed(random, len(agents), size)),
                "phrase": with_nulls(random, searches.take(skewed(random, len(searches), size)), 0.7),
            }
        )

    write_parquet(folder / "hits.parquet", map(hits, row_groups(rows)))


def top(key: str, where: str = "", also: str = "") -> str:
    return f"SELECT {key}, count(*) AS n{also} FROM hits {where} GROUP BY {key} ORDER BY n DESC LIMIT 10"


def by(expression: str, aggregates: str = "count(*) AS n", where: str = "") -> str:
    return f"SELECT {expression} AS k, {aggregates} FROM hits {where} GROUP BY {expression} ORDER BY k"


def queries(scale: float) -> list[Query]:
    middle = int(ROWS * scale) // 2
    request, user = scattered(np.array([middle, 5000]))
    pattern, host = "/[a-z]+ro/[a-z]+[?]item=[0-9]{4}$", "^https://([^/]+)/.*$"
    matching = "SELECT count(*) FROM hits WHERE "
    hosts = "SELECT host, count(*) AS n FROM (SELECT {} AS host FROM hits WHERE referrer IS NOT NULL) t "
    hosts += "GROUP BY host ORDER BY n DESC LIMIT 10"
    texts = {
        "totals": "SELECT count(*) AS n, count(user_id) AS u, sum(bytes) AS b, avg(latency) AS l, max(ts) FROM hits",
        "filtered": "SELECT count(*) AS n, sum(bytes) AS b FROM hits WHERE status >= 400 AND latency > 100",
        "few-groups": by("status", "count(*) AS n, avg(latency) AS mean, max(bytes) AS most"),
        "few-strings": top("country, method", also=", sum(bytes) AS b"),
        "long-strings": top("agent", also=", avg(latency) AS mean"),
        "many-users": top("user_id", also=", sum(bytes) AS b"),
        "many-urls": top("url"),
        "many-phrases": top("phrase", "WHERE phrase IS NOT NULL"),
        "many-pairs": top("user_id, phrase"),
        "unique-keys": "SELECT request_id, sum(bytes) AS b FROM hits GROUP BY request_id ORDER BY b DESC LIMIT 10",
        "distinct-users": "SELECT count(DISTINCT user_id) FROM hits",
        "distinct-phrases": "SELECT count(DISTINCT phrase) FROM hits",
        "distinct-grouped": by("country", "count(DISTINCT user_id) AS users, sum(bytes) AS b"),
        "like": matching + "url LIKE '%kilo%'",
        "like-grouped": top("phrase", "WHERE url LIKE '%/ta%?item=1%' AND phrase NOT LIKE 'ba%'", ", min(url) AS u"),
        "string-functions": by("upper(substr(phrase, 1, 2))", "avg(length(url)) AS mean", "WHERE phrase IS NOT NULL"),
        "hours": by("extract(hour FROM ts)", "count(*) AS n, avg(latency) AS mean"),
        "days": by("CAST(ts AS DATE)", "sum(CASE WHEN status >= 500 THEN 1 ELSE 0 END) AS errors"),
        "time-range": top("url", "WHERE ts >= CAST('2025-02-10' AS DATE) AND ts < CAST('2025-02-13' AS DATE)"),
        "top-wide": "SELECT * FROM hits ORDER BY latency DESC NULLS LAST LIMIT 10",
        "top-wide-filtered": "SELECT * FROM hits WHERE url LIKE '%kilo%' ORDER BY bytes DESC, id LIMIT 100",
        "top-strings": "SELECT phrase FROM hits WHERE phrase IS NOT NULL ORDER BY phrase LIMIT 10",
        "lookup-sorted": f"SELECT * FROM hits WHERE id = {middle}",
        "lookup-scattered": f"SELECT * FROM hits WHERE request_id = {request}",
        "lookup-user": f"SELECT ts, url FROM hits WHERE user_id = {user} ORDER BY ts",
    }
    replaced = {peer: hosts.format(f"regexp_replace(referrer, '{host}', '\\1')") for peer in PEERS}
    return [
        *(Query(name, sql) for name, sql in texts.items()),
        Query(
            "regex-match",
            f"{matching} regexp_like(url, '{pattern}')",
            {"duckdb": f"{matching} regexp_matches(url, '{pattern}')"},
        ),
        Query("regex-replace", hosts.format(f"regexp_replace(referrer, '{host}', '$1')"), replaced),
    ]


LOGS = Suite("logs", generate, queries)
