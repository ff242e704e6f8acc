//! Built-in functions, operators and casts. Each function is declared once, as a [`Function`] in its family's table.

pub mod aggregate;
mod args;
mod call;
pub mod cast;
pub mod coercion;
pub mod collections;
pub mod conditional;
pub mod datetime;
pub mod generator;
mod kernel;
pub mod numeric;
mod recipe;
pub mod registered;
pub mod semistructured;
pub mod strings;
pub mod text;
pub mod window;

use std::sync::LazyLock;

use hashbrown::HashMap;

pub use aggregate::Aggregator;
pub use args::{Args, Lambdas, Output};
pub use call::{Arguments, Call, Context, TaskSeeds};
pub use generator::Generator;
pub use kernel::Kernel;
pub use recipe::{Implementation, Recipe};
pub use window::WindowKernel;

use crate::error::Result;

/// All that the engine and its manual know about a function.
pub struct Function {
    /// Lower case; the first is the one that plans print. Operators are here too, as `+` or `%`.
    pub names: &'static [&'static str],
    /// Comma-separated parameter names, which give the arity and the keys of named arguments: `x` is required, `x?` is
    /// optional, `x=SQL` has a default that the analyzer fills in, and `x...` stands for zero or more.
    pub params: &'static str,
    /// Empty for a function that only backs a piece of syntax and that users cannot list.
    pub doc: &'static str,
    /// What follows `SELECT` in a query, and the result as `spark-sql` prints it in UTC. Each one is a test.
    pub examples: &'static [(&'static str, &'static str)],
    pub definition: Definition,
}

/// How a call becomes something that runs. A `bind` function checks and coerces the arguments, and picks the kernel.
pub enum Definition {
    Scalar(fn(&mut Call) -> Result<Kernel>),
    Aggregate(fn(&mut Call) -> Result<Aggregator>),
    Window(fn(&mut Call) -> Result<WindowKernel>),
    Generator(fn(&mut Call) -> Result<Generator>),
    /// A SQL expression over the parameter names, which the analyzer puts in place of the call. It may use aggregates.
    Macro(&'static str),
    /// Resolved by the analyzer itself, because it is lazy, takes a type, or depends on the enclosing query.
    Syntax,
}

/// The tables of a family, one for each of its files.
pub type Family = &'static [&'static [Function]];

/// Every family, with its title in the manual.
pub const FAMILIES: &[(&str, Family)] = &[
    ("Conditional and miscellaneous", conditional::FAMILY),
    ("Numbers", numeric::FAMILY),
    ("Strings", strings::FAMILY),
    ("Dates and times", datetime::FAMILY),
    ("Arrays, maps and structs", collections::FAMILY),
    ("JSON, CSV and VARIANT", semistructured::FAMILY),
    ("Aggregates", aggregate::FAMILY),
    ("Windows", window::FAMILY),
    ("Generators", generator::FAMILY),
];

pub fn all() -> impl Iterator<Item = &'static Function> {
    FAMILIES.iter().flat_map(|(_, family)| family.iter().copied().flatten())
}

/// Finds a function by any of its names, in lower case.
pub fn lookup(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> =
        LazyLock::new(|| all().flat_map(|function| function.names.iter().map(move |&name| (name, function))).collect());
    BY_NAME.get(name).copied()
}
