//! The built-in functions, as their declarations describe them.

use crate::functions::{FAMILIES, Function};

/// What the manual says about a built-in function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FunctionInfo {
    /// The title of its family, such as `Strings`.
    pub family: &'static str,
    /// Its name, and then any others.
    pub names: &'static [&'static str],
    /// Its parameters: `x` is required, `x?` optional, `x=1` has a default, and `x...` stands for zero or more.
    pub parameters: &'static str,
    /// What it does.
    pub description: &'static str,
    /// What follows `SELECT` in a query, and the result as `spark-sql` prints it in UTC.
    pub examples: &'static [(&'static str, &'static str)],
}

impl FunctionInfo {
    /// A call such as `substring(text, start[, length])`.
    pub fn usage(&self) -> String {
        let mut usage = format!("{}(", self.names[0]);
        for (position, parameter) in self.parameters.split(',').map(str::trim).enumerate() {
            let comma = if position == 0 { "" } else { ", " };
            usage += &match parameter.ends_with('?') || parameter.contains('=') {
                true => format!("[{comma}{}]", parameter.trim_end_matches('?')),
                false => format!("{comma}{parameter}"),
            };
        }
        usage + ")"
    }
}

/// Every built-in function and operator, by family.
///
/// ```
/// let upper = zeolite::builtin_functions().find(|function| function.names.contains(&"ucase")).unwrap();
/// assert_eq!(upper.usage(), "upper(str)");
/// ```
pub fn builtin_functions() -> impl Iterator<Item = FunctionInfo> {
    FAMILIES.iter().flat_map(|&(family, tables)| {
        let listed = tables.iter().copied().flatten().filter(|function| !function.doc.is_empty());
        listed.map(move |&Function { names, params, doc, examples, .. }| FunctionInfo {
            family,
            names,
            parameters: params,
            description: doc,
            examples,
        })
    })
}
