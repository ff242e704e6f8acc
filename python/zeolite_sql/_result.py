"""What a statement gives."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._values import setting

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

SaveMode = Literal["error", "ignore", "overwrite", "append"]
FileFormat = Literal["parquet", "csv", "json", "text"]


class Result:
    """The rows of a statement. A query runs anew for each call that needs them."""

    __module__ = "zeolite_sql"

    def __init__(self, frame: _native.Frame) -> None:
        self._frame = frame

    @property
    def schema(self) -> list[tuple[str, str]]:
        """The name and the SQL type of each column."""
        return self._frame.schema()

    def count(self) -> int:
        """The number of rows."""
        return self._frame.count()

    def collect(self) -> list[Any]:
        """All the rows as named tuples. It needs pyarrow."""
        table = self.to_arrow()
        row = namedtuple("Row", table.column_names, rename=True)  # type: ignore[misc]
        return list(map(row._make, zip(*(column.to_pylist() for column in table.columns), strict=True)))

    def to_arrow(self) -> pyarrow.Table:
        """All the rows. Strings are `large_string`, and not the views that the stream protocol gives."""
        from ._arrow import table

        return table(self._frame.collect())

    def to_pandas(self) -> pandas.DataFrame:
        """All the rows, as pyarrow converts them."""
        return self.to_arrow().to_pandas()

    def to_polars(self) -> polars.DataFrame:
        """All the rows. It does not need pyarrow."""
        import polars

        return polars.DataFrame(self._frame.collect())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Starts the query, and gives its rows as they are read. Releasing the stream stops it."""
        return self._frame.stream()

    def show(self, rows: int = 20) -> None:
        """Prints the first rows as a table."""
        print(self._frame.render(rows, html=False), end="")

    def explain(
        self,
        mode: Literal["simple", "extended", "cost", "rules", "analyze"] = "simple",
        format: Literal["text", "json", "html"] = "text",
    ) -> str:
        """The plans of the query, as `EXPLAIN` gives them."""
        return _Plan(self._frame.explain(mode, format))

    def write(
        self,
        path: str | PathLike[str],
        *,
        format: FileFormat | None = None,
        mode: SaveMode = "error",
        partition_by: Sequence[str] = (),
        **options: object,
    ) -> None:
        """Writes one file if the path has an extension, and else a folder. A write that fails changes nothing.

        Partitions and appends always make a folder. `options` are Spark's, such as `compression` or `sep`.
        """
        self._frame.write(path, _writing(mode, format, partition_by, options))

    def write_table(
        self,
        name: str,
        *,
        format: FileFormat | None = None,
        mode: SaveMode = "error",
        partition_by: Sequence[str] = (),
        **options: object,
    ) -> None:
        """Makes a table of the rows, which lasts if the session has a warehouse."""
        self._frame.write_table(name, _writing(mode, format, partition_by, options))

    def __repr__(self) -> str:
        return f"Result[{', '.join(f'{name}: {type}' for name, type in self.schema)}]"

    def _repr_html_(self) -> str:
        return self._frame.render(20, html=True)


class _Plan(str):
    """A string that a prompt or a notebook shows line by line."""

    __repr__ = str.__str__


def _writing(mode: str, format: str | None, columns: Sequence[str], options: dict[str, object]) -> _native._Writing:
    columns = [columns] if isinstance(columns, str) else columns
    return mode, format, columns, [(key, setting(value)) for key, value in options.items()]
