"""The table of times, and how it stands against the targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from .model import Failure, Suite, Timing

Outcome = Timing | Failure
MEGABYTE = 1 << 20
LARGEST_FILE = 1.1
"""The target for the size of a file over that of the fastest peer's."""


@dataclass(frozen=True)
class Row:
    name: str
    ours: Outcome
    peers: dict[str, Outcome]

    def speedup(self, peers: Sequence[str]) -> float | None:
        """The fastest time of these peers over ours."""
        times = [outcome.seconds for peer in peers if isinstance(outcome := self.peers[peer], Timing)]
        return min(times) / self.ours.seconds if times and isinstance(self.ours, Timing) else None

    def size_ratio(self) -> float | None:
        """The size of our file over that of the fastest peer's."""
        written = [it for it in self.peers.values() if isinstance(it, Timing) and it.file_bytes]
        fastest = min(written, key=lambda timing: timing.seconds, default=None)
        return self.ours.file_bytes / fastest.file_bytes if fastest and isinstance(self.ours, Timing) else None


class Report:
    def __init__(self, suite: Suite, scale: float, peers: Sequence[str], names: Sequence[str]) -> None:
        self.suite, self.scale, self.peers = suite, scale, peers
        self.width = max(map(len, [*names, "query"]))
        self.rows: list[Row] = []
        self.line("query", ["zeolite", "peak MB", *peers, *(["speedup"] if peers else [])])

    def line(self, name: str, cells: Sequence[str], note: str = "") -> None:
        print(f"{name:{self.width}}{''.join(f'{cell:>12}' for cell in cells)}  {note}".rstrip(), flush=True)

    def add(self, row: Row) -> None:
        self.rows.append(row)
        outcomes = {"zeolite": row.ours} | row.peers
        ours, *theirs = (f"{it.seconds:.3f}" if isinstance(it, Timing) else "failed" for it in outcomes.values())
        peak = f"{row.ours.peak_bytes // MEGABYTE}" if isinstance(row.ours, Timing) else ""
        speedup = row.speedup(self.peers)
        notes = [
            f"{name}: {it}"[: 70 if name in row.peers else 600]
            for name, it in outcomes.items()
            if isinstance(it, Failure)
        ]
        self.line(row.name, [ours, peak, *theirs, f"{speedup:.2f}x" if speedup else ""], "; ".join(notes))
        sizes = [it.file_bytes if isinstance(it, Timing) else 0 for it in outcomes.values()]
        if any(sizes):
            ours, *theirs = (f"{size / MEGABYTE:.1f} MB" if size else "" for size in sizes)
            self.line("", [ours, "", *theirs])

    def failures(self) -> list[str]:
        return [row.name for row in self.rows if isinstance(row.ours, Failure)]

    def summarize(self) -> None:
        ours, failed = [row.ours for row in self.rows if isinstance(row.ours, Timing)], self.failures()
        print(f"\n{len(ours)} of {len(self.rows)} queries passed" + (f"; failed: {' '.join(failed)}" if failed else ""))
        if not ours:
            return
        seconds, peak = [timing.seconds for timing in ours], max(timing.peak_bytes for timing in ours)
        print(f"zeolite: geometric mean {geometric_mean(seconds):.3f} s, total {sum(seconds):.2f} s")
        target = self.suite.speedup(self.scale)
        for peer in self.peers:
            if speedups := [speedup for row in self.rows if (speedup := row.speedup([peer]))]:
                mean = geometric_mean(speedups)
                aim = verdict(f"{target}x", mean >= target) if target else ""
                total = sum(run.seconds for row in self.rows if isinstance(run := row.peers[peer], Timing))
                print(f"against {peer} (total {total:.2f} s): {mean:.2f}x over {len(speedups)} queries{aim}")
        if slowdowns := sorted((1 / speedup, row.name) for row in self.rows if (speedup := row.speedup(self.peers))):
            limit = self.suite.worst_slowdown
            slow = [f"{name} ({slowdown:.2f}x)" for slowdown, name in reversed(slowdowns) if slowdown > limit]
            print(f"over {limit:.2f}x the fastest peer's time: {', '.join(slow) or 'none'}{verdict('none', not slow)}")
        if ratios := [(ratio, row.name) for row in self.rows if (ratio := row.size_ratio())]:
            large = [f"{name} ({ratio:.2f}x)" for ratio, name in ratios if ratio > LARGEST_FILE]
            print(f"over {LARGEST_FILE}x that peer's size: {', '.join(large) or 'none'}{verdict('none', not large)}")
        theirs = max(
            (it.peak_bytes for row in self.rows if isinstance(it := row.peers.get("duckdb"), Timing)), default=0
        )
        aim = verdict(f"DuckDB's {theirs // MEGABYTE} MB", peak <= theirs) if theirs else ""
        print(f"peak memory: {peak // MEGABYTE} MB{aim}")


def verdict(target: str, is_met: bool) -> str:
    return f"  [target {target}: {'met' if is_met else 'MISSED'}]"
