"""The benchmark suites, by name."""

from . import frames, functions, logs, small, tpc

SUITES = {
    suite.name: suite
    for suite in (tpc.TPCH, tpc.TPCH_ZSTD, tpc.TPCDS, logs.LOGS, frames.FRAMES, small.SMALL, functions.FUNCTIONS)
}
