"""Spark's SQL over Parquet, CSV, JSON and Arrow, with no JVM.

>>> Session().sql("SELECT sum(id) AS total FROM range(?)", [10]).to_arrow().to_pylist()
[{'total': 45}]
"""

from ._errors import Error
from ._native import __version__
from ._result import Result
from ._session import Session

__all__ = ["Error", "Result", "Session", "__version__"]
