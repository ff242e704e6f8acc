"""A peer's work on a feature. As a program it does that once, and imports little besides the peer."""

import pickle
import sys
from functools import cache
from pathlib import Path

from .. import engines, writing
from ..model import Options, Query


@cache
def session(peer: str, options: Options, scratch: Path, sql: str) -> engines.Engine:
    return engines.ENGINES[peer](engines.find_tables(options.data, sql), options.threads, scratch)


def work(peer: str, options: Options, feature: Query, output: Path) -> object:
    if feature.output:
        return writing.warm_writer(peer, options, output.parent)(feature.sql, feature.output, output)
    return session(peer, options, output.parent, feature.sql)(feature.sql)


if __name__ == "__main__":
    work(*pickle.loads(Path(sys.argv[1]).read_bytes()))
