//! Casts written as calls, such as `int(x)`.

use crate::functions::Definition::Macro;
use crate::functions::Function;

macro_rules! casts {
    ($($name:literal: $argument:literal => $result:literal,)*) => {
        pub const FUNCTIONS: &[Function] = &[$(Function {
            names: &[$name],
            params: "x",
            doc: concat!("Short for `CAST(x AS ", $name, ")`."),
            examples: &[(concat!($name, "(", $argument, ")"), $result)],
            definition: Macro(concat!("CAST(x AS ", $name, ")")),
        }),*];
    };
}

casts! {
    "boolean": "'yes'" => "true",
    "tinyint": "'-8'" => "-8",
    "smallint": "300.7" => "300",
    "int": "' 42 '" => "42",
    "bigint": "1e10" => "10000000000",
    "float": "'1.5'" => "1.5",
    "double": "'1e7'" => "1.0E7",
    "decimal": "2.5" => "3",
    "string": "array(1, NULL)" => "[1, null]",
    "binary": "'abc'" => "abc",
    "date": "'2024-2-9'" => "2024-02-09",
    "time": "'7:05'" => "07:05:00",
    "timestamp": "86400" => "1970-01-02 00:00:00",
}
