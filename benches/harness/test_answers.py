"""The check must pass every answer that a query allows, and no other."""

import itertools
import unittest
from decimal import Decimal

import duckdb
import pyarrow as pa

from .answers import check
from .model import Failure
from .reference import reference

RANKED = "FROM (VALUES (1, 'z'), (2, 'b'), (2, 'c'), (3, 'a'), (3, 'd'), (3, 'e'), (4, 'f')) t(rank, name)"


def passes(sql: str, *columns: object) -> bool:
    connection = duckdb.connect()
    expected = reference(lambda text: connection.sql(text).to_arrow_table(), sql)
    try:
        check(pa.table(list(columns), names=list(map(str, range(len(columns))))), expected)
    except Failure:
        return False
    return True


class Answers(unittest.TestCase):
    def test_ties_on_a_hidden_key_allow_exactly_their_orders_and_choices(self) -> None:
        sql = f"SELECT name {RANKED} ORDER BY rank LIMIT 4"
        allowed = {"z" + middle + last for middle in ("bc", "cb") for last in "ade"}
        answers = ("z" + "".join(rest) for rest in itertools.product("abcdf", repeat=3))
        for answer in itertools.chain(answers, ["zbce", "bzca", "zbc", "zbcad"]):
            self.assertEqual(passes(sql, list(answer)), answer in allowed, answer)

    def test_ties_that_reach_far_past_the_limit(self) -> None:
        sql = "SELECT range FROM range(5000) ORDER BY range // 3000 LIMIT 2"
        self.assertTrue(passes(sql, [2999, 1500]))
        self.assertFalse(passes(sql, [3000, 1500]))
        self.assertFalse(passes(sql, [1500, 1500]))

    def test_only_the_outermost_order_counts(self) -> None:
        sql = f"SELECT name FROM (SELECT * {RANKED} ORDER BY rank LIMIT 3) WHERE name <> 'order by'"
        self.assertTrue(passes(sql, list("czb")))
        self.assertFalse(passes(sql, list("czz")))

    def test_a_decimal_must_be_the_rounded_double(self) -> None:
        self.assertTrue(passes("SELECT 2 / 3", [Decimal("0.666667")]))
        self.assertFalse(passes("SELECT 2 / 3", [Decimal("0.666666")]))
        self.assertFalse(passes("SELECT 123456789012345.67", [Decimal("123456789012345.68")]))

    def test_null_equals_only_null(self) -> None:
        null = pa.array([None], pa.float64())
        self.assertTrue(passes("SELECT NULL::DOUBLE", null))
        self.assertFalse(passes("SELECT 'NaN'::DOUBLE", null))
        self.assertFalse(passes("SELECT NULL::INT", [0]))

    def test_an_empty_answer(self) -> None:
        self.assertTrue(passes(f"SELECT name {RANKED} WHERE rank > 9 ORDER BY rank LIMIT 3", pa.array([], pa.string())))
        self.assertFalse(passes(f"SELECT name {RANKED} ORDER BY rank LIMIT 3", pa.array([], pa.string())))
