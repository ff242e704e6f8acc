//! Looking into arrays and maps.

use std::ops::Range;

use super::lists::{equality, null_test, pick_one};
use super::{Combine, tightest, widen_to_int, widened};
use super::{Lists, coerce_to_array, element_type, entry_types, require_orderable, unify_with_elements};
use crate::error::{Result, bail, error};
use crate::functions::Definition::Scalar;
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["getitem"],
        params: "collection, key",
        doc: "",
        examples: &[("array(5, 6)[1]", "6"), ("map('a', 1)['b']", "NULL")],
        definition: Scalar(getitem),
    },
    Function {
        names: &["get"],
        params: "array, index",
        doc: "The element at an index counted from 0; NULL if there is none.",
        examples: &[("get(array(5, 6), 1)", "6"), ("get(array(5, 6), 2)", "NULL")],
        definition: Scalar(|call| by_offset(call, false)),
    },
    Function {
        names: &["element_at"],
        params: "collection, key",
        doc: "The element of an array at a position counted from 1, or from -1 at the end; or the value of a map for a \
              key, NULL if it has none.",
        examples: &[("element_at(array(5, 6), -1)", "6"), ("element_at(map('a', 1), 'a')", "1")],
        definition: Scalar(|call| element_at(call, true)),
    },
    Function {
        names: &["try_element_at"],
        params: "collection, key",
        doc: "As `element_at`, with NULL for a position outside the array.",
        examples: &[("try_element_at(array(5, 6), 3)", "NULL")],
        definition: Scalar(|call| element_at(call, false)),
    },
    Function {
        names: &["size", "cardinality"],
        params: "expr",
        doc: "The number of elements of an array, or of entries of a map.",
        examples: &[("size(array(5, NULL))", "2"), ("cardinality(map('a', 1))", "1")],
        definition: Scalar(|call| if matches!(call.ty(0), Type::Map(..)) { Ok(size()) } else { array_size(call) }),
    },
    Function {
        names: &["array_size"],
        params: "array",
        doc: "The number of elements of an array.",
        examples: &[("array_size(array(5, 6, 7))", "3")],
        definition: Scalar(array_size),
    },
    Function {
        names: &["array_contains"],
        params: "array, value",
        doc: "Tests whether an element equals `value`; NULL if none does and one is NULL.",
        examples: &[("array_contains(array(5, 6), 6)", "true"), ("array_contains(array(5, NULL), 6)", "NULL")],
        definition: Scalar(array_contains),
    },
    Function {
        names: &["array_position"],
        params: "array, element",
        doc: "The position of the first equal element, counted from 1, or 0 if there is none.",
        examples: &[("array_position(array(5, 6, 6), 6)", "2")],
        definition: Scalar(array_position),
    },
    Function {
        names: &["map_contains_key"],
        params: "map, key",
        doc: "Tests whether a map has a key.",
        examples: &[("map_contains_key(map('a', NULL), 'a')", "true")],
        definition: Scalar(map_contains_key),
    },
];

fn getitem(call: &mut Call) -> Result<Kernel> {
    let Type::Map(key, value) = call.ty(0) else { return by_offset(call, true) };
    call.coerce(1, &key)?;
    Ok(by_key(Type::clone(&value)))
}

fn by_offset(call: &mut Call, must_exist: bool) -> Result<Kernel> {
    let element = element_type(call, 0)?;
    if !must_exist {
        call.coerce(1, &Type::BigInt)?;
    }
    if !call.ty(1).is_integer() && call.ty(1) != Type::Null {
        return Err(call.mismatch(1, "an integer"));
    }
    call.args.cast(1, &Type::BigInt)?;
    let kernel = Kernel::strict(element, move |args| {
        let (lists, indexes) = (Lists::of(args, 0), args.numbers::<i64>(1));
        pick_one(args, &lists.values, |row| {
            let (range, index) = (lists.range(row), indexes.at(row));
            match usize::try_from(index).ok().and_then(|index| range.clone().nth(index)) {
                None if must_exist => bail!(
                    INVALID_ARRAY_INDEX,
                    "index {index} is outside an array of {} elements; `get` gives NULL instead",
                    range.len()
                ),
                slot => Ok(slot),
            }
        })
    });
    Ok(if must_exist { kernel } else { kernel.never_fails() })
}

fn by_key(value: Type) -> Kernel {
    let kernel = Kernel::strict(value, |args| {
        let maps = Lists::of(args, 0);
        let (keys, values) = maps.entries();
        let is_wanted = equality(keys, args, 1)?;
        pick_one(args, values, |row| Ok(maps.range(row).find(|&slot| is_wanted(slot, row))))
    });
    kernel.never_fails()
}

/// The slot at a position counted from 1, or from -1 at the end.
pub(super) fn slot_at(mut range: Range<usize>, position: i32) -> Result<Option<usize>> {
    let Some(skipped) = (position.unsigned_abs() as usize).checked_sub(1) else { return Err(position_zero()) };
    Ok(if position > 0 { range.nth(skipped) } else { range.nth_back(skipped) })
}

pub(super) fn position_zero() -> crate::error::Error {
    error!(INVALID_INDEX_OF_ZERO, "positions count from 1, or from -1 at the end, so 0 is none")
}

fn element_at(call: &mut Call, must_exist: bool) -> Result<Kernel> {
    let Type::Array(element) = call.ty(0) else {
        return match call.ty(0) {
            Type::Map(..) => Ok(by_key(unify_with_keys(call, tightest)?)),
            _ => Err(call.mismatch(0, "an ARRAY or a MAP")),
        };
    };
    widen_to_int(call, 1)?;
    Ok(Kernel::strict(Type::clone(&element), move |args| {
        let (lists, positions) = (Lists::of(args, 0), args.numbers::<i32>(1));
        pick_one(args, &lists.values, |row| match slot_at(lists.range(row), positions.at(row))? {
            None if must_exist => bail!(
                INVALID_ARRAY_INDEX_IN_ELEMENT_AT,
                "position {} is outside an array of {} elements; `try_element_at` gives NULL instead",
                positions.at(row),
                lists.range(row).len()
            ),
            slot => Ok(slot),
        })
    }))
}

/// Widens the keys of a map and the key to look for to one type, and gives the type of the values.
fn unify_with_keys(call: &mut Call, combine: Combine) -> Result<Type> {
    let (key, value) = entry_types(call, 0)?;
    let key = combine(call, &key, &call.ty(1))?;
    call.args.cast(1, &key)?;
    call.args.cast(0, &Type::map(key, value.clone()))?;
    Ok(value)
}

fn array_size(call: &mut Call) -> Result<Kernel> {
    coerce_to_array(call, 0).map(|_| size())
}

fn size() -> Kernel {
    Kernel::strict(Type::Int, |args| Ok(args.column(Lists::of(args, 0).lengths(args.rows())))).never_fails()
}

fn refuse_bare_null(call: &Call) -> Result<()> {
    if call.ty(1) == Type::Null { Err(call.mismatch(1, "a value with a type")) } else { Ok(()) }
}

fn array_contains(call: &mut Call) -> Result<Kernel> {
    refuse_bare_null(call)?;
    let element = unify_with_elements(call, 1, widened)?;
    require_orderable(call, &element)?;
    let kernel = Kernel::strict(Type::Boolean, |args| {
        let lists = Lists::of(args, 0);
        let (is_wanted, is_null) = (equality(&lists.values, args, 1)?, null_test(&lists.values));
        args.map(|row| {
            let found = lists.range(row).any(|slot| is_wanted(slot, row));
            Ok((found || !lists.range(row).any(&is_null)).then_some(found))
        })
    });
    Ok(kernel.never_fails())
}

fn array_position(call: &mut Call) -> Result<Kernel> {
    let element = unify_with_elements(call, 1, tightest)?;
    require_orderable(call, &element)?;
    let kernel = Kernel::strict(Type::BigInt, |args| {
        let lists = Lists::of(args, 0);
        let is_wanted = equality(&lists.values, args, 1)?;
        args.map(|row| Ok(lists.range(row).position(|slot| is_wanted(slot, row)).map_or(0, |index| index as i64 + 1)))
    });
    Ok(kernel.never_fails())
}

fn map_contains_key(call: &mut Call) -> Result<Kernel> {
    refuse_bare_null(call)?;
    unify_with_keys(call, widened)?;
    let kernel = Kernel::strict(Type::Boolean, |args| {
        let maps = Lists::of(args, 0);
        let is_wanted = equality(maps.entries().0, args, 1)?;
        args.map(|row| Ok(maps.range(row).any(|slot| is_wanted(slot, row))))
    });
    Ok(kernel.never_fails())
}
