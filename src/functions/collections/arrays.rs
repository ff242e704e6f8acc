//! Building and reshaping arrays.

use std::iter::repeat_n;

use super::access::{position_zero, slot_at};
use super::lists::{check_elements, element_layout, equality, interleave, null_test, pick_elements, take_slots};
use super::{Lists, Rows, Source, coerce_to_array, element_type, require_orderable, struct_array};
use super::{tightest, unify_with_elements, widen_to_int};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::{Args, Call, Function, Kernel, strings};
use crate::types::{Field, Type};
use crate::vector::Vector;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["array"],
        params: "values...",
        doc: "Makes an array of the arguments, cast to their common type.",
        examples: &[("array(1, 2.5, NULL)", "[1.0,2.5,null]")],
        definition: Scalar(array),
    },
    Function {
        names: &["concat"],
        params: "values...",
        doc: "Puts strings, binaries or arrays end to end; NULL if any is NULL. `a || b` is the same.",
        examples: &[("concat('gate ', 4, 'B')", "gate 4B"), ("array(1) || array(2, 3)", "[1,2,3]")],
        definition: Scalar(concat),
    },
    Function {
        names: &["array_append"],
        params: "array, element",
        doc: "Adds an element, which may be NULL, at the end.",
        examples: &[("array_append(array(5, 6), 7)", "[5,6,7]")],
        definition: Scalar(|call| insert(call, 1, |_, _| Some(-1)).map(Kernel::never_fails)),
    },
    Function {
        names: &["array_prepend"],
        params: "array, element",
        doc: "Adds an element, which may be NULL, at the start.",
        examples: &[("array_prepend(array(5, 6), 4)", "[4,5,6]")],
        definition: Scalar(|call| insert(call, 1, |_, _| Some(1)).map(Kernel::never_fails)),
    },
    Function {
        names: &["array_insert"],
        params: "array, pos, value",
        doc: "Adds an element so that it stands at `pos`, counted from 1 or from -1 at the end. NULLs fill any gap.",
        examples: &[("array_insert(array(5, 6), -2, 0)", "[5,0,6]"), ("array_insert(array(5), 3, 0)", "[5,null,0]")],
        definition: Scalar(|call| {
            widen_to_int(call, 1)?;
            insert(call, 2, |args, row| args.numbers::<i32>(1).get(row))
        }),
    },
    Function {
        names: &["array_remove"],
        params: "array, element",
        doc: "Leaves out the elements that equal `element`.",
        examples: &[("array_remove(array(5, 6, NULL, 5), 5)", "[6,null]")],
        definition: Scalar(array_remove),
    },
    Function {
        names: &["array_compact"],
        params: "array",
        doc: "Leaves out the NULL elements.",
        examples: &[("array_compact(array(5, NULL, 6))", "[5,6]")],
        definition: Scalar(array_compact),
    },
    Function {
        names: &["array_repeat"],
        params: "element, count",
        doc: "Makes an array of `count` copies of a value.",
        examples: &[("array_repeat(0, 3)", "[0,0,0]")],
        definition: Scalar(array_repeat),
    },
    Function {
        names: &["slice"],
        params: "array, start, length",
        doc: "Up to `length` elements from `start` on, counted from 1 or from -1 at the end.",
        examples: &[("slice(array(5, 6, 7, 8), 2, 2)", "[6,7]"), ("slice(array(5, 6, 7), -2, 9)", "[6,7]")],
        definition: Scalar(slice),
    },
    Function {
        names: &["reverse"],
        params: "value",
        doc: "Reverses an array, a string or a binary.",
        examples: &[("reverse(array(5, 6, 7))", "[7,6,5]"), ("reverse('né')", "én")],
        definition: Scalar(reverse),
    },
    Function {
        names: &["flatten"],
        params: "arrayOfArrays",
        doc: "Puts the arrays in an array end to end; NULL if any of them is NULL.",
        examples: &[("flatten(array(array(5), array(6, 7)))", "[5,6,7]")],
        definition: Scalar(flatten),
    },
    Function {
        names: &["arrays_zip"],
        params: "arrays...",
        doc: "Makes a struct of the elements at each position, padding shorter arrays with NULLs.",
        examples: &[("arrays_zip(array(5, 6), array('a'))", r#"[{"0":5,"1":"a"},{"0":6,"1":null}]"#)],
        definition: Scalar(arrays_zip),
    },
];

fn array(call: &mut Call) -> Result<Kernel> {
    let kernel = Kernel::lenient(Type::array(call.unify(0..call.count())?), |args| {
        let (rows, values) = interleave(&Vec::from_iter(args.vectors()), args.rows(), element_layout(args.layout()))?;
        rows.finish(values, args.layout())
    });
    Ok(kernel.never_fails())
}

fn end_to_end(args: &Args) -> Result<Vector> {
    let source = Source::of_all(args)?;
    pick_elements(args, &source.values, |row, slots| {
        source.all(row).for_each(|slot| slots.push(slot));
        Ok(true)
    })
}

fn concat(call: &mut Call) -> Result<Kernel> {
    if !call.types().iter().any(|ty| matches!(ty, Type::Array(_))) {
        return strings::concat_text(call);
    }
    (0..call.count()).try_for_each(|index| element_type(call, index).map(drop))?;
    Ok(Kernel::strict(call.unify(0..call.count())?, end_to_end).never_fails())
}

/// Binds the insertion of argument `value` at the position that each row gives.
fn insert(call: &mut Call, value: usize, position: fn(&Args, usize) -> Option<i32>) -> Result<Kernel> {
    Ok(Kernel::lenient(Type::array(unify_with_elements(call, value, tightest)?), move |args| {
        let (lists, inputs) = (Lists::of(args, 0), [Lists::of(args, 0), Lists::singletons(&args.vectors()[value])]);
        let source = Source::new(inputs, element_layout(args.layout()))?;
        pick_elements(args, &source.values, |row, slots| {
            let Some(position) = position(args, row).filter(|_| !lists.is_null(row)) else { return Ok(false) };
            let (old, new) = (source.range(0, row), source.range(1, row));
            // How many elements lie between the new one and the end from which it is counted.
            let distance = (position.unsigned_abs() as usize).checked_sub(1).ok_or_else(position_zero)?;
            check_elements(slots.len() + distance)?;
            let (passed, gap) =
                (distance.min(old.len()) as u32, repeat_n(Source::NULL, distance.saturating_sub(old.len())));
            if position > 0 {
                slots.extend((old.start..old.start + passed).chain(gap).chain(new).chain(old.start + passed..old.end));
            } else {
                slots.extend((old.start..old.end - passed).chain(new).chain(gap).chain(old.end - passed..old.end));
            }
            Ok(true)
        })
    }))
}

/// Keeps the elements of the first argument for which `keep(slot, row)` holds.
fn retain(args: &Args, lists: &Lists, keep: impl Fn(usize, usize) -> bool) -> Result<Vector> {
    pick_elements(args, &lists.values, |row, slots| {
        slots.extend(lists.range(row).filter(|&slot| keep(slot, row)).map(|slot| slot as u32));
        Ok(true)
    })
}

fn array_remove(call: &mut Call) -> Result<Kernel> {
    let element = unify_with_elements(call, 1, tightest)?;
    require_orderable(call, &element)?;
    let kernel = Kernel::strict(Type::array(element), |args| {
        let lists = Lists::of(args, 0);
        let is_unwanted = equality(&lists.values, args, 1)?;
        retain(args, &lists, |slot, row| !is_unwanted(slot, row))
    });
    Ok(kernel.never_fails())
}

fn array_compact(call: &mut Call) -> Result<Kernel> {
    let kernel = Kernel::strict(Type::array(coerce_to_array(call, 0)?), |args| {
        let lists = Lists::of(args, 0);
        let is_null = null_test(&lists.values);
        retain(args, &lists, |slot, _| !is_null(slot))
    });
    Ok(kernel.never_fails())
}

fn array_repeat(call: &mut Call) -> Result<Kernel> {
    widen_to_int(call, 1)?;
    Ok(Kernel::lenient(Type::array(call.ty(0)), |args| {
        let (elements, counts) = (Lists::singletons(&args.vectors()[0]), args.numbers::<i32>(1));
        pick_elements(args, &elements.values, |row, slots| {
            let Some(count) = counts.get(row).map(|count| count.max(0) as usize) else { return Ok(false) };
            check_elements(slots.len() + count)?;
            slots.extend(repeat_n(elements.range(row).start as u32, count));
            Ok(true)
        })
    }))
}

fn slice(call: &mut Call) -> Result<Kernel> {
    let ty = Type::array(coerce_to_array(call, 0)?);
    call.coerce_to(&[ty.clone(), Type::Int])?;
    Ok(Kernel::strict(ty, |args| {
        let (lists, starts, lengths) = (Lists::of(args, 0), args.numbers::<i32>(1), args.numbers::<i32>(2));
        pick_elements(args, &lists.values, |row, slots| {
            let (range, start, length) = (lists.range(row), starts.at(row), lengths.at(row));
            if start == 0 || length < 0 {
                bail!(INVALID_PARAMETER_VALUE, "a slice cannot start at {start} and have {length} elements");
            }
            let first = slot_at(range.clone(), start)?.unwrap_or(range.end);
            slots.extend((first as u32..range.end as u32).take(length as usize));
            Ok(true)
        })
    }))
}

fn reverse(call: &mut Call) -> Result<Kernel> {
    let kernel = match call.ty(0) {
        ty @ Type::Array(_) => Kernel::strict(ty, |args| {
            let lists = Lists::of(args, 0);
            pick_elements(args, &lists.values, |row, slots| {
                slots.extend(lists.range(row).rev().map(|slot| slot as u32));
                Ok(true)
            })
        }),
        Type::Binary => Kernel::strict(Type::Binary, |args| {
            let values = args.binaries(0);
            args.map(|row| Ok(values.at(row).iter().rev().copied().collect::<Vec<u8>>()))
        }),
        _ => strings::reverse_text(call)?,
    };
    Ok(kernel.never_fails())
}

fn flatten(call: &mut Call) -> Result<Kernel> {
    let inner @ Type::Array(_) = element_type(call, 0)? else { return Err(call.mismatch(0, "an ARRAY of arrays")) };
    let kernel = Kernel::strict(inner, |args| {
        let outer = Lists::of(args, 0);
        let inner = Lists::flat(&outer.values);
        pick_elements(args, &inner.values, |row, slots| {
            let is_whole = !outer.range(row).any(|list| inner.is_null(list));
            if is_whole {
                slots.extend(outer.range(row).flat_map(|list| inner.range(list)).map(|slot| slot as u32));
            }
            Ok(is_whole)
        })
    });
    Ok(kernel.never_fails())
}

/// Lines up the elements of the first `count` arguments by position, padding with NULLs.
pub(super) fn zipped(args: &Args, count: usize) -> Result<(Rows, Vec<arrow::array::ArrayRef>)> {
    let mut inputs: Vec<(Lists, Vec<u32>)> = (0..count).map(|index| (Lists::of(args, index), Vec::new())).collect();
    let mut end = 0;
    let rows = Rows::build(args, |row| {
        end += inputs.iter().map(|(lists, _)| lists.range(row).len()).max().unwrap_or(0);
        for (lists, slots) in &mut inputs {
            slots.extend(lists.range(row).map(|slot| slot as u32));
            slots.resize(end, Source::NULL);
        }
        Ok(Some(end))
    })?;
    Ok((rows, inputs.into_iter().map(|(lists, slots)| take_slots(&lists.values, slots)).collect::<Result<_>>()?))
}

fn arrays_zip(call: &mut Call) -> Result<Kernel> {
    let mut fields = Vec::new();
    for index in 0..call.count() {
        let name = call.args.name(index).unwrap_or_else(|| index.to_string());
        fields.push(Field::new(name, coerce_to_array(call, index)?));
    }
    let kernel = Kernel::strict(Type::array(Type::Struct(fields.into())), |args| {
        let (rows, columns) = zipped(args, args.vectors().len())?;
        let length = columns.first().map_or(0, |column| column.len());
        rows.finish(struct_array(element_layout(args.layout()), columns, None, length)?, args.layout())
    });
    Ok(kernel.never_fails())
}
