"""Where queries start."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING

from . import _native
from ._functions import Function
from ._result import FileFormat, Result
from ._values import parameter, setting, table

if TYPE_CHECKING:
    from ._native import _Stream


class Session:
    """Tables, functions and settings. Any number of threads may use one session at once."""

    __module__ = "zeolite_sql"

    def __init__(
        self,
        *,
        master: str = "local[*]",
        data: str | PathLike[str] | None = None,
        warehouse: str | PathLike[str] | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        """`data` is a file, or a folder of files and subfolders, each of which becomes a table. `warehouse` keeps what
        `CREATE` makes, and `settings` are those of `SET`. `master` is `local[N]` for so many threads, or `ray` for the
        cluster that the environment names.
        """
        self._native = _native.Session(warehouse)
        self._functions: dict[str, Function] = {}
        self._native.set_master(master, self._functions)
        for key, value in (settings or {}).items():
            self._native.set(key, setting(value))
        if data is not None:
            self._native.register_folder(data)

    def sql(self, query: str, params: Sequence[object] | Mapping[str, object] | None = None) -> Result:
        """Runs one statement, with a value for each `?` in turn or for each `:name`.

        A query is checked now and runs when its rows are asked for; anything else runs now.
        """
        if isinstance(params, str | bytes):
            raise TypeError("params must be a list or a dict of values")
        params = () if params is None else params
        names, values = (list(params), params.values()) if isinstance(params, Mapping) else ([], params)
        return Result(self._native.sql(query, [parameter(value) for value in values], names))

    def read(
        self,
        *paths: str | PathLike[str],
        format: FileFormat | None = None,
        schema: str | None = None,
        **options: object,
    ) -> Result:
        """Files, folders, globs or URLs as one table, which `register` can name.

        `schema` declares the columns, as in `id INT, name STRING`. `options` are Spark's, such as `sep`.
        """
        return Result(self._native.read(paths, format, schema, [(key, setting(it)) for key, it in options.items()]))

    def register(self, name: str, rows: _Stream) -> None:
        """Makes a temporary view, in place of any of that name, of a pandas, Polars or pyarrow table, or of whatever
        else has the Arrow C stream protocol. A `Result` of this session stays a query; anything else is read now.
        """
        if isinstance(rows, Result) and rows._frame.belongs_to(self._native):
            return rows._frame.create_view(name)
        self._native.read_arrow(table(rows)).create_view(name)

    def register_function(
        self, name: str, function: Callable[..., object], parameters: Sequence[str], returns: str
    ) -> None:
        """Lets SQL call `function`, whose `parameters` and result have these SQL types. It needs pyarrow.

        The function gets a pyarrow array for each argument, NULLs included, and gives an array of the same length, or
        what `pyarrow.array` makes one of. Equal arguments must give equal results. A name can be registered again
        only with the same types.
        """
        if isinstance(parameters, str):
            raise TypeError("parameters must be a list of SQL types")
        name, functions = name.lower(), self._functions
        new, old = Function(name, function, tuple(parameters), returns), functions.get(name)
        if old is None or (old.parameters, old.returns) != (new.parameters, new.returns):
            self._native.register_function(name, lambda arguments: functions[name](arguments), new.parameters, returns)
        functions[name] = new

    def interrupt_all(self) -> None:
        """Stops the queries that other threads are running, which raise a `QUERY_CANCELLED` error."""
        self._native.interrupt_all()
