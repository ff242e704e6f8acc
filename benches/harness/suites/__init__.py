"""The benchmark suites, by name."""

from . import frames, functions, logs, small, text, tpc

SUITES = {
    suite.name: suite
    for suite in (
        tpc.TPCH,
        tpc.TPCH_ZSTD,
        tpc.TPCDS,
        logs.LOGS,
        frames.FRAMES,
        text.TEXT,
        small.SMALL,
        functions.FUNCTIONS,
    )
}
