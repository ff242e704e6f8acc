//! Means.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::DataType;

use super::count::Count;
use super::sum::{Overflow, fit, sum_to, total_type};
use super::totals::Digits;
use super::{Accumulator, Aggregator, Frames, Groups, state};
use crate::error::Result;
use crate::functions::{Call, Definition, Function};
use crate::types::{MAX_PRECISION, Type};
use crate::vector::{Narrow, Native, Vector};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["avg", "mean"],
        params: "expr",
        doc: "The mean of numbers or intervals; NULL if there are none. A DECIMAL gains four fractional digits, and \
              other numbers give a DOUBLE.",
        examples: &[
            ("avg(x) FROM VALUES 1, NULL, 4 AS t(x)", "2.5"),
            ("avg(x) FROM VALUES 0.1, 0.2 AS t(x)", "0.15000"),
        ],
        definition: Definition::Aggregate(|call| bind(call, 0, Overflow::Fail)),
    },
    Function {
        names: &["try_avg"],
        params: "expr",
        doc: "As `avg`, but NULL if the total or the mean does not fit its type.",
        examples: &[("try_avg(INTERVAL '100000000' YEAR) FROM range(2)", "NULL")],
        definition: Definition::Aggregate(|call| bind(call, 0, Overflow::Null)),
    },
];

/// The mean of argument `index`, which the accumulator expects as its only one.
pub fn bind(call: &mut Call, index: usize, overflow: Overflow) -> Result<Aggregator> {
    let total = match total_type(call, index)? {
        Type::BigInt if call.ty(index) == Type::BigInt => Type::Decimal(MAX_PRECISION, 0),
        total => total,
    };
    let ty = match call.ty(index) {
        Type::Decimal(precision, scale) => {
            Type::Decimal((precision + 4).min(MAX_PRECISION), (scale + 4).min(MAX_PRECISION))
        }
        Type::YearMonth(..) => Type::YEAR_MONTH,
        Type::DayTime(..) => Type::DAY_TIME,
        _ => Type::Double,
    };
    let sum = sum_to(total, overflow);
    let create = move |ty| Average { sum: sum.accumulator(), count: Count::default(), ty, overflow };
    Ok(Aggregator::new(ty.clone(), move || create(ty.clone())))
}

struct Average {
    sum: Box<dyn Accumulator>,
    count: Count,
    ty: Type,
    overflow: Overflow,
}

impl Accumulator for Average {
    fn grow(&mut self, groups: usize) {
        self.sum.grow(groups);
        self.count.grow(groups);
    }

    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        self.sum.update(args, groups)?;
        self.count.update(args, groups)
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        self.sum.merge(states.as_struct().column(0), groups)?;
        self.count.merge(states.as_struct().column(1), groups)
    }

    fn update_frames(&mut self, args: &[Vector], frames: Frames) -> Result<bool> {
        Ok(self.sum.update_frames(args, frames)? && self.count.update_frames(args, frames)?)
    }

    fn export(&mut self) -> Result<ArrayRef> {
        state::record(vec![self.sum.export()?, self.count.export()?], None)
    }

    fn finish(&mut self) -> Result<Vector> {
        let (totals, counts) = (self.sum.finish()?, self.count.export()?);
        let counts = i64::values(&counts);
        if self.ty != Type::Double {
            return fit(exact_means(&totals, counts, &self.ty)?, &self.ty, self.overflow);
        }
        let counts = counts.iter().map(|&count| count as f64);
        let means = match totals.data_type() {
            DataType::Float64 => f64::values(&totals.to_array()?).iter().zip(counts).map(|(a, n)| a / n).collect(),
            _ => match Digits::of(&totals)? {
                Digits::Narrow { values, .. } => values.iter().zip(counts).map(|(&a, n)| a as f64 / n).collect(),
                Digits::Wide(values) => values.iter().zip(counts).map(|(&a, n)| a as f64 / n).collect(),
            },
        };
        Ok(Vector::Flat(Arc::new(Float64Array::new(means, totals.nulls()))))
    }

    fn bytes(&self) -> usize {
        self.sum.bytes() + self.count.bytes()
    }
}

/// The digits of each mean as `ty` stores them, with halves rounded away from zero.
fn exact_means(totals: &Vector, counts: &[i64], ty: &Type) -> Result<Vector> {
    let (precision, scale, factor) = match (ty, totals.data_type()) {
        (&Type::Decimal(precision, scale), DataType::Decimal128(_, from)) => {
            (precision, scale, 10u64.pow(u32::from(scale - from as u8)))
        }
        _ => (MAX_PRECISION, 0, 1),
    };
    let (digits, nulls) = (Digits::of(totals)?, totals.nulls());
    if let Digits::Narrow { values, bound } = &digits
        && bound.saturating_mul(factor) < 1 << 62
    {
        let mean =
            |(&total, &count): (&i64, &i64)| (total * factor as i64 + total.signum() * (count / 2)) / count.max(1);
        return Ok(Vector::Narrow(Narrow::new(values.iter().zip(counts).map(mean).collect(), nulls, precision, scale)));
    }
    let mean = |(row, &count): (usize, &i64)| {
        let (total, count) = (digits.at(row), i128::from(count.max(1)));
        let fraction = (total % count * i128::from(factor) + total.signum() * (count / 2)) / count;
        (total / count).saturating_mul(factor.into()).saturating_add(fraction)
    };
    let layout = DataType::Decimal128(precision, scale as i8);
    Ok(i128::array(counts.iter().enumerate().map(mean).collect(), nulls, &layout).into())
}
