//! Generators over JSON text and VARIANT.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};

use super::{Generated, Generator};
use crate::error::{Result, bail};
use crate::functions::collections::Rows;
use crate::functions::semistructured::json;
use crate::functions::semistructured::variant::{self, Node};
use crate::functions::{Call, Definition, Function};
use crate::types::{Field, Type};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["json_tuple"],
        params: "jsonStr, key, more...",
        doc: "Makes one row of the values of some keys of a JSON object, as strings in `c0`, `c1` and so on.",
        examples: &[(r#"c0 || c1 FROM json_tuple('{"a": "x", "b": [1]}', 'b', 'a')"#, "[1]x")],
        definition: Definition::Generator(json_tuple),
    },
    Function {
        names: &["variant_explode"],
        params: "input",
        doc: "Makes a row of `pos`, `key` and `value` for each entry of a VARIANT object or element of a VARIANT array.",
        examples: &[(r#"key FROM variant_explode(parse_json('{"b": 1, "a": 2}')) WHERE pos = 0"#, "a")],
        definition: Definition::Generator(variant_explode),
    },
    Function {
        names: &["variant_explode_outer"],
        params: "input",
        doc: "As `variant_explode`, with one row of NULLs for a value that has no members.",
        examples: &[("pos FROM variant_explode_outer(parse_json('7'))", "NULL")],
        definition: Definition::Generator(|call| variant_explode(call).map(Generator::outer)),
    },
];

fn json_tuple(call: &mut Call) -> Result<Generator> {
    if !call.types().iter().all(Type::is_string) {
        bail!(DATATYPE_MISMATCH, "all arguments of `json_tuple` must be strings");
    }
    let fields = (0..call.count() - 1).map(|column| Field::new(format!("c{column}"), Type::String)).collect();
    Ok(Generator::new(fields, |arguments, count| {
        Ok(Generated { owners: (0..count as u32).collect(), columns: json::json_tuple(&arguments[0], &arguments[1..]) })
    }))
}

fn variant_explode(call: &mut Call) -> Result<Generator> {
    variant::require(call)?;
    let fields =
        vec![Field::new("pos", Type::Int), Field::new("key", Type::String), Field::new("value", Type::Variant)];
    Ok(Generator::new(fields, |arguments, count| {
        let (mut variants, mut members) = (arguments[0].as_binary_view().iter(), Vec::new());
        let rows = Rows::from_ends(count, |_| {
            match variants.next().flatten().map(Node::read) {
                Some(Node::Array(elements)) => members.extend(elements.map(|element| (None, Some(element)))),
                Some(Node::Object(entries)) => members.extend(entries.map(|(key, value)| (Some(key), Some(value)))),
                _ => {}
            }
            Ok(Some(members.len()))
        })?;
        let (keys, values): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let keys: ArrayRef = Arc::new(StringViewArray::from(keys));
        Ok(Generated { owners: rows.owners(), columns: vec![rows.positions(), keys, variant::variants(&values)] })
    }))
}
