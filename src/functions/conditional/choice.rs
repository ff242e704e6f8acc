//! Functions that pick one of their arguments, and do not evaluate the others.

use crate::functions::Definition::{Macro, Syntax};
use crate::functions::Function;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["coalesce"],
        params: "value, more...",
        doc: "The first argument that is not NULL.",
        examples: &[("coalesce(NULL, 2, 1 DIV 0)", "2")],
        definition: Syntax,
    },
    Function {
        names: &["nvl", "ifnull"],
        params: "value, fallback",
        doc: "`value`, or `fallback` if that is NULL.",
        examples: &[("nvl(NULL, 'none')", "none"), ("ifnull(3, 4)", "3")],
        definition: Syntax,
    },
    Function {
        names: &["if"],
        params: "condition, then, otherwise",
        doc: "`then` if the condition is true, and `otherwise` if it is false or NULL.",
        examples: &[("if(2 > 1, 'yes', 'no')", "yes"), ("if(NULL, 1, 2)", "2")],
        definition: Syntax,
    },
    Function {
        names: &["nvl2"],
        params: "test, present, absent",
        doc: "`present` if `test` is not NULL, and `absent` if it is.",
        examples: &[("nvl2(0, 'set', 'unset')", "set")],
        definition: Macro("if(test IS NOT NULL, present, absent)"),
    },
    Function {
        names: &["nullif"],
        params: "value, unwanted",
        doc: "NULL if the two are equal, and `value` otherwise.",
        examples: &[("nullif('n/a', 'n/a')", "NULL"), ("nullif(5, 6)", "5")],
        definition: Macro("if(value = unwanted, NULL, value)"),
    },
    Function {
        names: &["nullifzero"],
        params: "value",
        doc: "NULL for zero, and any other value unchanged.",
        examples: &[("7 / nullifzero(0)", "NULL")],
        definition: Macro("nullif(value, 0)"),
    },
    Function {
        names: &["zeroifnull"],
        params: "value",
        doc: "Zero for NULL, and any other value unchanged.",
        examples: &[("zeroifnull(NULL) + 7", "7")],
        definition: Macro("coalesce(value, 0)"),
    },
    Function {
        names: &["decode"],
        params: "value, second, more...",
        doc: "With two arguments, reads BINARY as text in the named character set. With more, they are pairs of a key \
              and a result, and then perhaps a default: gives the result of the first key that matches `value`, where \
              NULL matches NULL.",
        examples: &[
            ("decode(X'C3A9', 'utf-8')", "é"),
            ("decode(2, 1, 'one', 2, 'two', 'many')", "two"),
            ("decode(NULL, 1, 'one', NULL, 'none')", "none"),
        ],
        definition: Syntax,
    },
];
