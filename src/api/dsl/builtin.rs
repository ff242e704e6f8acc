//! The built-in functions.

use crate::api::Column;

macro_rules! functions {
    ($(#[doc = $doc:literal] $name:ident($($arg:ident),* $(; $rest:ident)?);)*) => {$(
        #[doc = $doc]
        pub fn $name($($arg: impl Into<Column>,)* $($rest: impl IntoIterator<Item = impl Into<Column>>)?) -> Column {
            let args = [$($arg.into()),*].into_iter()$(.chain($rest.into_iter().map(Into::into)))?;
            Column::call(stringify!($name).trim_start_matches("r#"), args.collect())
        }
    )*};
}

functions! {
    /// The mean.
    avg(value);
    /// The number of values.
    count(value);
    /// The largest value.
    max(value);
    /// The smallest value.
    min(value);
    /// The total.
    sum(value);
}
