"""Rows to and from pyarrow, pandas and Polars."""

import gc
import random
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from zeolite_sql import Error, Session

VALUES: dict[str, list[object]] = {
    "flag": [True, False],
    "number": [-(2**63), 0, 7],
    "real": [0.5, -1e300],
    "text": ["", "short", "a string that is too long to be inline 字"],
    "blob": [b"", b"\xff" * 20],
    "price": [Decimal("1.50"), Decimal("-123456789012345678901.25")],
    "day": [date(1900, 1, 1), date(2100, 12, 31)],
    "local": [datetime(1969, 1, 1, 1, 1, 1, 1)],
    "instant": [datetime(2024, 1, 1, tzinfo=UTC)],
    "span": [timedelta(days=-1, microseconds=5)],
    "list": [[], ["a", None, "another string of some length"]],
    "record": [{"a": 1, "b": "x"}, {"a": None, "b": None}],
}


@pytest.mark.parametrize("seed", range(5))
def test_random_slices_of_all_types_come_back_unchanged(session: Session, seed: int) -> None:
    choose = random.Random(seed)
    table = pa.table({name: choose.choices([*values, None], k=6000) for name, values in VALUES.items()})
    table = pa.concat_tables(table.slice(choose.randrange(1000), choose.choice([0, 3, 5000])) for _ in range(3))
    for rows in table, pl.DataFrame(table), table.to_reader():
        session.register("t", rows)
        assert session.sql("FROM t").to_arrow().to_pylist() == table.to_pylist()
    assert session.sql("FROM t").to_polars().to_dicts() == table.to_pylist()


def test_numbers_and_the_bytes_of_strings_are_not_copied(session: Session) -> None:
    before = pa.total_allocated_bytes()
    table = pa.table({"n": range(1000), "s": [f"a long string, number {n}" for n in range(1000)]})
    session.register("t", table)
    back = pa.table(session.sql("FROM t"))
    for name in table.column_names:
        assert back[name].chunk(0).buffers()[-1].address == table[name].chunk(0).buffers()[-1].address
    del table, back
    assert session.sql("SELECT max(s) FROM t").to_polars().item() == "a long string, number 999"
    session.sql("DROP VIEW t")
    gc.collect()
    assert pa.total_allocated_bytes() <= before


def test_pandas(session: Session) -> None:
    frame = pd.DataFrame({"k": pd.Categorical(["a", "b", "a"]), "x": [1.0, float("nan"), 3.0], "s": ["p", None, "r"]})
    session.register("t", frame.iloc[[2, 0, 1]])
    assert session.sql("SELECT k, count(x) FROM t GROUP BY k ORDER BY k").to_polars().rows() == [("a", 2), ("b", 0)]
    expected = frame.iloc[[2, 0, 1]].reset_index(drop=True).astype({"k": "str"})
    pd.testing.assert_frame_equal(session.sql("FROM t").to_pandas(), expected)
    session.register("t", frame.rename_axis("position"))
    assert session.sql("SELECT sum(position) FROM t").to_polars().item() == 3


def test_pyarrow_and_pandas_can_work_on_strings_at_any_depth(session: Session) -> None:
    result = session.sql(
        "SELECT s, array(s) AS a, map(s, array(binary(s))) AS m, struct(s) AS r FROM VALUES 'y', 'x' t(s)"
    )
    first = {"s": "x", "a": ["x"], "m": [("x", [b"x"])], "r": {"s": "x"}}
    assert result.to_arrow().sort_by("s").take([0]).to_pylist() == [first]
    assert list(result.to_pandas()["a"][0]) == ["y"]


def test_polars_own_types(session: Session) -> None:
    columns = {"c": pl.Series(["a"], dtype=pl.Categorical), "u": pl.Series([2**64 - 1], dtype=pl.UInt64), "n": [None]}
    session.register("t", pl.DataFrame(columns))
    assert session.sql("FROM t").to_arrow().to_pylist() == [{"c": "a", "u": 2**64 - 1, "n": None}]


def test_empty_results_keep_their_columns(session: Session) -> None:
    result = session.sql("SELECT id, 'a' AS s FROM range(0)")
    assert result.to_arrow().schema.types == [pa.int64(), pa.large_string()]
    assert result.to_polars().schema == {"id": pl.Int64, "s": pl.String}
    assert list(result.to_pandas().columns) == ["id", "s"]
    assert session.sql("CREATE TEMP VIEW v AS SELECT 1").to_arrow().shape == (0, 0)


def test_a_result_stays_a_query_in_its_own_session(session: Session) -> None:
    session.register("endless", session.sql("FROM range(1000000000000000)"))
    other = Session()
    other.register("few", session.sql("FROM endless LIMIT 3"))
    assert other.sql("SELECT sum(id) FROM few").to_polars().item() == 3


def test_what_is_no_table_is_refused(session: Session) -> None:
    for rows in [1], pl.DataFrame({"a": [1]}).lazy(), pa.chunked_array([[1]]):
        with pytest.raises(TypeError, match="not a table"):
            session.register("t", rows)  # type: ignore[arg-type, unused-ignore]


def test_a_failing_stream_registers_nothing(session: Session) -> None:
    def batches() -> Iterator[pa.RecordBatch]:
        yield pa.record_batch({"a": [1]})
        raise ValueError("the tape broke")

    with pytest.raises(Error, match="the tape broke"):
        session.register("t", pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int64()}), batches()))
    with pytest.raises(Error, match="TABLE_OR_VIEW_NOT_FOUND"):
        session.sql("FROM t")


def test_an_error_reaches_the_reader_of_a_stream(session: Session) -> None:
    result = session.sql("SELECT if(id < 50000, id, raise_error(?)) FROM range(60000)", ["no\0more"])
    with pytest.raises(pa.ArrowInvalid, match=r"USER_RAISED_EXCEPTION.*no\\0more"):
        pa.table(result)


def test_a_later_change_to_a_pandas_frame_is_not_seen(session: Session) -> None:
    frame = pd.DataFrame({"n": [1, 2]})
    session.register("t", frame)
    frame.loc[0, "n"] = 40
    assert session.sql("SELECT sum(n) FROM t").collect() == [(3,)]
