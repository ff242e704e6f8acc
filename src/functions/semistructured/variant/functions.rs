//! Making a VARIANT and looking into one.

use arrow::array::AsArray;

use super::super::json::{Parser, Syntax};
use super::super::schema::{merge, parse_schema, type_sql};
use super::casts::{Conversion, holds, to_variant};
use super::{Node, from_json, path, require};
use crate::error::{Result, bail, error};
use crate::functions::Definition::{Macro, Scalar};
use crate::functions::args::OnFailure;
use crate::functions::collections::Lists;
use crate::functions::strings::{Pattern, require_strings};
use crate::functions::{Call, Function, Kernel};
use crate::types::{Field, Type};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["parse_json"],
        params: "jsonStr",
        doc: "Parses standard JSON as a VARIANT.",
        examples: &[(r#"parse_json('{"b": 1.50, "a": [null]}')"#, r#"{"a":[null],"b":1.5}"#)],
        definition: Scalar(|call| parse_json(call, OnFailure::Raise)),
    },
    Function {
        names: &["try_parse_json"],
        params: "jsonStr",
        doc: "As `parse_json`, with NULL for malformed text.",
        examples: &[("try_parse_json('[1,')", "NULL")],
        definition: Scalar(|call| parse_json(call, OnFailure::Null)),
    },
    Function {
        names: &["to_variant_object"],
        params: "expr",
        doc: "Makes a VARIANT of a struct, an array or a map with STRING keys. `CAST` converts the other types.",
        examples: &[("to_variant_object(map('k', array(1)))", r#"{"k":[1]}"#)],
        definition: Scalar(|call| match call.ty(0) {
            ty if ty.is_nested() && holds(&ty) => Ok(to_variant(ty)),
            _ => Err(call.mismatch(0, "a STRUCT, an ARRAY or a MAP whose parts a VARIANT can hold")),
        }),
    },
    Function {
        names: &["variant_get"],
        params: "v, path, type?",
        doc: "The part of a VARIANT at a path such as `$.a[0]`, cast to a type if one is named; NULL if there is none.",
        examples: &[(r#"variant_get(parse_json('{"a": [5, "6"]}'), '$.a[1]', 'int')"#, "6")],
        definition: Scalar(|call| variant_get(call, OnFailure::Raise)),
    },
    Function {
        names: &["try_variant_get"],
        params: "v, path, type?",
        doc: "As `variant_get`, with NULL for what cannot be cast.",
        examples: &[(r#"try_variant_get(parse_json('[5, "x"]'), '$', 'array<int>')"#, "[5,null]")],
        definition: Scalar(|call| variant_get(call, OnFailure::Null)),
    },
    Function {
        names: &["is_variant_null"],
        params: "expr",
        doc: "Tests whether a VARIANT holds JSON's `null`. It is false for SQL's NULL.",
        examples: &[("is_variant_null(parse_json('null'))", "true")],
        definition: Scalar(is_variant_null),
    },
    Function {
        names: &["is_valid_variant"],
        params: "v",
        doc: "Tests whether the bytes of a VARIANT can be read.",
        examples: &[("is_valid_variant(parse_json('[]'))", "true")],
        definition: Scalar(is_valid_variant),
    },
    Function {
        names: &["schema_of_variant"],
        params: "v",
        doc: "The type of what a VARIANT holds.",
        examples: &[(r#"schema_of_variant(parse_json('{"a": [1, "x"]}'))"#, "OBJECT<a: ARRAY<VARIANT>>")],
        definition: Scalar(|call| schema_of_variant(call, "OBJECT")),
    },
    Function {
        names: &["schema_of_variant_agg"],
        params: "v",
        doc: "An aggregate: the least type that holds all the VARIANT values of a group.",
        examples: &[("schema_of_variant_agg(parse_json(j)) FROM VALUES ('[1]'), ('[1e2]') AS t(j)", "ARRAY<DOUBLE>")],
        definition: Macro("merge_variant_types(collect_set(variant_type(v)))"),
    },
    Function {
        names: &["variant_type"],
        params: "v",
        doc: "",
        examples: &[],
        definition: Scalar(|call| schema_of_variant(call, "STRUCT")),
    },
    Function {
        names: &["merge_variant_types"],
        params: "types",
        doc: "",
        examples: &[],
        definition: Scalar(merge_variant_types),
    },
];

fn parse_json(call: &mut Call, on_failure: OnFailure) -> Result<Kernel> {
    require_strings(call, 1)?;
    let kernel = Kernel::strict(Type::Variant, move |args| {
        let texts = args.strings(0);
        args.write_binaries(|row, out| {
            let mut parser = Parser::new(texts.at(row), Syntax::default());
            let is_parsed = parser.token().and_then(|token| from_json(&mut parser, token, out)).is_ok();
            if !is_parsed && on_failure == OnFailure::Raise {
                bail!(
                    MALFORMED_RECORD_IN_PARSING,
                    "'{}' is not valid JSON; `try_parse_json` gives NULL",
                    texts.at(row)
                );
            }
            Ok(is_parsed)
        })
    });
    Ok(kernel.failing(on_failure))
}

fn variant_get(call: &mut Call, on_failure: OnFailure) -> Result<Kernel> {
    require(call)?;
    call.coerce(1, &Type::String)?;
    let ty = match (call.count() > 2).then(|| call.require_constant(2)).transpose()? {
        None => Type::Variant,
        Some(name) => {
            let name = name.as_str().ok_or_else(|| call.mismatch(2, "the name of a type"))?;
            parse_schema(name, call.context)?
        }
    };
    if !holds(&ty) {
        bail!(DATATYPE_MISMATCH, "there is no cast from VARIANT to {}", ty.to_string().to_uppercase());
    }
    let path = Pattern::new(call, 1, |text| {
        path::parse(text).ok_or_else(|| error!(INVALID_VARIANT_GET_PATH, "'{text}' is not a path such as $.a[0]"))
    });
    let conversion = Conversion { on_failure, config: call.context.config.clone() };
    Ok(Kernel::strict(ty.clone(), move |args| {
        let (variants, mut paths, live) = (args.binaries(0), path.reader(args), args.live_rows());
        let find = |row| match &live {
            Some(live) if live.is_null(row) => Ok(None),
            _ => Ok(path::follow(Node::read(variants.at(row)), paths.at(row)?)),
        };
        Ok(conversion.column(&(0..args.rows()).map(find).collect::<Result<Vec<_>>>()?, &ty)?.into())
    }))
}

fn is_variant_null(call: &mut Call) -> Result<Kernel> {
    require(call)?;
    let kernel = Kernel::lenient(Type::Boolean, |args| {
        let variants = args.binaries(0);
        args.map(|row| Ok(variants.get(row).map(Node::read) == Some(Node::Null)))
    });
    Ok(kernel.never_fails())
}

fn is_valid_variant(call: &mut Call) -> Result<Kernel> {
    require(call)?;
    let kernel = Kernel::strict(Type::Boolean, |args| {
        let variants = args.binaries(0);
        args.map(|row| Ok(Node::try_read(variants.at(row)).is_some()))
    });
    Ok(kernel.never_fails())
}

fn type_of(node: Node) -> Type {
    match node {
        Node::Array(elements) => {
            Type::array(elements.fold(Type::Null, |so_far, element| merge(&so_far, &type_of(element), &Type::Variant)))
        }
        Node::Object(entries) => Type::Struct(entries.map(|(key, value)| Field::new(key, type_of(value))).collect()),
        _ => node.scalar_type(),
    }
}

fn schema_of_variant(call: &mut Call, record: &'static str) -> Result<Kernel> {
    require(call)?;
    let kernel = Kernel::strict(Type::String, move |args| {
        let variants = args.binaries(0);
        args.map(|row| Ok(type_sql(&type_of(Node::read(variants.at(row))), record)))
    });
    Ok(kernel.never_fails())
}

fn merge_variant_types(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::array(Type::String)])?;
    let parse_type = call.context.parse_type;
    Ok(Kernel::strict(Type::String, move |args| {
        let lists = Lists::of(args, 0);
        let add = |so_far, slot| {
            parse_type(lists.values.as_string_view().value(slot)).map(|ty| merge(&so_far, &ty, &Type::Variant))
        };
        args.map(|row| Ok(type_sql(&lists.range(row).try_fold(Type::Null, add)?, "OBJECT")))
    }))
}
