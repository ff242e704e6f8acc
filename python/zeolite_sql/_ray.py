"""Ray as the engine's cluster. This submits tasks and passes references; what the tasks hold is the engine's affair."""

from __future__ import annotations

import logging
import signal
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import ray

from . import _native
from ._functions import Function
from ._session import Session

if TYPE_CHECKING:
    from ._native import _Stream

Reference = Any

# Ray sends a result that is smaller than this to the driver, and keeps it there.
SMALLEST_STORED = 100 << 10


class Cluster:
    """Its methods are those of the Rust trait `Cluster`."""

    def __init__(self, functions: Mapping[str, Function]) -> None:
        if not ray.is_initialized():
            join()
        self._functions = functions
        self._run = ray.remote(num_cpus=1, max_retries=4)(run_task)

    def capacity(self) -> tuple[int, int | None]:
        """The cores of all nodes, and the least memory that any of those cores has."""
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
        shares = [int(node["memory"] / node["CPU"]) for node in nodes if "memory" in node]
        return sum(int(node["CPU"]) for node in nodes), min(shares, default=None)

    def put(self, block: _Stream) -> Reference:
        return ray.put(buffer_of(block))

    def submit(
        self, plan: bytes, settings: bytes, inputs: list[Reference], outputs: int, functions: list[str]
    ) -> list[Reference]:
        called = [self._functions[name] for name in functions]
        blocks = self._run.options(num_returns=outputs).remote(plan, settings, outputs, called, *inputs)
        return blocks if outputs > 1 else [blocks]

    def get(self, block: Reference, seconds: float) -> _Stream | None:
        ready, _ = ray.wait([block], timeout=seconds)
        return stream_of(ray.get(block)) if ready else None

    def cancel(self, block: Reference) -> None:
        ray.cancel(block)


def join() -> None:
    handler = signal.getsignal(signal.SIGTERM)
    # "auto" is the cluster that RAY_ADDRESS names, or else one that runs here. It never starts one.
    ray.init(address="auto", logging_level=logging.ERROR)
    # Ray's own handler is Python code, which would wait for the `zeolite` command to end.
    if signal.getsignal(signal.SIGTERM) is not handler:
        signal.signal(signal.SIGTERM, handler)


def run_task(plan: bytes, settings: bytes, outputs: int, functions: list[Function], *inputs: pa.Buffer) -> object:
    # Ray cancels a task through Python's handler of SIGINT, which a node started as a shell's background job lacks.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    session = Session()
    for function in functions:
        session.register_function(function.name, function.body, function.parameters, function.returns)
    blocks = _native.run_task(session._native, plan, settings, [stream_of(block) for block in inputs], outputs)
    return stored(blocks) if outputs > 1 else buffer_of(next(blocks))


def stored(blocks: Iterator[_Stream]) -> Iterator[pa.Buffer]:
    """Ray stores each block before the next is made. Only the report, and blocks without rows, go to the driver."""
    yield buffer_of(next(blocks))
    for block in map(buffer_of, blocks):
        is_short = 0 < block.size < SMALLEST_STORED
        yield pa.py_buffer(block.to_pybytes().ljust(SMALLEST_STORED, b"\0")) if is_short else block


# Bytes cross to and from the engine as a column of them, and Ray shares a pyarrow buffer: neither copies.


def buffer_of(block: _Stream) -> pa.Buffer:
    column = pa.RecordBatchReader.from_stream(block).read_next_batch().column(0)
    return column.buffers()[1] if len(column) else pa.py_buffer(b"")


def stream_of(block: pa.Buffer) -> _Stream:
    batch = pa.record_batch([pa.Array.from_buffers(pa.uint8(), block.size, [None, block])], ["bytes"])
    # The batch's own stream would leave it out if it had no rows.
    stream: _Stream = pa.RecordBatchReader.from_batches(batch.schema, [batch])
    return stream
