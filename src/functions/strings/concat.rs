//! Functions that put strings together.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;

use super::{check_length, text_type};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::collections::Lists;
use crate::functions::{Call, Function, Kernel};
use crate::runtime::batch_limit;
use crate::types::Type;
use crate::vector::{Vector, concat_strings};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["concat_ws"],
        params: "sep, values...",
        doc: "Joins strings, and the elements of arrays of strings, with `sep` between them, leaving out NULLs.",
        examples: &[("concat_ws('-', 'a', NULL, array('b', 'c'))", "a-b-c")],
        definition: Scalar(concat_ws),
    },
    Function {
        names: &["array_join"],
        params: "array, delimiter, nullReplacement?",
        doc: "Joins the elements of an array. NULLs are left out unless there is a replacement.",
        examples: &[("array_join(array('a', NULL, 'b'), '/')", "a/b"), ("array_join(array(1, NULL), '/', '?')", "1/?")],
        definition: Scalar(array_join),
    },
    Function {
        names: &["elt"],
        params: "n, input, more...",
        doc: "The `n`th of the strings or binaries that follow, counted from 1.",
        examples: &[("elt(2, 'low', 'high')", "high")],
        definition: Scalar(elt),
    },
];

/// `concat` of strings or binaries.
pub fn concat_text(call: &mut Call) -> Result<Kernel> {
    let (ty, count) = (text_type(call, 0..call.count()), call.count());
    call.coerce_to(std::slice::from_ref(&ty))?;
    let kernel = match ty {
        Type::Binary => Kernel::strict(ty, move |args| {
            let parts: Vec<_> = (0..count).map(|index| args.binaries(index)).collect();
            args.map(|row| Ok(parts.iter().flat_map(|part| part.at(row)).copied().collect::<Vec<u8>>()))
        }),
        _ => Kernel::strict(ty, |args| end_to_end(args.vectors(), args.rows(), args.live_rows())),
    };
    Ok(kernel.never_fails())
}

fn end_to_end<'a>(
    parts: impl IntoIterator<Item = &'a Vector>,
    rows: usize,
    nulls: Option<NullBuffer>,
) -> Result<Vector> {
    let array =
        |part: &Vector| if let Vector::Constant { value, .. } = part { Ok(value.clone()) } else { part.to_array() };
    let arrays = parts.into_iter().map(array).collect::<Result<Vec<_>>>()?;
    let parts: Vec<_> = arrays.iter().map(AsArray::as_string_view).collect();
    match concat_strings(&parts, rows, nulls, batch_limit()) {
        Some(strings) => Ok(Vector::Flat(Arc::new(strings))),
        None => bail!(EXCEED_LIMIT_LENGTH, "a result is longer than the limit of {} bytes for a batch", batch_limit()),
    }
}

fn join<'a>(parts: impl Iterator<Item = &'a str>, separator: &str, out: &mut String) -> Result<bool> {
    for (index, part) in parts.enumerate() {
        if index > 0 {
            out.push_str(separator);
        }
        out.push_str(part);
        check_length(out.len())?;
    }
    Ok(true)
}

fn concat_ws(call: &mut Call) -> Result<Kernel> {
    for index in 0..call.count() {
        let is_array = index > 0 && matches!(call.ty(index), Type::Array(_));
        call.coerce(index, &if is_array { Type::array(Type::String) } else { Type::String })?;
    }
    let kernel = Kernel::lenient(Type::String, |args| {
        let is_plain = |part: &Vector| part.data_type() == DataType::Utf8View && part.nulls().is_none();
        if let [separator, parts @ ..] = args.vectors()
            && args.vectors().iter().all(is_plain)
        {
            return end_to_end(parts.iter().flat_map(|part| [separator, part]).skip(1), args.rows(), None);
        }
        let as_lists = |vector: &Vector| match vector.data_type() {
            DataType::List(_) => Lists::new(vector),
            _ => Lists::singletons(vector),
        };
        let lists: Vec<Lists> = args.vectors()[1..].iter().map(as_lists).collect();
        let columns: Vec<_> = lists.iter().map(|lists| (lists, lists.values.as_string_view())).collect();
        let separators = args.strings(0);
        args.write_strings(|row, out| {
            let Some(separator) = separators.get(row) else { return Ok(false) };
            let parts = columns.iter().flat_map(|&(lists, texts)| {
                lists.range(row).filter(|&slot| texts.is_valid(slot)).map(|slot| texts.value(slot))
            });
            join(parts, separator, out)
        })
    });
    Ok(kernel.never_fails())
}

fn array_join(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::array(Type::String), Type::String])?;
    let kernel = Kernel::strict(Type::String, |args| {
        let (lists, separators) = (Lists::of(args, 0), args.strings(1));
        let (texts, replacements) =
            (lists.values.as_string_view(), (args.vectors().len() > 2).then(|| args.strings(2)));
        args.write_strings(|row, out| {
            let replacement = replacements.map(|replacements| replacements.at(row));
            let part = |slot| if texts.is_valid(slot) { Some(texts.value(slot)) } else { replacement };
            join(lists.range(row).filter_map(part), separators.at(row), out)
        })
    });
    Ok(kernel.never_fails())
}

fn elt(call: &mut Call) -> Result<Kernel> {
    let (ty, choices) = (text_type(call, 1..call.count()), call.count() - 1);
    call.coerce_to(&[Type::Int, ty.clone()])?;
    let is_binary = ty == Type::Binary;
    Ok(Kernel::lenient(ty, move |args| {
        let numbers = args.numbers::<i32>(0);
        let chosen = |row| match numbers.get(row) {
            Some(number) if number < 1 || number as usize > choices => {
                bail!(INVALID_ARRAY_INDEX, "`elt` has {choices} choices, and none is number {number}")
            }
            number => Ok(number.map(|number| number as usize - 1)),
        };
        if is_binary {
            let inputs: Vec<_> = (1..=choices).map(|index| args.binaries(index)).collect();
            return args.map(|row| Ok(chosen(row)?.and_then(|choice| inputs[choice].get(row))));
        }
        let inputs: Vec<_> = (1..=choices).map(|index| args.strings(index)).collect();
        args.map(|row| Ok(chosen(row)?.and_then(|choice| inputs[choice].get(row))))
    }))
}
