"""The features from Python. As a program, under `.ci/loopback`, it runs them on a Ray cluster of one-core nodes."""

import pickle
import sys
from functools import cache
from pathlib import Path
from typing import Any

from ..model import Options, Query
from .timing import Result, in_session

GIGABYTE = 1 << 30


@cache
def session(master: str, data: Path) -> Any:  # noqa: ANN401 (the package is built after the types are checked)
    from zeolite_sql import Session

    return Session(master=master, data=data)


def measure(master: str, options: Options, feature: Query, output: Path) -> Result:
    warm = session(master, options.data)

    def work() -> object:
        rows = warm.sql(feature.sql)
        return rows.write(output) if feature.output else rows.to_arrow()

    return in_session(work, feature, output)


def on_ray(cases: list[tuple[Options, Query]], scratch: Path) -> list[Result]:
    import local_cluster

    options = cases[0][0]
    with local_cluster.nodes(options.threads, memory=6 * GIGABYTE, store=2 * GIGABYTE):
        # Each node starts its worker process.
        session("ray", options.data).sql("SELECT sum(hash(id)) FROM range(100000000)").to_arrow()
        # A folder, since one file is written by the driver alone.
        return [measure("ray", *case, scratch / "from-ray") for case in cases]


if __name__ == "__main__":
    letter = Path(sys.argv[1])
    letter.write_bytes(pickle.dumps(on_ray(pickle.loads(letter.read_bytes()), letter.parent)))
