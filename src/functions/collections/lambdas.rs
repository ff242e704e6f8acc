//! Functions that take a lambda. It runs once over the elements of all the rows of a batch.

use std::cmp::Reverse;

use arrow::array::{Array, ArrayRef, AsArray, new_empty_array};
use arrow::datatypes::DataType;

use super::lists::{Seen, pick_elements, take_slots};
use super::maps::map_type;
use super::{Lists, Rows, Source, checked_maps, element_type, entry_types, widened};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::{Args, Call, Function, Kernel};
use crate::types::Type;
use crate::vector::{self, Vector};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["transform"],
        params: "expr, func",
        doc: "Applies a lambda to each element and, if it takes two parameters, the element's index from 0.",
        examples: &[
            ("transform(array(5, 6), x -> x * 2)", "[10,12]"),
            ("transform(array(5, 6), (x, i) -> i)", "[0,1]"),
        ],
        definition: Scalar(transform),
    },
    Function {
        names: &["filter"],
        params: "expr, func",
        doc: "Keeps the elements for which a lambda of the element, and optionally its index from 0, is true.",
        examples: &[("filter(array(5, 6, 7), x -> x != 6)", "[5,7]")],
        definition: Scalar(|call| filter(call, &[element_type(call, 0)?, Type::Int], 1)),
    },
    Function {
        names: &["exists"],
        params: "expr, pred",
        doc: "Tests whether a lambda is true for some element; NULL if it is for none and NULL for one.",
        examples: &[("exists(array(5, 6), x -> x > 5)", "true")],
        definition: Scalar(|call| quantifier(call, true)),
    },
    Function {
        names: &["forall"],
        params: "expr, pred",
        doc: "Tests whether a lambda is true for every element; NULL if it is false for none and NULL for one.",
        examples: &[("forall(array(5, 6), x -> x > 5)", "false")],
        definition: Scalar(|call| quantifier(call, false)),
    },
    Function {
        names: &["aggregate", "reduce"],
        params: "expr, start, merge, finish?",
        doc: "Folds the elements into `start` with a lambda of the state and an element, then applies `finish`.",
        examples: &[("aggregate(array(5, 6), 1, (state, x) -> state * x, state -> -state)", "-30")],
        definition: Scalar(aggregate),
    },
    Function {
        names: &["zip_with"],
        params: "left, right, func",
        doc: "Combines the elements at each position with a lambda, padding the shorter array with NULLs.",
        examples: &[("zip_with(array(5, 6), array(1), (a, b) -> a + b)", "[6,null]")],
        definition: Scalar(zip_with),
    },
    Function {
        names: &["map_filter"],
        params: "expr, func",
        doc: "Keeps the entries for which a lambda of the key and the value is true.",
        examples: &[("map_filter(map(1, 5, 2, 0), (k, v) -> v > 0)", "{1:5}")],
        definition: Scalar(|call| filter(call, &<[Type; 2]>::from(entry_types(call, 0)?), 2)),
    },
    Function {
        names: &["transform_keys"],
        params: "expr, func",
        doc: "Replaces each key by a lambda of the key and the value.",
        examples: &[("transform_keys(map(1, 5), (k, v) -> k + v)", "{6:5}")],
        definition: Scalar(transform_keys),
    },
    Function {
        names: &["transform_values"],
        params: "expr, func",
        doc: "Replaces each value by a lambda of the key and the value.",
        examples: &[("transform_values(map(1, 5), (k, v) -> k + v)", "{1:6}")],
        definition: Scalar(transform_values),
    },
    Function {
        names: &["map_zip_with"],
        params: "map1, map2, function",
        doc: "Makes a map of the keys of both maps, with a lambda of the key and its two values, NULL where missing.",
        examples: &[("map_zip_with(map(1, 5), map(1, 2, 3, 4), (k, a, b) -> a * b)", "{1:10,3:null}")],
        definition: Scalar(map_zip_with),
    },
];

/// A lambda argument that is bound.
pub(super) struct Lambda {
    index: usize,
    arity: usize,
    /// The type of its body.
    pub ty: Type,
}

/// Binds a lambda that declares at least the first `required` of its parameters.
pub(super) fn bind_lambda(call: &mut Call, index: usize, parameters: &[Type], required: usize) -> Result<Lambda> {
    let declared = call.args.lambda_arity(index);
    if let Some(arity) = declared.filter(|arity| !(required..=parameters.len()).contains(arity)) {
        bail!(
            INVALID_LAMBDA_FUNCTION_CALL,
            "the lambda of `{}` must take {required} parameters, not {arity}",
            call.name
        );
    }
    Ok(Lambda { index, arity: declared.unwrap_or(0), ty: call.args.bind_lambda(index, parameters)? })
}

fn bind_predicate(call: &mut Call, parameters: &[Type], required: usize) -> Result<Lambda> {
    let lambda = bind_lambda(call, 1, parameters, required)?;
    match lambda.ty {
        Type::Boolean => Ok(lambda),
        Type::Null => call.args.cast(1, &Type::Boolean).map(|()| Lambda { ty: Type::Boolean, ..lambda }),
        _ => Err(call.mismatch(1, "a lambda that gives a BOOLEAN")),
    }
}

impl Lambda {
    fn call(&self, args: &Args, parameters: &[ArrayRef], owners: &[u32]) -> Result<ArrayRef> {
        if owners.is_empty() {
            return Ok(new_empty_array(&self.ty.to_arrow()));
        }
        args.lambdas.call(self.index, &parameters[..self.arity], owners)
    }

    /// Runs on each element of the first argument: with its index, or on the key and the value of a map's entry.
    fn over_elements(&self, args: &Args) -> Result<Applied> {
        let (rows, elements) = Lists::of(args, 0).unpacked(args.rows())?;
        let parameters = match args.vectors()[0].data_type() {
            DataType::Map(..) => elements.as_struct().columns().to_vec(),
            _ if self.arity == 2 => vec![elements.clone(), rows.positions()],
            _ => vec![elements.clone()],
        };
        Ok(Applied { results: self.call(args, &parameters, &rows.owners())?, rows, elements })
    }
}

struct Applied {
    rows: Rows,
    elements: ArrayRef,
    results: ArrayRef,
}

fn transform(call: &mut Call) -> Result<Kernel> {
    let lambda = bind_lambda(call, 1, &[element_type(call, 0)?, Type::Int], 1)?;
    Ok(Kernel::strict(Type::array(lambda.ty.clone()), move |args| {
        let Applied { rows, results, .. } = lambda.over_elements(args)?;
        rows.finish(results, args.layout())
    }))
}

fn filter(call: &mut Call, parameters: &[Type], required: usize) -> Result<Kernel> {
    let lambda = bind_predicate(call, parameters, required)?;
    Ok(Kernel::strict(call.ty(0), move |args| {
        let Applied { rows, elements, results } = lambda.over_elements(args)?;
        let results = results.as_boolean();
        pick_elements(args, &elements, |row, slots| {
            let kept = rows.range(row).filter(|&slot| results.value(slot) && results.is_valid(slot));
            slots.extend(kept.map(|slot| slot as u32));
            Ok(true)
        })
    }))
}

/// Binds a test that one element with the `decisive` result settles.
fn quantifier(call: &mut Call, decisive: bool) -> Result<Kernel> {
    let lambda = bind_predicate(call, &[element_type(call, 0)?], 1)?;
    Ok(Kernel::strict(Type::Boolean, move |args| {
        let Applied { rows, results, .. } = lambda.over_elements(args)?;
        let results = results.as_boolean();
        args.map(|row| {
            let is_settled = rows.range(row).any(|slot| results.value(slot) == decisive && results.is_valid(slot));
            let is_known = is_settled || rows.range(row).all(|slot| results.is_valid(slot));
            Ok(is_known.then_some(is_settled == decisive))
        })
    }))
}

fn aggregate(call: &mut Call) -> Result<Kernel> {
    let (element, state) = (element_type(call, 0)?, call.ty(1));
    let merge = bind_lambda(call, 2, &[state.clone(), element], 2)?;
    if !same_shape(&merge.ty, &state) {
        return Err(
            call.mismatch(2, &format!("a lambda that gives {}, as the start is", state.to_string().to_uppercase()))
        );
    }
    call.args.cast(2, &state)?;
    let merge = Lambda { ty: state.clone(), ..merge };
    let finish = (call.count() > 3).then(|| bind_lambda(call, 3, std::slice::from_ref(&state), 1)).transpose()?;
    Ok(Kernel::lenient(finish.as_ref().map_or(state, |finish| finish.ty.clone()), move |args| {
        let lists = Lists::of(args, 0);
        let mut order: Vec<u32> = (0..args.rows() as u32).filter(|&row| !lists.is_null(row as usize)).collect();
        order.sort_by_key(|&row| Reverse(lists.range(row as usize).len()));
        let mut states = fold(args, &lists, &order, &merge)?;
        if let Some(finish) = &finish {
            states = finish.call(args, &[states], &order)?;
        }
        let mut slots = vec![Source::NULL; args.rows()];
        order.iter().zip(0..).for_each(|(&row, slot)| slots[row as usize] = slot);
        take_slots(&states, slots).map(Vector::Flat)
    }))
}

/// Whether two types differ at most in the names of fields.
fn same_shape(left: &Type, right: &Type) -> bool {
    match (left, right) {
        (Type::Array(left), Type::Array(right)) => same_shape(left, right),
        (Type::Map(key, value), Type::Map(other_key, other)) => same_shape(key, other_key) && same_shape(value, other),
        (Type::Struct(left), Type::Struct(right)) => {
            left.len() == right.len()
                && left.iter().zip(right.iter()).all(|(left, right)| same_shape(&left.ty, &right.ty))
        }
        _ => left == right,
    }
}

/// The final states of the rows in `order`. The longest come first, so those still folding are always a prefix.
fn fold(args: &Args, lists: &Lists, order: &[u32], merge: &Lambda) -> Result<ArrayRef> {
    let (mut states, mut finished) = (args.vectors()[1].take(order)?.to_array()?, Vec::new());
    for step in 0.. {
        let active = &order[..order.partition_point(|&row| lists.range(row as usize).len() > step)];
        if active.len() < states.len() {
            finished.push(states.slice(active.len(), states.len() - active.len()));
        }
        if active.is_empty() {
            break;
        }
        let slots: Vec<u32> = active.iter().map(|&row| (lists.range(row as usize).start + step) as u32).collect();
        states = merge.call(args, &[states.slice(0, active.len()), vector::take(&lists.values, &slots)?], active)?;
    }
    finished.reverse();
    vector::concat(&finished, states.data_type())
}

fn zip_with(call: &mut Call) -> Result<Kernel> {
    let lambda = bind_lambda(call, 2, &[element_type(call, 0)?, element_type(call, 1)?], 2)?;
    Ok(Kernel::strict(Type::array(lambda.ty.clone()), move |args| {
        let (rows, columns) = super::arrays::zipped(args, 2)?;
        let results = lambda.call(args, &columns, &rows.owners())?;
        rows.finish(results, args.layout())
    }))
}

fn transform_keys(call: &mut Call) -> Result<Kernel> {
    let (key, value) = entry_types(call, 0)?;
    let lambda = bind_lambda(call, 1, &[key, value.clone()], 2)?;
    Ok(Kernel::strict(map_type(call, lambda.ty.clone(), value)?, move |args| {
        let Applied { rows, elements, results } = lambda.over_elements(args)?;
        checked_maps(rows, &results, elements.as_struct().column(1).clone(), args.layout())
    }))
}

fn transform_values(call: &mut Call) -> Result<Kernel> {
    let (key, value) = entry_types(call, 0)?;
    let lambda = bind_lambda(call, 1, &[key.clone(), value], 2)?;
    Ok(Kernel::strict(Type::map(key, lambda.ty.clone()), move |args| {
        let Applied { rows, elements, results } = lambda.over_elements(args)?;
        rows.finish_maps(elements.as_struct().column(0).clone(), results, args.layout())
    }))
}

fn map_zip_with(call: &mut Call) -> Result<Kernel> {
    let ((left_key, left), (right_key, right)) = (entry_types(call, 0)?, entry_types(call, 1)?);
    let key = widened(call, &left_key, &right_key)?;
    call.args.cast(0, &Type::map(key.clone(), left.clone()))?;
    call.args.cast(1, &Type::map(key.clone(), right.clone()))?;
    let lambda = bind_lambda(call, 2, &[key.clone(), left, right], 3)?;
    Ok(Kernel::strict(Type::map(key, lambda.ty.clone()), move |args| {
        let (rows, columns) = joined_entries(args)?;
        let results = lambda.call(args, &columns, &rows.owners())?;
        rows.finish_maps(columns[0].clone(), results, args.layout())
    }))
}

/// The distinct keys of two maps in each row, and the value that each of the maps has for them.
fn joined_entries(args: &Args) -> Result<(Rows, [ArrayRef; 3])> {
    let (left, right) = (Lists::of(args, 0), Lists::of(args, 1));
    let ((left_keys, left_values), (right_keys, right_values)) = (left.entries(), right.entries());
    let keys = vector::concat(&[left_keys.clone(), right_keys.clone()], left_keys.data_type())?;
    let (mut seen, mut places) = (Seen::new(&keys)?, vec![0; keys.len()]);
    let (mut key_slots, mut value_slots) = (Vec::new(), [Vec::new(), Vec::new()]);
    let rows = Rows::build(args, |row| {
        for (side, maps, first_key) in [(0, &left, 0), (1, &right, left_keys.len())] {
            for slot in maps.range(row) {
                let key = (first_key + slot) as u32;
                if seen.insert(row, key) {
                    places[seen.identity(key)] = key_slots.len();
                    key_slots.push(key);
                    value_slots.iter_mut().for_each(|slots| slots.push(Source::NULL));
                }
                value_slots[side][places[seen.identity(key)]] = slot as u32;
            }
        }
        Ok(Some(key_slots.len()))
    })?;
    let [left_slots, right_slots] = value_slots;
    Ok((
        rows,
        [take_slots(&keys, key_slots)?, take_slots(left_values, left_slots)?, take_slots(right_values, right_slots)?],
    ))
}
