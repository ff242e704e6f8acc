//! Building structs and reading their fields.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StructArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;

use super::Lists;
use crate::error::{Error, Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::{Call, Function, Kernel};
use crate::types::{Field, Type};
use crate::vector::Vector;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["struct"],
        params: "values...",
        doc: "Makes a struct. A field is named after its column or alias, or else `col1`, `col2` and so on.",
        examples: &[("struct(7, 'x' AS tag)", r#"{"col1":7,"tag":"x"}"#)],
        definition: Scalar(positional),
    },
    Function {
        names: &["named_struct"],
        params: "names_and_values...",
        doc: "Makes a struct from constant names, each followed by its value.",
        examples: &[("named_struct('id', 7, 'tag', 'x')", r#"{"id":7,"tag":"x"}"#)],
        definition: Scalar(named),
    },
];

fn positional(call: &mut Call) -> Result<Kernel> {
    let name = |index| call.args.name(index).unwrap_or_else(|| format!("col{}", index + 1));
    Ok(constructor((0..call.count()).map(|index| (index, Field::new(name(index), call.ty(index)))).collect()))
}

fn named(call: &mut Call) -> Result<Kernel> {
    if call.count() % 2 == 1 {
        bail!(WRONG_NUM_ARGS, "`named_struct` takes pairs of a name and a value, but has {} arguments", call.count());
    }
    let field = |index: usize| match call.require_constant(index)?.as_str() {
        Some(name) => Ok((index + 1, Field::new(name, call.ty(index + 1)))),
        None => Err(call.mismatch(index, "a STRING that is not NULL")),
    };
    Ok(constructor((0..call.count()).step_by(2).map(field).collect::<Result<_>>()?))
}

/// Takes each field with the argument that fills it.
fn constructor(fields: Vec<(usize, Field)>) -> Kernel {
    let (arguments, fields): (Vec<usize>, Vec<Field>) = fields.into_iter().unzip();
    let kernel = Kernel::lenient(Type::Struct(fields.into()), move |args| {
        let columns = arguments.iter().map(|&index| args.array(index)).collect::<Result<_>>()?;
        struct_array(args.layout(), columns, None, args.rows()).map(Vector::Flat)
    });
    kernel.never_fails()
}

pub fn struct_array(
    layout: &DataType,
    columns: Vec<ArrayRef>,
    nulls: Option<NullBuffer>,
    rows: usize,
) -> Result<ArrayRef> {
    let DataType::Struct(fields) = layout else { return Err(Error::internal(format!("{layout} has no fields"))) };
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, rows)?))
}

/// A field of a column of structs, NULL wherever the struct is.
pub fn field_of(structs: &ArrayRef, position: usize) -> Result<ArrayRef> {
    let column = structs.as_struct().column(position);
    match structs.nulls() {
        Some(nulls) if nulls.null_count() > 0 && !column.data_type().is_null() => {
            Ok(arrow::compute::nullif(column, &BooleanArray::new(!nulls.inner(), None))?)
        }
        _ => Ok(column.clone()),
    }
}

/// Reads a field of a struct, or that field of each struct in an array.
pub fn extract(value: &Type, position: usize) -> Kernel {
    let kernel = Kernel::strict(extracted_type(value, position), move |args| {
        extract_from(&args.array(0)?, position, args.layout()).map(Vector::Flat)
    });
    kernel.never_fails()
}

fn extracted_type(value: &Type, position: usize) -> Type {
    match value {
        Type::Struct(fields) => fields[position].ty.clone(),
        Type::Array(element) => Type::array(extracted_type(element, position)),
        _ => unreachable!("only structs have fields"),
    }
}

fn extract_from(values: &ArrayRef, position: usize, layout: &DataType) -> Result<ArrayRef> {
    if values.as_struct_opt().is_some() {
        return field_of(values, position);
    }
    let (rows, elements) = Lists::flat(values).unpacked(values.len())?;
    rows.into_array(extract_from(&elements, position, super::lists::element_layout(layout))?, layout)
}
