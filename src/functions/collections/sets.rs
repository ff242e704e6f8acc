//! Arrays as sets. Results keep the first of equal elements, in their order.

use arrow::array::ArrayRef;

use super::lists::{Seen, element_layout, null_test, pick_elements};
use super::{Lists, Source, coerce_to_array, element_type, require_orderable, tightest};
use crate::error::Result;
use crate::functions::Definition::Scalar;
use crate::functions::{Args, Call, Function, Kernel};
use crate::types::Type;
use crate::vector::{Vector, normalize_floats};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["array_distinct"],
        params: "array",
        doc: "Leaves out repeated elements.",
        examples: &[("array_distinct(array(6, 5, 6, NULL, NULL))", "[6,5,null]")],
        definition: Scalar(|call| {
            let element = coerce_to_array(call, 0)?;
            require_orderable(call, &element)?;
            Ok(Kernel::strict(Type::array(element), distinct).never_fails())
        }),
    },
    Function {
        names: &["array_union"],
        params: "array1, array2",
        doc: "The distinct elements that are in either array.",
        examples: &[("array_union(array(5, 6), array(6, 7))", "[5,6,7]")],
        definition: Scalar(|call| Ok(Kernel::strict(unify_arrays(call)?, distinct).never_fails())),
    },
    Function {
        names: &["array_intersect"],
        params: "array1, array2",
        doc: "The distinct elements that are in both arrays.",
        examples: &[("array_intersect(array(5, 6, 6), array(6, 7))", "[6]")],
        definition: Scalar(|call| Ok(Kernel::strict(unify_arrays(call)?, |args| sift(args, true)).never_fails())),
    },
    Function {
        names: &["array_except"],
        params: "array1, array2",
        doc: "The distinct elements of the first array that are not in the second.",
        examples: &[("array_except(array(5, 5, 6), array(6, 7))", "[5]")],
        definition: Scalar(|call| Ok(Kernel::strict(unify_arrays(call)?, |args| sift(args, false)).never_fails())),
    },
    Function {
        names: &["arrays_overlap"],
        params: "array1, array2",
        doc: "Tests whether the arrays share an element; NULL if they do not, neither is empty and one holds a NULL.",
        examples: &[
            ("arrays_overlap(array(5, 6), array(6))", "true"),
            ("arrays_overlap(array(5), array(NULL))", "NULL"),
        ],
        definition: Scalar(|call| unify_arrays(call).map(|_| Kernel::strict(Type::Boolean, overlap).never_fails())),
    },
];

fn unify_arrays(call: &mut Call) -> Result<Type> {
    let ty = Type::array(tightest(call, &element_type(call, 0)?, &element_type(call, 1)?)?);
    require_orderable(call, &ty)?;
    (0..2).try_for_each(|index| call.args.cast(index, &ty))?;
    Ok(ty)
}

/// The elements of all arguments, with -0.0 as 0.0, and an empty set of them.
fn elements(args: &Args) -> Result<(Source, ArrayRef, Seen)> {
    let layout = args.vectors()[0].data_type();
    let source = Source::new(args.vectors().iter().map(Lists::new), element_layout(&layout))?;
    let (values, seen) = (normalize_floats(&source.values)?, Seen::new(&source.values)?);
    Ok((source, values, seen))
}

fn distinct(args: &Args) -> Result<Vector> {
    let (source, values, mut seen) = elements(args)?;
    pick_elements(args, &values, |row, slots| {
        slots.extend(source.all(row).filter(|&slot| seen.insert(row, slot)));
        Ok(true)
    })
}

/// The distinct elements of the first array that are, or are not, in the second.
fn sift(args: &Args, shared: bool) -> Result<Vector> {
    let (source, values, mut seen) = elements(args)?;
    let mut second = seen.clone();
    pick_elements(args, &values, |row, slots| {
        source.range(1, row).for_each(|slot| _ = second.insert(row, slot));
        slots.extend(
            source.range(0, row).filter(|&slot| second.contains(row, slot) == shared && seen.insert(row, slot)),
        );
        Ok(true)
    })
}

fn overlap(args: &Args) -> Result<Vector> {
    let (source, values, mut second) = elements(args)?;
    let is_null = null_test(&values);
    args.map(|row| {
        source.range(1, row).for_each(|slot| _ = second.insert(row, slot));
        let found = source.range(0, row).any(|slot| !is_null(slot as usize) && second.contains(row, slot));
        let is_empty = source.range(0, row).is_empty() || source.range(1, row).is_empty();
        Ok((found || is_empty || !source.all(row).any(|slot| is_null(slot as usize))).then_some(found))
    })
}
