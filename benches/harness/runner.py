"""Runs one query on every engine."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from .answers import Reference, check
from .model import Failure, Options, Output, Query, Timing
from .peers import Peer, Worker
from .processes import Zeolite
from .reference import save_reference
from .report import Outcome, Row
from .writing import check_file


@dataclass
class Runner:
    options: Options
    zeolite: Zeolite
    oracle: Worker | None
    """Computes the references, unless answers go unchecked."""
    peers: Sequence[Peer]
    saved: Path
    """Holds the references and the peers' times. Whatever is there is reused."""

    def run(self, query: Query) -> Row:
        rows: int | None = None
        ours: Outcome
        try:
            if query.output:
                ours = self.write(query.sql, query.output)
            else:
                reference = self.reference(self.oracle, query) if self.oracle else None
                rows = reference.count if reference else None
                answer, ours = self.zeolite.run(query)
                if reference:
                    check(answer, reference)
        except Failure as failure:
            ours = failure
        return Row(query.name, ours, {peer.name: self.time_peer(peer, query, rows) for peer in self.peers})

    def write(self, sql: str, output: Output) -> Timing:
        scratch = self.zeolite.launcher.scratch
        path = scratch / f"zeolite.{output.format}"
        try:
            timing = self.zeolite.write(sql, output, path)
            if self.oracle:
                self.oracle.call(check_file, self.options, scratch, sql, output, path)
            return timing
        finally:
            path.unlink(missing_ok=True)

    def path(self, engine: str, query: Query, *others: object) -> Path:
        """A file name that changes with anything that the result depends on."""
        data = self.options.data
        package = "pyspark" if engine == "spark" else engine
        key = (version(package), query.statements(engine), str(data), data.stat().st_mtime_ns, others)
        return self.saved / f"{data.name}-{query.name}-{engine}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"

    def reference(self, oracle: Worker, query: Query) -> Reference:
        path, scratch = self.path("duckdb", query), self.zeolite.launcher.scratch
        if not path.exists():
            try:
                oracle.call(save_reference, self.options, scratch, query.statements("duckdb")[-1], path)
            except Failure as failure:
                raise Failure(f"no reference from DuckDB: {failure}") from failure
        return Reference.load(path)

    def time_peer(self, peer: Peer, query: Query, rows: int | None) -> Outcome:
        budget = [self.options.budget] if self.options.budget else []
        path = self.path(peer.name, query, self.options.threads, query.cold, *budget)
        if not path.exists():
            try:
                path.write_text(json.dumps(asdict(peer.time(query))))
            except Failure as failure:
                path.write_text(json.dumps(str(failure)))
        saved = json.loads(path.read_text())
        if isinstance(saved, str):
            return Failure(saved)
        timing = Timing(**saved)
        return timing if rows in (None, timing.rows) else Failure(f"{timing.rows} rows, not {rows}")
