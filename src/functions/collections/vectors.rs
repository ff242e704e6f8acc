//! Arrays of FLOAT as vectors. A NULL element makes the result NULL.

use std::sync::Arc;

use arrow::array::{Array, AsArray, Float32Array};
use arrow::datatypes::Float32Type;

use super::{Lists, Rows};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["vector_inner_product"],
        params: "array1, array2",
        doc: "The dot product of two ARRAY<FLOAT> values of the same length.",
        examples: &[("vector_inner_product(array(1F, 2F), array(3F, 4F))", "11.0")],
        definition: Scalar(|call| measure(call, |left, right| Some(dot(left, right)))),
    },
    Function {
        names: &["vector_l2_distance"],
        params: "array1, array2",
        doc: "The Euclidean distance between two ARRAY<FLOAT> values of the same length.",
        examples: &[("vector_l2_distance(array(1F, 1F), array(4F, 5F))", "5.0")],
        definition: Scalar(|call| measure(call, |left, right| Some(sum(left, right, |x, y| (x - y) * (x - y)).sqrt()))),
    },
    Function {
        names: &["vector_cosine_similarity"],
        params: "array1, array2",
        doc: "The cosine of the angle between two ARRAY<FLOAT> values of the same length; NULL if one is all zeros.",
        examples: &[("vector_cosine_similarity(array(2F, 0F), array(3F, 4F))", "0.6")],
        definition: Scalar(|call| {
            measure(call, |left, right| {
                let lengths = (dot(left, left) * dot(right, right)).sqrt();
                (lengths != 0.0).then(|| dot(left, right) / lengths)
            })
        }),
    },
    Function {
        names: &["vector_norm"],
        params: "vector, degree=2F",
        doc: "The norm of an ARRAY<FLOAT>, for a degree of 1, 2 or infinity.",
        examples: &[("vector_norm(array(5F, -12F))", "13.0"), ("vector_norm(array(5F, -12F), 1F)", "17.0")],
        definition: Scalar(vector_norm),
    },
    Function {
        names: &["vector_normalize"],
        params: "vector, degree=2F",
        doc: "Divides an ARRAY<FLOAT> by its norm; NULL if that is zero.",
        examples: &[("vector_normalize(array(1F, 3F), 1F)", "[0.25,0.75]")],
        definition: Scalar(vector_normalize),
    },
];

fn require(call: &mut Call, types: [Type; 2]) -> Result<()> {
    for (index, ty) in types.iter().enumerate() {
        if call.ty(index) != *ty && call.ty(index) != Type::Null {
            return Err(call.mismatch(index, &ty.to_string().to_uppercase()));
        }
        call.args.cast(index, ty)?;
    }
    Ok(())
}

/// The elements of a row, unless one is NULL.
fn components(lists: &Lists, row: usize) -> Option<&[f32]> {
    let values = lists.values.as_primitive::<Float32Type>();
    let is_whole = values.null_count() == 0 || lists.range(row).all(|slot| values.is_valid(slot));
    is_whole.then(|| &values.values()[lists.range(row)])
}

/// Sums a term of each pair in independent lanes, which the compiler turns into SIMD.
#[inline]
fn sum(left: &[f32], right: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut lanes = [0.0; 8];
    for (left, right) in left.chunks(8).zip(right.chunks(8)) {
        for ((lane, &x), &y) in lanes.iter_mut().zip(left).zip(right) {
            *lane += term(x.into(), y.into());
        }
    }
    lanes.iter().sum()
}

fn dot(left: &[f32], right: &[f32]) -> f64 {
    sum(left, right, |x, y| x * y)
}

fn measure(call: &mut Call, compute: fn(&[f32], &[f32]) -> Option<f64>) -> Result<Kernel> {
    require(call, [Type::array(Type::Float), Type::array(Type::Float)])?;
    Ok(Kernel::strict(Type::Float, move |args| {
        let (left, right) = (Lists::of(args, 0), Lists::of(args, 1));
        args.map(|row| {
            let (first, second) = (left.range(row).len(), right.range(row).len());
            if first != second {
                bail!(VECTOR_DIMENSION_MISMATCH, "the vectors have {first} and {second} elements");
            }
            let pair = components(&left, row).zip(components(&right, row));
            Ok(pair.and_then(|(left, right)| compute(left, right)).map(|result| result as f32))
        })
    }))
}

fn norm(vector: &[f32], degree: f32) -> Result<f32> {
    Ok(match degree {
        1.0 => sum(vector, vector, |x, _| x.abs()) as f32,
        2.0 => dot(vector, vector).sqrt() as f32,
        f32::INFINITY => vector.iter().fold(0.0, |largest, x| x.abs().max(largest)),
        _ => bail!(INVALID_VECTOR_NORM_DEGREE, "the degree of a norm must be 1, 2 or infinity, but is {degree}"),
    })
}

fn vector_norm(call: &mut Call) -> Result<Kernel> {
    require(call, [Type::array(Type::Float), Type::Float])?;
    Ok(Kernel::strict(Type::Float, |args| {
        let (lists, degrees) = (Lists::of(args, 0), args.numbers::<f32>(1));
        args.map(|row| components(&lists, row).map(|vector| norm(vector, degrees.at(row))).transpose())
    }))
}

fn vector_normalize(call: &mut Call) -> Result<Kernel> {
    require(call, [Type::array(Type::Float), Type::Float])?;
    Ok(Kernel::strict(Type::array(Type::Float), |args| {
        let (lists, degrees, mut scaled) = (Lists::of(args, 0), args.numbers::<f32>(1), Vec::new());
        let rows = Rows::build(args, |row| {
            let Some(vector) = components(&lists, row) else { return Ok(None) };
            let norm = norm(vector, degrees.at(row))?;
            Ok((norm != 0.0 || vector.is_empty()).then(|| {
                scaled.extend(vector.iter().map(|x| x / norm));
                scaled.len()
            }))
        })?;
        rows.finish(Arc::new(Float32Array::from(scaled)), args.layout())
    }))
}
