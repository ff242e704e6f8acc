//! Seeded columns for property tests, in every form and with hostile values.

use std::sync::Arc;

use arrow::array::*;
use fastrand::Rng;
use fearless_simd::Level;

use super::{Coded, Vector, take};
use crate::types::Type;

pub const TYPES: [Type; 8] = [
    Type::Boolean,
    Type::Int,
    Type::BigInt,
    Type::Double,
    Type::Decimal(15, 2),
    Type::Decimal(38, 0),
    Type::String,
    Type::Date,
];

/// Each instruction set that a kernel can be dispatched to on this processor.
pub fn simd_levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let between = [best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2)];
    #[cfg(not(target_arch = "x86_64"))]
    let between: [Option<Level>; 0] = [];
    [Level::baseline(), best].into_iter().chain(between.into_iter().flatten()).collect()
}

fn random_array(random: &mut Rng, ty: &Type, rows: usize) -> ArrayRef {
    let (spread, has_nulls) = (1i64 << random.choice([1, 4, 11, 30, 62]).unwrap(), random.bool());
    let numbers = (0..rows).map(|_| match random.u8(..40) {
        0..4 if has_nulls => None,
        4 if spread > 1 << 40 => random.choice([i64::MIN, i64::MAX]),
        _ => Some(random.i64(-spread..spread)),
    });
    let special = [f64::NAN, -f64::NAN, -0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY];
    let float = |n: i64| special.get(n as usize).copied().unwrap_or(n as f64 / 4.0);
    let text = |n: i64| format!("{}{}", ["", "é", "a prefix that many share"][n.rem_euclid(3) as usize], n / 3);
    match *ty {
        Type::Boolean => Arc::new(numbers.map(|n| n.map(|n| n > 0)).collect::<BooleanArray>()),
        Type::Int => Arc::new(numbers.map(|n| n.map(|n| n as i32)).collect::<Int32Array>()),
        Type::Date => Arc::new(numbers.map(|n| n.map(|n| n as i32)).collect::<Date32Array>()),
        Type::Double => Arc::new(numbers.map(|n| n.map(float)).collect::<Float64Array>()),
        Type::String => Arc::new(numbers.map(|n| n.map(text)).collect::<StringViewArray>()),
        Type::Decimal(precision, _) => {
            let digits = |n: i64| (i128::from(n) * 1001) % 10i128.pow(precision.into());
            Arc::new(numbers.map(|n| n.map(digits)).collect::<Decimal128Array>().with_data_type(ty.to_arrow()))
        }
        _ => Arc::new(numbers.collect::<Int64Array>()),
    }
}

pub fn random_column(random: &mut Rng, ty: &Type, rows: usize) -> Vector {
    let values = random_array(random, ty, rows.max(1));
    match random.u8(..8) {
        0 => Vector::Constant { value: values.slice(0, 1), rows },
        1 | 2 => {
            let values = values.slice(0, random.usize(1..=values.len()));
            Vector::Coded(Coded { codes: (0..rows).map(|_| random.u32(..values.len() as u32)).collect(), values })
        }
        3 => {
            let order = arrow::compute::sort_to_indices(&values, None, Some(rows)).unwrap();
            Vector::Flat(take(&values, order.values()).unwrap())
        }
        form => {
            let flat = Vector::Flat(values.slice(0, rows));
            flat.to_narrow().filter(|_| form > 5).map_or(flat, Vector::Narrow)
        }
    }
}
