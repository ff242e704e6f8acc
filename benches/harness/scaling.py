"""How Zeolite's time follows the number of threads and the size of the data."""

from collections.abc import Sequence
from dataclasses import dataclass

from .model import Query
from .processes import Zeolite
from .report import verdict

LONG_SECONDS = 1.0
"""Threads count only for queries that take this long on one."""
EFFICIENCY = 0.9
GROWTH = 12.0


@dataclass(frozen=True)
class Scaling:
    name: str
    one_thread: float
    all_threads: float
    tenth_of_data: float

    @property
    def speedup(self) -> float:
        return self.one_thread / self.all_threads

    @property
    def growth(self) -> float:
        return self.all_threads / self.tenth_of_data


def measure(runs: Sequence[tuple[Zeolite, Sequence[Query]]], threads: int) -> None:
    """`runs` are for one thread, for all, and for all on a tenth of the data."""
    engines, rows = [engine for engine, _ in runs], []
    print(f"{'query':24}{'1 thread':>12}{f'{threads} threads':>12}{'speedup':>12}{'a tenth':>12}{'growth':>12}")
    for queries in zip(*(queries for _, queries in runs), strict=True):
        row = Scaling(queries[0].name, *(it.time(query).seconds for it, query in zip(engines, queries, strict=True)))
        rows.append(row)
        times = f"{row.one_thread:12.3f}{row.all_threads:12.3f}{row.speedup:11.2f}x{row.tenth_of_data:12.3f}"
        print(f"{row.name:24}{times}{row.growth:11.1f}x", flush=True)
    long, least = [row for row in rows if row.one_thread > LONG_SECONDS], EFFICIENCY * threads
    slow = [f"{row.name} ({row.speedup:.2f}x)" for row in long if row.speedup < least]
    print(f"\nof {len(long)} long queries, under {least}x: {', '.join(slow) or 'none'}{verdict('none', not slow)}")
    steep = [f"{row.name} ({row.growth:.1f}x)" for row in rows if row.growth > GROWTH]
    print(f"over {GROWTH}x the time of a tenth: {', '.join(steep) or 'none'}{verdict('none', not steep)}")
