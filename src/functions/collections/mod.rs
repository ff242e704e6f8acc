//! Functions on arrays, maps and structs. They work on the offsets and the elements of whole columns.

mod access;
mod arrays;
mod lambdas;
mod lists;
mod maps;
mod sequence;
mod sets;
mod sorting;
mod structs;
mod vectors;

pub(super) use lists::{Lists, Rows, Source, check_elements, element_layout, has_room, take_slots};
pub(super) use maps::checked_maps;
pub use structs::extract;
pub(super) use structs::{field_of, struct_array};

use super::{Call, coercion};
use crate::error::{Result, bail};
use crate::types::Type;

pub const FAMILY: super::Family = &[
    access::FUNCTIONS,
    arrays::FUNCTIONS,
    lambdas::FUNCTIONS,
    maps::FUNCTIONS,
    sequence::FUNCTIONS,
    sets::FUNCTIONS,
    sorting::FUNCTIONS,
    structs::FUNCTIONS,
    vectors::FUNCTIONS,
];

/// The element type of an argument that must be an array.
fn element_type(call: &Call, index: usize) -> Result<Type> {
    match call.ty(index) {
        Type::Array(element) => Ok(Type::clone(&element)),
        _ => Err(call.mismatch(index, "an ARRAY")),
    }
}

/// As [`element_type`], taking a bare NULL for an array.
fn coerce_to_array(call: &mut Call, index: usize) -> Result<Type> {
    if call.ty(index) == Type::Null {
        call.args.cast(index, &Type::array(Type::Null))?;
    }
    element_type(call, index)
}

/// The key and value types of an argument that must be a map.
fn entry_types(call: &Call, index: usize) -> Result<(Type, Type)> {
    match call.ty(index) {
        Type::Map(key, value) => Ok((Type::clone(&key), Type::clone(&value))),
        _ => Err(call.mismatch(index, "a MAP")),
    }
}

/// The type to which two types widen. Unlike `array(…)`, a search or a set operation never parses strings.
fn widened(call: &Call, left: &Type, right: &Type) -> Result<Type> {
    let has_strings = |ty: &Type| ty.contains(&Type::is_string);
    let keeps_strings = |common: &Type| has_strings(common) || !(has_strings(left) || has_strings(right));
    match coercion::common_type(&[left.clone(), right.clone()]).filter(keeps_strings) {
        Some(common) => Ok(common),
        None => bail!(DATATYPE_MISMATCH, "`{}` cannot combine {left} with {right}", call.name),
    }
}

/// As [`widened`], for the functions that make no new DECIMAL either.
fn tightest(call: &Call, left: &Type, right: &Type) -> Result<Type> {
    let arrays = [left, right].map(|ty| Type::array(ty.clone()));
    match coercion::comparison_type((&arrays[0], None), (&arrays[1], None)) {
        Some(Type::Array(common)) => Ok(Type::clone(&common)),
        _ => bail!(DATATYPE_MISMATCH, "`{}` cannot combine {left} with {right}", call.name),
    }
}

/// [`widened`] or [`tightest`].
type Combine = fn(&Call, &Type, &Type) -> Result<Type>;

/// Casts the array in argument 0 and the value in argument `value` to one element type.
fn unify_with_elements(call: &mut Call, value: usize, combine: Combine) -> Result<Type> {
    let element = combine(call, &element_type(call, 0)?, &call.ty(value))?;
    call.args.cast(0, &Type::array(element.clone()))?;
    call.args.cast(value, &element)?;
    Ok(element)
}

fn require_orderable(call: &Call, ty: &Type) -> Result<()> {
    if !ty.is_orderable() {
        bail!(DATATYPE_MISMATCH, "`{}` cannot compare values of type {ty}", call.name);
    }
    Ok(())
}

/// Casts an argument to INT, for the functions that refuse wider numbers and strings.
fn widen_to_int(call: &mut Call, index: usize) -> Result<()> {
    match call.ty(index) {
        Type::Null | Type::TinyInt | Type::SmallInt | Type::Int => call.args.cast(index, &Type::Int),
        _ => Err(call.mismatch(index, "an INT")),
    }
}
