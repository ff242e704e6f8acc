"""The benchmark suites, by name."""

from . import frames, functions, logs, small, text, tpc, writing

SUITES = {
    suite.name: suite
    for suite in (
        tpc.TPCH,
        tpc.TPCH_ZSTD,
        tpc.TPCDS,
        logs.LOGS,
        frames.FRAMES,
        text.TEXT,
        writing.WRITING,
        small.SMALL,
        functions.FUNCTIONS,
    )
}
