//! Spark's functions for formats and types that Zeolite lacks.

use crate::error::Error;
use crate::functions::{Definition, Function};

pub const FUNCTIONS: &[Function] = &[Function {
    names: &[
        "collate",
        "collation",
        "from_avro",
        "to_avro",
        "schema_of_avro",
        "from_protobuf",
        "to_protobuf",
        "from_xml",
        "to_xml",
        "schema_of_xml",
        "xpath",
        "xpath_boolean",
        "xpath_double",
        "xpath_float",
        "xpath_int",
        "xpath_long",
        "xpath_number",
        "xpath_short",
        "xpath_string",
        "st_asbinary",
        "st_geogfromwkb",
        "st_geomfromwkb",
        "st_setsrid",
        "st_srid",
    ],
    params: "arguments...",
    doc: "",
    examples: &[],
    definition: Definition::Scalar(|call| Err(Error::unsupported(format!("the function `{}`", call.name)))),
}];
