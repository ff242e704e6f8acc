"""Statements, parameters, errors, printing and writing."""

import json
import pickle
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from zeolite_sql import Error, Session


@pytest.mark.parametrize(
    ("value", "sql_type"),
    [
        (None, "void"),
        (True, "boolean"),
        (-(2**31), "int"),
        (2**31, "bigint"),
        (np.int64(7), "int"),
        (-(10**37), "decimal(38,0)"),
        (0.1, "double"),
        (float("inf"), "double"),
        ("'; DROP TABLE t; -- ${x} \0 字", "string"),
        (b"\xff\0", "binary"),
        (Decimal("-0.050"), "decimal(3,3)"),
        (Decimal("1E+3"), "decimal(4,0)"),
        (Decimal(0), "decimal(1,0)"),
        (date(1, 2, 3), "date"),
        (time(1, 2, 3, 4), "time(6)"),
        (datetime(1969, 12, 31, 23, 59, 59, 999999), "timestamp_ntz"),
        (datetime(2024, 3, 1, tzinfo=timezone(timedelta(hours=5, minutes=30))), "timestamp"),
        (timedelta(days=-3, microseconds=1), "interval day to second"),
        ([[date(2020, 1, 1), None], []], "array<array<date>>"),
        (np.True_, "boolean"),
        (np.array([5]), "array<int>"),
    ],
)
def test_a_parameter_comes_back_as_it_was(session: Session, value: object, sql_type: str) -> None:
    for result in session.sql("SELECT ? AS v", [value]), session.sql("SELECT :v AS v", {"v": value}):
        assert result.schema == [("v", sql_type)]
        assert result.to_arrow().to_pylist() == [{"v": value}]


def test_parameters_can_be_maps_and_names(session: Session) -> None:
    result = session.sql("SELECT ?['b'] AS v FROM IDENTIFIER(?) LIMIT 1", [{"a": 1, "b": 2}, "airlines"])
    assert result.to_arrow().to_pylist() == [{"v": 2}]


def test_bad_parameters_are_refused(session: Session) -> None:
    for params in [object()], [Decimal("NaN")], [time(tzinfo=UTC)], [np.datetime64(1, "ns")], "text":
        with pytest.raises(TypeError):
            session.sql("SELECT ?", params)
    with pytest.raises(Error, match="UNBOUND_SQL_PARAMETER"):
        session.sql("SELECT :a", {"b": 1})
    with pytest.raises(Error, match="PRECISION") as caught:
        session.sql("SELECT ?, 'a statement that is longer than the cast'", [10**38])
    assert caught.value.span is None


def test_an_error_has_its_class_and_its_place_in_characters(session: Session) -> None:
    statement = "SELECT '字字',\n  '字' || carier FROM airlines"
    with pytest.raises(Error) as caught:
        session.sql(statement)
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert (error.error_class, error.line, error.column) == ("UNRESOLVED_COLUMN", 2, 10)
        assert error.span is not None
        assert statement[slice(*error.span)] == "carier"


def test_a_query_runs_only_when_it_is_read(session: Session) -> None:
    result = session.sql("SELECT 1 / (id - 5) FROM range(10)")
    for read in result.to_arrow, result.to_pandas, result.to_polars, result.show:
        with pytest.raises(Error) as caught:
            read()
        assert caught.value.error_class == "DIVIDE_BY_ZERO"


def test_bad_settings_and_folders_are_refused(tmp_path: Path) -> None:
    with pytest.raises(Error, match="threads"):
        Session(settings={"zeolite.threads": "many"})
    with pytest.raises(Error, match="PATH_NOT_FOUND"):
        Session(data=tmp_path / "missing")


def test_show_prints_only_the_first_rows(session: Session, capsys: pytest.CaptureFixture[str]) -> None:
    session.sql("FROM range(1000000000000000)").show(2)
    assert capsys.readouterr().out.endswith("│      1 │\n└────────┘\nonly showing top 2 rows\n")
    session.sql("EXPLAIN SELECT 1").show()
    assert capsys.readouterr().out.startswith("== Physical Plan ==\n")


def test_a_notebook_gets_a_table_in_which_text_stays_text(session: Session) -> None:
    result = session.sql("SELECT '<script>&' AS `<b>`, id FROM range(100)")
    html = result._repr_html_()
    assert html.count("<tr>") == 21
    assert "&lt;script&gt;&amp;" in html
    assert "<b>" not in html
    assert repr(result) == "Result[<b>: string, id: bigint]"
    assert session.sql("EXPLAIN SELECT '<i>'")._repr_html_().count("<") == 2
    assert session.sql("CREATE TEMP VIEW v AS SELECT 1")._repr_html_() == ""


def test_explain(session: Session) -> None:
    result = session.sql("SELECT id FROM range(10) WHERE id > 6")
    assert "== Optimized Logical Plan ==" in result.explain("extended")
    assert json.loads(result.explain("analyze", "json"))["physical"]["metrics"]["rows"] == 3
    with pytest.raises(ValueError, match="the mode must be"):
        result.explain("all")  # type: ignore[arg-type]


def test_write_makes_files_and_folders(session: Session, tmp_path: Path) -> None:
    result, file = session.sql("SELECT id, id % 2 AS odd FROM range(3)"), tmp_path / "numbers.csv"
    result.write(file, sep=";", header=False)
    assert file.read_text() == "0;0\n1;1\n2;0\n"
    with pytest.raises(Error, match="PATH_ALREADY_EXISTS"):
        result.write(file)
    result.write(file, mode="overwrite", header=True)
    assert file.read_text().startswith("id,odd\n")
    result.write(tmp_path / "parts", partition_by=["odd"])
    assert pq.read_table(tmp_path / "parts/odd=0").to_pydict() == {"id": [0, 2]}


def test_a_warehouse_keeps_tables(tmp_path: Path) -> None:
    for _ in range(2):
        Session(warehouse=tmp_path).sql("FROM range(4)").write_table("numbers", mode="append")
    assert Session(warehouse=tmp_path).sql("SELECT sum(id) FROM numbers").to_polars().item() == 12


def test_reads_files_with_options_and_gives_named_tuples(tmp_path: Path) -> None:
    for name, text in ("a.dat", "1;x\n"), ("b.dat", "2;-\n"):
        (tmp_path / name).write_text(text)
    paths = sorted(tmp_path.iterdir())
    rows = Session().read(*paths, format="csv", schema="id INT, `a b` STRING", header=False, sep=";", nullValue="-")
    assert rows.count() == 2
    assert rows.collect() == [(1, "x"), (2, None)]
    assert rows.collect()[1].id == 2
