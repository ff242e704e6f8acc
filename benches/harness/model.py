"""What a benchmark consists of, and what running one gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

PEERS = ("duckdb", "polars", "datafusion")


class Failure(Exception):
    """An engine did not answer a query, or answered it wrongly."""


@dataclass(frozen=True)
class Output:
    """A kind of file."""

    format: str
    compression: str | None = None


@dataclass(frozen=True)
class Query:
    name: str
    sql: str
    """Spark SQL. Statements are separated by `;` and a newline, and the last one gives the answer."""
    dialects: Mapping[str, str] = field(default_factory=dict)
    """The text for each peer that needs another."""
    cold: bool = False
    """The peers are timed as whole processes too."""
    output: Output | None = None
    """The rows are written to a file of this kind."""

    def statements(self, peer: str) -> list[str]:
        return self.dialects.get(peer, self.sql).replace("`", '"').split(";\n")


@dataclass(frozen=True)
class Suite:
    name: str
    generate: Callable[[Path, float], None]
    """Fills an empty folder with the tables at a scale: a Parquet, CSV or JSON Lines file, or a folder, for each."""
    queries: Callable[[float], list[Query]]
    scale: float = 1
    peers: tuple[str, ...] = PEERS
    speedup: Callable[[float], float | None] = lambda _scale: 1.5
    """The target for the geometric mean against each peer, at a scale."""
    worst_slowdown: float = 1.25
    """The target for any one query against the fastest peer."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int
    rows: int
    file_bytes: int = 0


@dataclass(frozen=True)
class Options:
    """How every engine is run."""

    data: Path
    threads: int
    runs: int
    timeout: float
    memory_limit: int
    budget: int | None = None
    """The bytes beyond which Zeolite and DuckDB are told to spill."""
