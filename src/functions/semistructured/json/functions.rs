//! The SQL functions on JSON text.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::StringViewType;

use super::super::records::{Records, Row, constant_text, sample};
use super::super::schema::type_sql;
use super::path::{Path, Search};
use super::{Decoder, Inferred, Malformed, Outcome, Parsed, Parser, Settings, Syntax, Token, writer};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::collections::Rows;
use crate::functions::semistructured::options::options_in;
use crate::functions::strings::{Pattern, Slices, require_strings};
use crate::functions::{Call, Function, Kernel};
use crate::options::Options;
use crate::types::Type;
use crate::vector::ViewBuilder;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["from_json"],
        params: "jsonStr, schema, options?",
        doc: "Parses JSON as a struct, an array, a map or a VARIANT. What does not fit becomes NULL, unless the option \
              `mode` is `FAILFAST`. The options are those of JSON files.",
        examples: &[
            (r#"from_json('{"id": 7, "tags": ["a"]}', 'id INT, tags ARRAY<STRING>')"#, r#"{"id":7,"tags":["a"]}"#),
            (r#"from_json('{"day": "3.2.2021"}', 'day DATE', map('dateFormat', 'd.M.yyyy')).day"#, "2021-02-03"),
        ],
        definition: Scalar(from_json),
    },
    Function {
        names: &["to_json"],
        params: "expr, options?",
        doc: "Writes a struct, an array, a map or a VARIANT as JSON. NULL fields are left out unless the option \
              `ignoreNullFields` is false.",
        examples: &[("to_json(struct(7 AS id, NULL AS note, array('a') AS tags))", r#"{"id":7,"tags":["a"]}"#)],
        definition: Scalar(to_json),
    },
    Function {
        names: &["schema_of_json"],
        params: "json, options?",
        doc: "The type that is inferred from a constant JSON text.",
        examples: &[(r#"schema_of_json('{"n": [1, 2.5], "id": 7}')"#, "STRUCT<id: BIGINT, n: ARRAY<DOUBLE>>")],
        definition: Scalar(schema_of_json),
    },
    Function {
        names: &["get_json_object"],
        params: "json_txt, path",
        doc: "The text of what a path matches: `$` and then any of `.key`, `['key']`, `[0]` and `[*]`. NULL if nothing \
              matches or the JSON is malformed.",
        examples: &[
            (r#"get_json_object('{"user": {"name": "Ada"}}', '$.user.name')"#, "Ada"),
            (r#"get_json_object('[{"n": 1}, {"n": 2}]', '$[*].n')"#, "[1,2]"),
        ],
        definition: Scalar(get_json_object),
    },
    Function {
        names: &["json_array_length"],
        params: "jsonArray",
        doc: "The number of elements of a JSON array; NULL for any other text.",
        examples: &[("json_array_length('[1, [2, 3]]')", "2")],
        definition: Scalar(json_array_length),
    },
    Function {
        names: &["json_object_keys"],
        params: "json_object",
        doc: "The keys of a JSON object; NULL for any other text.",
        examples: &[(r#"json_object_keys('{"b": {"c": 1}, "a": 2}')"#, r#"["b","a"]"#)],
        definition: Scalar(json_object_keys),
    },
];

/// A parser for the functions that take no options, which accept what Hive does.
#[inline]
fn hive_parser(text: &str) -> Parser<'_> {
    Parser::new(text, Syntax { single_quotes: true, control_characters: true, ..Syntax::default() })
}

fn settings(call: &Call, options: &Options) -> Result<Settings> {
    Settings::new(options, &call.context.config.time_zone)
}

fn from_json(call: &mut Call) -> Result<Kernel> {
    let options = options_in(call, 2)?;
    let (records, settings) = (Records::bind(call, &options)?, settings(call, &options)?);
    settings.formats.check_readable()?;
    if !(records.ty.is_nested() || records.ty == Type::Variant) || !Decoder::reads(&records.ty) {
        bail!(DATATYPE_MISMATCH, "the schema must be a struct, an array, a map with STRING keys or a VARIANT");
    }
    let (may_fail, takes_null) = (records.may_fail(), records.ty == Type::Variant);
    let kernel = Kernel::strict(records.ty.clone(), move |args| {
        let (texts, mut decoder) = (args.strings(0), Decoder::new(&records.parsed, &settings));
        let decode = |row| {
            let mut parser = Parser::new(texts.get(row).unwrap_or_default(), settings.syntax);
            let Some(first) = parser.peek() else {
                decoder.push_null();
                return Row::Absent;
            };
            let is_sound = decoder.push(&mut parser) == Outcome::Exact && (first != b'n' || takes_null);
            if is_sound { Row::Sound } else { Row::Corrupt }
        };
        let rows: Vec<Row> = (0..args.rows()).map(decode).collect();
        records.finish(args, decoder.finish()?, &rows)
    });
    Ok(if may_fail { kernel } else { kernel.never_fails() })
}

fn to_json(call: &mut Call) -> Result<Kernel> {
    let (ty, settings) = (call.ty(0), settings(call, &options_in(call, 1)?)?);
    if !ty.is_nested() && !matches!(ty, Type::Variant | Type::Null) {
        return Err(call.mismatch(0, "a STRUCT, an ARRAY, a MAP or a VARIANT"));
    }
    let kernel = Kernel::strict(Type::String, move |args| {
        let values = args.array(0)?;
        let write = writer(&values, &ty, &settings);
        args.print(write)
    });
    Ok(kernel.never_fails())
}

fn schema_of_json(call: &mut Call) -> Result<Kernel> {
    let (sample, settings) = (sample(call)?, settings(call, &options_in(call, 1)?)?);
    let (mut parser, mut inferred) = (Parser::new(&sample, settings.syntax), Inferred::default());
    if !parser.is_done() && inferred.add(&mut parser, &settings).is_err() {
        let fault = parser.excess_depth().unwrap_or_else(|| "the JSON is malformed".to_owned());
        bail!(MALFORMED_RECORD_IN_PARSING, "{fault} at byte {}", parser.position());
    }
    Ok(constant_text(type_sql(&inferred.finish(&settings), "STRUCT")))
}

fn get_json_object(call: &mut Call) -> Result<Kernel> {
    require_strings(call, call.count())?;
    let path = Pattern::new(call, 1, |text| Ok(Path::new(text)));
    let kernel = Kernel::strict(Type::String, move |args| {
        let (texts, mut paths, live) = (args.strings(0), path.reader(args), args.live_rows());
        let (mut search, mut results) = (Search::default(), Slices::new(args, 0));
        for row in 0..args.rows() {
            let path = if live.as_ref().is_none_or(|live| live.is_valid(row)) { paths.at(row)?.as_ref() } else { None };
            results.push(row, path.and_then(|path| search.find(path, &mut hive_parser(texts.at(row)))));
        }
        Ok(results.finish().into())
    });
    Ok(kernel.never_fails())
}

fn json_array_length(call: &mut Call) -> Result<Kernel> {
    require_strings(call, call.count())?;
    let length = |mut parser: Parser| {
        let (Token::Array, mut length) = (parser.token()?, 0i32) else { return Err(Malformed) };
        while parser.next_element()? {
            parser.skip()?;
            length += 1;
        }
        Ok(length)
    };
    let kernel = Kernel::strict(Type::Int, move |args| {
        let texts = args.strings(0);
        args.map(|row| Ok(length(hive_parser(texts.at(row))).ok()))
    });
    Ok(kernel.never_fails())
}

/// Calls `visit` with each key of an object, and the parser before its value, which `visit` must read.
#[inline]
fn for_each_entry<'a>(text: &'a str, mut visit: impl FnMut(&str, &mut Parser<'a>) -> Parsed<()>) -> Parsed<()> {
    let (mut parser, mut scratch) = (hive_parser(text), String::new());
    let Token::Object = parser.token()? else { return Err(Malformed) };
    while let Some(key) = parser.next_key()? {
        visit(key.text(&mut scratch), &mut parser)?;
    }
    Ok(())
}

fn json_object_keys(call: &mut Call) -> Result<Kernel> {
    require_strings(call, call.count())?;
    let kernel = Kernel::strict(Type::array(Type::String), |args| {
        let (texts, mut keys) = (args.strings(0), ViewBuilder::<StringViewType>::new(args.rows()));
        let rows = Rows::build(args, |row| {
            let before = keys.len();
            let read = for_each_entry(texts.at(row), |key, parser| {
                keys.push(key);
                parser.skip()
            });
            Ok(read.inspect_err(|_| keys.truncate(before)).ok().map(|()| keys.len()))
        })?;
        rows.finish(Arc::new(keys.finish()), args.layout())
    });
    Ok(kernel.never_fails())
}

/// For each column of keys, the text of that key's value in each JSON object, all found in one pass.
pub fn json_tuple(objects: &ArrayRef, keys: &[ArrayRef]) -> Vec<ArrayRef> {
    let (objects, mut search) = (objects.as_string_view(), Search::default());
    let mut columns: Vec<_> = keys.iter().map(|keys| (keys.as_string_view(), ViewBuilder::sharing(objects))).collect();
    for (row, object) in objects.iter().enumerate() {
        let read = for_each_entry(object.unwrap_or_default(), |key, parser| {
            let mut wanted =
                columns.iter_mut().filter(|(keys, _)| keys.value(row) == key && keys.is_valid(row)).peekable();
            if wanted.peek().is_none() || parser.peek() == Some(b'n') {
                return parser.skip();
            }
            let token = parser.token()?;
            let text = search.text_of(parser, token)?;
            for (_, values) in wanted {
                values.truncate(row);
                values.push_part(row, text);
            }
            Ok(())
        });
        for (_, values) in &mut columns {
            if read.is_err() || values.len() == row {
                values.truncate(row);
                values.push_null();
            }
        }
    }
    columns.into_iter().map(|(_, values)| Arc::new(values.finish()) as ArrayRef).collect()
}
