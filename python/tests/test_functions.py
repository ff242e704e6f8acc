"""Python functions in SQL."""

from collections.abc import Callable

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from zeolite_sql import Error, Session


@pytest.mark.parametrize(
    "double",
    [
        lambda n: pc.multiply(n, 2),
        lambda n: n.to_numpy() * 2,
        lambda n: n.to_pandas() * 2,
        lambda n: pl.Series(n) * 2,
        lambda n: [2 * value for value in n.to_pylist()],
        lambda n: pa.chunked_array([pc.multiply(n[:1], 2), pc.multiply(n[1:], 2)]),
    ],
)
def test_a_function_may_give_any_kind_of_array(session: Session, double: Callable[[pa.Array], object]) -> None:
    session.register_function("twice", double, ["BIGINT"], "BIGINT")
    assert session.sql("SELECT sum(twice(id)), twice(4) FROM range(200000)").to_polars().row(0) == (200000 * 199999, 8)


def test_arguments_are_cast_and_include_nulls(session: Session) -> None:
    session.register_function("Shout", lambda s, t: pc.utf8_upper(pc.coalesce(s, t)), ["STRING", "STRING"], "STRING")
    result = session.sql("SELECT shout(s, 5) FROM VALUES ('é'), (NULL) AS t(s)")
    assert result.to_polars().rows() == [("É",), ("5",)]


def test_a_stream_can_be_read_with_the_gil_held(session: Session) -> None:
    session.register_function("same", lambda n: n, ["BIGINT"], "BIGINT")
    assert pl.DataFrame(session.sql("SELECT same(id) AS n FROM range(500000)"))["n"].sum() == 250000 * 499999


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda n: 1 / 0, r"(?s)FAILED_EXECUTE_UDF.*`f` failed: ZeroDivisionError.*test_functions\.py"),
        (lambda n: n[1:], "gave 2 rows for 3"),
        (lambda n: None, "TypeError"),
        (lambda n: "123", "not one string"),
        (lambda n: ["x"] * len(n), "CAST_INVALID_INPUT"),
    ],
)
def test_a_failing_function_fails_its_query(session: Session, function: Callable[..., object], message: str) -> None:
    session.register_function("f", function, ["BIGINT"], "BIGINT")
    with pytest.raises(Error, match=message):
        session.sql("SELECT f(id) FROM range(3)").to_arrow()


def test_a_name_keeps_its_types(session: Session) -> None:
    session.register_function("f", pc.negate, ["INT"], "INT")
    session.register_function("F", pc.sign, ["INT"], "INT")
    for name in "f", "abs":
        with pytest.raises(Error, match="ROUTINE_ALREADY_EXISTS"):
            session.register_function(name, pc.negate, ["DOUBLE"], "INT")
    with pytest.raises(Error, match="FLOATY"):
        session.register_function("g", pc.negate, ["FLOATY"], "INT")
    assert session.sql("SELECT f(7)").to_polars().item() == 1


def test_a_function_cannot_run_a_query(session: Session) -> None:
    session.register_function("nested", lambda _: session.sql("SELECT 1").to_arrow()[0], ["BIGINT"], "INT")
    with pytest.raises(Error, match="cannot run a query"):
        session.sql("SELECT nested(id) FROM range(1)").to_arrow()
