//! Functions about the session and the query, and those that raise errors.

use std::sync::atomic::{AtomicI64, Ordering};

use crate::error::{Error, Result, bail};
use crate::functions::Definition::{Macro, Scalar as Bind, Syntax};
use crate::functions::{Call, Function, Kernel};
use crate::types::{Scalar, Type};
use crate::vector::Vector;

/// The release of Spark whose behaviour Zeolite follows.
const SPARK_VERSION: &str = "4.1.1";

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["typeof"],
        params: "value",
        doc: "The name of a value's type.",
        examples: &[("typeof(array(1.5))", "array<decimal(2,1)>")],
        definition: Syntax,
    },
    Function {
        names: &["grouping"],
        params: "key",
        doc: "Under ROLLUP, CUBE or GROUPING SETS, 1 in a row that is a total over the key, and 0 otherwise.",
        examples: &[("grouping(a) FROM VALUES 5 t(a) GROUP BY GROUPING SETS ((a), ()) HAVING a IS NULL", "1")],
        definition: Syntax,
    },
    Function {
        names: &["grouping_id"],
        params: "keys...",
        doc: "The results of `grouping` for all the keys as the bits of a number, the first key's highest.",
        examples: &[("grouping_id() FROM VALUES (5, 6) t(a, b) GROUP BY CUBE (a, b) HAVING a IS NULL AND b = 6", "2")],
        definition: Syntax,
    },
    // A position among the input's columns, as `|> AGGREGATE … GROUP BY 2` means it.
    Function { names: &["input_column"], params: "position", doc: "", examples: &[], definition: Syntax },
    Function {
        names: &["range"],
        params: "start, end?, step?, numSlices?",
        doc: "After FROM, a table of the BIGINT column `id`, counting from `start` to just before `end`. A single \
              argument is the end, and the start is 0.",
        examples: &[("sum(id) FROM range(5)", "10"), ("max(id) FROM range(10, 20, 4)", "18")],
        definition: Syntax,
    },
    Function {
        names: &["raise_error"],
        params: "message",
        doc: "Fails the query with a message.",
        examples: &[("if(1 < 2, 'fine', raise_error('disorder'))", "fine")],
        definition: Bind(raise_error),
    },
    Function {
        names: &["assert_true"],
        params: "condition, message='the assertion does not hold'",
        doc: "NULL if the condition is true; otherwise fails the query with a message.",
        examples: &[("assert_true(1 < 2)", "NULL")],
        definition: Macro("if(condition, NULL, raise_error(message))"),
    },
    Function {
        names: &["current_database", "current_schema"],
        params: "",
        doc: "The name of the current database.",
        examples: &[("current_database()", "default")],
        definition: Bind(|call| Ok(constant(call.context.current_database.as_str()))),
    },
    Function {
        names: &["current_catalog"],
        params: "",
        doc: "The name of the catalog, of which there is one.",
        examples: &[("current_catalog()", "spark_catalog")],
        definition: Bind(|_| Ok(constant("spark_catalog"))),
    },
    Function {
        names: &["current_user", "session_user", "user"],
        params: "",
        doc: "The name of the operating system's user, from the environment.",
        examples: &[("typeof(current_user())", "string")],
        definition: Bind(|_| {
            let user = ["SPARK_USER", "USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
            Ok(constant(user.as_deref().unwrap_or("unknown")))
        }),
    },
    Function {
        names: &["version"],
        params: "",
        doc: "The release of Spark that Zeolite follows, a space, and Zeolite's own version.",
        examples: &[("version() LIKE '4.% zeolite-%'", "true")],
        definition: Bind(|_| Ok(constant(format!("{SPARK_VERSION} zeolite-{}", env!("CARGO_PKG_VERSION"))))),
    },
    Function {
        names: &["input_file_name"],
        params: "",
        doc: "The file that a row was read from; empty for a row from elsewhere.",
        examples: &[("length(input_file_name()) FROM range(1)", "0")],
        definition: Syntax,
    },
    Function {
        names: &["spark_partition_id"],
        params: "",
        doc: "Always 0, since a query's rows are in one partition.",
        examples: &[("spark_partition_id()", "0")],
        definition: Bind(|_| Ok(constant(0))),
    },
    Function {
        names: &["monotonically_increasing_id"],
        params: "",
        doc: "A different BIGINT for each row, which grows in the order in which rows are computed.",
        examples: &[("count(DISTINCT n) FROM (SELECT monotonically_increasing_id() AS n FROM range(9))", "9")],
        definition: Bind(|call| Ok(counter(call.context.task.map_or(0, |task| task.index << 33)))),
    },
];

fn constant(value: impl Into<Scalar>) -> Kernel {
    let value = value.into();
    Kernel::lenient(value.ty().clone(), move |args| Ok(Vector::constant(&value, args.rows()))).never_fails()
}

fn counter(first: i64) -> Kernel {
    let next = AtomicI64::new(first);
    let kernel = Kernel::lenient(Type::BigInt, move |args| {
        let rows = args.rows() as i64;
        let first = next.fetch_add(rows, Ordering::Relaxed);
        Ok(args.column((first..first + rows).collect()))
    });
    kernel.never_fails().nondeterministic()
}

fn raise_error(call: &mut Call) -> Result<Kernel> {
    call.coerce(0, &Type::String)?;
    Ok(Kernel::lenient(Type::Null, |args| {
        Err(Error::new("USER_RAISED_EXCEPTION", args.strings(0).get(0).unwrap_or("null")))
    }))
}

/// Passes on the values that are stored in a column, and fails on a NULL.
pub fn not_null(ty: Type, column: String) -> Kernel {
    let kernel = Kernel::lenient(ty, move |args| {
        let values = &args.vectors()[0];
        if values.nulls().is_some_and(|nulls| nulls.null_count() > 0) {
            bail!(NOT_NULL_ASSERT_VIOLATION, "the column `{column}` cannot be NULL");
        }
        Ok(values.clone())
    });
    kernel.takes_compact()
}

/// Gives its first argument to its second, a lambda with results of `ty`, which may then use the value several times.
pub fn with_value(ty: Type) -> Kernel {
    let kernel = Kernel::lenient(ty, |args| {
        let rows: Vec<u32> = (0..args.rows() as u32).collect();
        args.lambdas.call(1, &[args.array(0)?], &rows).map(Vector::Flat)
    });
    kernel.never_fails()
}
