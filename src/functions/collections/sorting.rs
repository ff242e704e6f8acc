//! The order of an array's elements.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Int32Type;
use parking_lot::Mutex;

use super::lambdas::bind_lambda;
use super::lists::{null_test, pick_elements, pick_one};
use super::{Lists, coerce_to_array, element_type, require_orderable};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::{Args, Call, Function, Kernel};
use crate::types::Type;
use crate::vector::{self, Vector};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["array_min"],
        params: "array",
        doc: "The least element that is not NULL.",
        examples: &[("array_min(array(6, NULL, 5))", "5")],
        definition: Scalar(|call| extreme(call, Ordering::Less)),
    },
    Function {
        names: &["array_max"],
        params: "array",
        doc: "The greatest element that is not NULL. NaN is above all numbers.",
        examples: &[("array_max(array(6, NULL, 5))", "6")],
        definition: Scalar(|call| extreme(call, Ordering::Greater)),
    },
    Function {
        names: &["sort_array"],
        params: "array, ascendingOrder=true",
        doc: "Sorts an array, with NULLs first when ascending and last when descending.",
        examples: &[("sort_array(array(6, NULL, 5))", "[null,5,6]"), ("sort_array(array(5, 6), false)", "[6,5]")],
        definition: Scalar(sort_array),
    },
    Function {
        names: &["array_sort"],
        params: "array, func?",
        doc: "Sorts an array with NULLs last, or by a lambda of two elements that gives a negative INT, zero or a \
              positive one.",
        examples: &[
            ("array_sort(array(6, NULL, 5))", "[5,6,null]"),
            ("array_sort(array(5, 7, 6), (a, b) -> b - a)", "[7,6,5]"),
        ],
        definition: Scalar(array_sort),
    },
    Function {
        names: &["shuffle"],
        params: "array, seed?",
        doc: "Puts the elements in a random order.",
        examples: &[("sort_array(shuffle(array(5, 6, 7)))", "[5,6,7]")],
        definition: Scalar(shuffle),
    },
];

fn extreme(call: &mut Call, wanted: Ordering) -> Result<Kernel> {
    let element = coerce_to_array(call, 0)?;
    require_orderable(call, &element)?;
    let kernel = Kernel::strict(element, move |args| {
        let lists = Lists::of(args, 0);
        let (compare, is_null) = (vector::comparator(&lists.values, &lists.values)?, null_test(&lists.values));
        let better = |best, slot| if compare(slot, best) == wanted { slot } else { best };
        pick_one(args, &lists.values, |row| Ok(lists.range(row).filter(|&slot| !is_null(slot)).reduce(better)))
    });
    Ok(kernel.never_fails())
}

/// Runs a kernel that permutes the slots of each row's elements.
fn permute(args: &Args, lists: &Lists, mut arrange: impl FnMut(usize, &mut [u32])) -> Result<Vector> {
    pick_elements(args, &lists.values, |row, slots| {
        let start = slots.len();
        slots.extend(lists.range(row).map(|slot| slot as u32));
        arrange(row, &mut slots[start..]);
        Ok(true)
    })
}

fn sort_array(call: &mut Call) -> Result<Kernel> {
    let element = coerce_to_array(call, 0)?;
    require_orderable(call, &element)?;
    if !matches!(call.ty(1), Type::Boolean | Type::Null) {
        return Err(call.mismatch(1, "a BOOLEAN"));
    }
    call.args.cast(1, &Type::Boolean)?;
    let descends = call.require_constant(1)?.as_bool() == Some(false);
    let kernel = Kernel::strict(Type::array(element), move |args| {
        let lists = Lists::of(args, 0);
        let compare = vector::comparator(&lists.values, &lists.values)?;
        permute(args, &lists, |_, slots| {
            slots.sort_by(|&left, &right| compare(left as usize, right as usize));
            if descends {
                slots.reverse();
            }
        })
    });
    Ok(kernel.never_fails())
}

fn array_sort(call: &mut Call) -> Result<Kernel> {
    let element = element_type(call, 0)?;
    if call.count() == 2 {
        if bind_lambda(call, 1, &[element.clone(), element.clone()], 2)?.ty != Type::Int {
            return Err(call.mismatch(1, "a lambda that gives an INT"));
        }
        return Ok(Kernel::strict(Type::array(element), sort_by_lambda));
    }
    require_orderable(call, &element)?;
    let kernel = Kernel::strict(Type::array(element), |args| {
        let lists = Lists::of(args, 0);
        let (compare, is_null) = (vector::comparator(&lists.values, &lists.values)?, null_test(&lists.values));
        permute(args, &lists, |_, slots| {
            slots.sort_by(|&left, &right| compare(left as usize, right as usize));
            slots.rotate_left(slots.partition_point(|&slot| is_null(slot as usize)));
        })
    });
    Ok(kernel.never_fails())
}

/// Two sorted runs of a row that are being merged.
struct Merge {
    row: u32,
    left: Range<usize>,
    right: Range<usize>,
    /// Where the next element goes.
    out: usize,
}

/// A stable merge sort of all rows in step, so that each call of the lambda serves every merge under way.
fn sort_by_lambda(args: &Args) -> Result<Vector> {
    let (rows, values) = Lists::of(args, 0).unpacked(args.rows())?;
    let mut order: Vec<u32> = (0..values.len() as u32).collect();
    for width in (0..).map(|level| 1usize << level) {
        let merges_of = |row: usize| {
            let Range { start, end } = rows.range(row);
            (start + width..end).step_by(2 * width).map(move |middle| Merge {
                row: row as u32,
                left: middle - width..middle,
                right: middle..end.min(middle + width),
                out: middle - width,
            })
        };
        let merges: Vec<Merge> = (0..args.rows()).flat_map(merges_of).collect();
        if merges.is_empty() {
            break;
        }
        order = run_merges(args, &values, &order, merges)?;
    }
    rows.finish(vector::take(&values, &order)?, args.layout())
}

fn run_merges(args: &Args, values: &ArrayRef, order: &[u32], mut merges: Vec<Merge>) -> Result<Vec<u32>> {
    let mut merged = order.to_vec();
    while !merges.is_empty() {
        let of_each = |item: &dyn Fn(&Merge) -> u32| merges.iter().map(item).collect::<Vec<u32>>();
        let rights = vector::take(values, &of_each(&|merge| order[merge.right.start]))?;
        let lefts = vector::take(values, &of_each(&|merge| order[merge.left.start]))?;
        let signs = args.lambdas.call(1, &[rights, lefts], &of_each(&|merge| merge.row))?;
        if signs.null_count() > 0 {
            bail!(COMPARATOR_RETURNS_NULL, "the comparator of `array_sort` gave NULL");
        }
        for (merge, &sign) in merges.iter_mut().zip(signs.as_primitive::<Int32Type>().values()) {
            let run = if sign < 0 { &mut merge.right } else { &mut merge.left };
            merged[merge.out] = order[run.start];
            (run.start, merge.out) = (run.start + 1, merge.out + 1);
            // What is left of the right run is in place already.
            if merge.right.is_empty() {
                merged[merge.out..merge.right.end].copy_from_slice(&order[merge.left.clone()]);
            }
        }
        merges.retain(|merge| !merge.left.is_empty() && !merge.right.is_empty());
    }
    Ok(merged)
}

fn shuffle(call: &mut Call) -> Result<Kernel> {
    let ty = Type::array(coerce_to_array(call, 0)?);
    call.coerce(1, &Type::BigInt)?;
    let seed = call.context.seed(if call.count() > 1 { call.require_constant(1)?.as_i64() } else { None });
    let random = Mutex::new(seed.map_or_else(fastrand::Rng::new, |seed| fastrand::Rng::with_seed(seed as u64)));
    let kernel = Kernel::strict(ty, move |args| {
        let mut random = random.lock().fork();
        permute(args, &Lists::of(args, 0), |_, slots| random.shuffle(slots))
    });
    Ok(kernel.never_fails().nondeterministic())
}
