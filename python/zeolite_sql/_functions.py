"""Python functions that SQL calls."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._native import Batches, _Stream


@dataclass(frozen=True)
class Function:
    """What `Session.register_function` was given."""

    name: str
    body: Callable[..., object]
    parameters: tuple[str, ...]
    returns: str

    def __call__(self, arguments: Batches) -> _Stream:
        import pyarrow as pa

        from ._arrow import table

        result = self.body(*(column.chunk(0) for column in table(arguments).columns))
        if isinstance(result, str | bytes):
            raise TypeError("it must give a value for each row, not one string")
        if isinstance(result, pa.ChunkedArray):
            result = result.combine_chunks()
        batch: _Stream = pa.record_batch([result if isinstance(result, pa.Array) else pa.array(result)], ["result"])
        return batch
