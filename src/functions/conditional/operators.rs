//! Predicates that are usually written as operators.

use crate::functions::Definition::{Macro, Syntax};
use crate::functions::Function;

/// A function of `a` and `b`.
const fn binary(
    names: &'static [&'static str],
    body: &'static str,
    doc: &'static str,
    examples: &'static [(&'static str, &'static str)],
) -> Function {
    Function { names, params: "a, b", doc, examples, definition: Macro(body) }
}

pub const FUNCTIONS: &[Function] = &[
    binary(&["=", "=="], "a = b", "Tests equality; NULL if a side is. NaN equals NaN.", &[("2 = '2'", "true")]),
    binary(&["!=", "<>"], "a != b", "Tests inequality; NULL if a side is.", &[("2 != 3", "true")]),
    binary(&["<"], "a < b", "Tests whether `a` sorts before `b`.", &[("'ab' < 'b'", "true")]),
    binary(&["<="], "a <= b", "Tests whether `a` sorts before `b` or equals it.", &[("2 <= 2.0", "true")]),
    binary(&[">"], "a > b", "Tests whether `a` sorts after `b`.", &[("array(1, 2) > array(1)", "true")]),
    binary(&[">="], "a >= b", "Tests whether `a` sorts after `b` or equals it.", &[("1 >= 2", "false")]),
    binary(
        &["equal_null", "<=>"],
        "a <=> b",
        "Tests equality, where NULL equals NULL and nothing else.",
        &[("equal_null(NULL, NULL)", "true"), ("1 <=> NULL", "false")],
    ),
    binary(&["and"], "a AND b", "False if a side is false, else NULL if one is NULL.", &[("NULL AND false", "false")]),
    binary(&["or"], "a OR b", "True if a side is true, else NULL if one is NULL.", &[("NULL OR false", "NULL")]),
    Function {
        names: &["not", "!"],
        params: "a",
        doc: "The opposite truth value; NULL for NULL.",
        examples: &[("NOT false", "true")],
        definition: Macro("NOT a"),
    },
    Function {
        names: &["isnull"],
        params: "value",
        doc: "Tests whether a value is NULL.",
        examples: &[("isnull('')", "false")],
        definition: Macro("value IS NULL"),
    },
    Function {
        names: &["isnotnull"],
        params: "value",
        doc: "Tests whether a value is not NULL.",
        examples: &[("isnotnull('')", "true")],
        definition: Macro("value IS NOT NULL"),
    },
    Function {
        names: &["between"],
        params: "input, lower, upper",
        doc: "Tests whether a value lies between two bounds, both included.",
        examples: &[("3 BETWEEN 1 AND 3", "true")],
        definition: Macro("input BETWEEN lower AND upper"),
    },
    Function {
        names: &["in"],
        params: "value, candidates...",
        doc: "Tests whether a value equals one of the candidates; NULL if none does and one is NULL.",
        examples: &[("2 IN (1, 2)", "true"), ("3 IN (1, NULL)", "NULL")],
        definition: Syntax,
    },
];
