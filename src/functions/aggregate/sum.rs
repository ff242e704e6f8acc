//! Sums.

use std::mem;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};

use super::scatter::scatter;
use super::totals::{Digits, Totals};
use super::{Accumulator, Aggregator, Frames, Groups};
use crate::error::{Result, bail};
use crate::functions::{Call, Definition, Function};
use crate::types::{MAX_PRECISION, Type};
use crate::vector::{Narrow, Native, Ordinals, Vector};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["sum"],
        params: "expr",
        doc: "Adds up numbers or intervals; NULL if there are none. A DECIMAL gains ten digits.",
        examples: &[("sum(x) FROM VALUES 1.5, NULL, 2.25 AS t(x)", "3.75")],
        definition: Definition::Aggregate(|call| bind(call, Overflow::Fail)),
    },
    Function {
        names: &["try_sum"],
        params: "expr",
        doc: "As `sum`, but NULL if the total does not fit its type.",
        examples: &[("try_sum(x) FROM VALUES 9000000000000000000, 900000000000000000 AS t(x)", "NULL")],
        definition: Definition::Aggregate(|call| bind(call, Overflow::Null)),
    },
];

/// What a result that does not fit its type becomes.
#[derive(Clone, Copy, PartialEq)]
pub enum Overflow {
    Fail,
    Null,
}

fn bind(call: &mut Call, overflow: Overflow) -> Result<Aggregator> {
    Ok(sum_to(total_type(call, 0)?, overflow))
}

/// Coerces an argument to something that can be added up, and gives the type of its sum.
pub fn total_type(call: &mut Call, index: usize) -> Result<Type> {
    Ok(match call.ty(index) {
        Type::Decimal(precision, scale) => Type::Decimal((precision + 10).min(MAX_PRECISION), scale),
        interval @ (Type::YearMonth(..) | Type::DayTime(..)) => interval,
        ty if ty.is_integer() => Type::BigInt,
        Type::Float | Type::Double | Type::String | Type::Null | Type::Timestamp => {
            call.args.cast(index, &Type::Double)?;
            Type::Double
        }
        _ => return Err(call.mismatch(index, "a number, or a year-month or day-time interval")),
    })
}

pub fn sum_to(ty: Type, overflow: Overflow) -> Aggregator {
    match ty {
        Type::Double => Aggregator::new(ty, FloatSum::default),
        _ => Aggregator::new(ty.clone(), move || ExactSum { totals: Totals::default(), ty: ty.clone(), overflow }),
    }
}

struct ExactSum {
    totals: Totals,
    ty: Type,
    overflow: Overflow,
}

impl ExactSum {
    fn take_totals(&mut self) -> Vector {
        match self.ty {
            Type::Decimal(precision, scale) => self.totals.take(precision, scale),
            _ => self.totals.take(MAX_PRECISION, 0),
        }
    }
}

impl Accumulator for ExactSum {
    fn grow(&mut self, groups: usize) {
        self.totals.grow(groups);
    }

    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        self.totals.add(&args[0], groups)
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        self.merge_compact(&states.clone().into(), groups)
    }

    fn merge_compact(&mut self, states: &Vector, groups: Groups) -> Result<()> {
        self.totals.add(states, groups)
    }

    fn update_frames(&mut self, args: &[Vector], frames: Frames) -> Result<bool> {
        self.totals.add_frames(&args[0], frames).map(|()| true)
    }

    fn export(&mut self) -> Result<ArrayRef> {
        self.export_compact()?.to_array()
    }

    fn export_compact(&mut self) -> Result<Vector> {
        // An overflow that is to become NULL must be told from a group without values, so it travels at full width.
        match self.overflow {
            Overflow::Fail => self.finish(),
            Overflow::Null => Ok(self.take_totals()),
        }
    }

    fn finish(&mut self) -> Result<Vector> {
        fit(self.take_totals(), &self.ty, self.overflow)
    }

    fn bytes(&self) -> usize {
        self.totals.bytes()
    }
}

fn stored_range(ty: &Type) -> RangeInclusive<i128> {
    match *ty {
        Type::Decimal(precision, _) => 1 - 10i128.pow(precision.into())..=10i128.pow(precision.into()) - 1,
        Type::YearMonth(..) => i32::MIN.into()..=i32::MAX.into(),
        _ => i64::MIN.into()..=i64::MAX.into(),
    }
}

/// The values of `ty` that are stored as the digits of `decimals`.
pub fn fit(decimals: Vector, ty: &Type, overflow: Overflow) -> Result<Vector> {
    let (range, layout, mut nulls) = (stored_range(ty), ty.to_arrow(), decimals.nulls());
    let digits = match &decimals {
        Vector::Flat(array) => Digits::Wide(i128::values(array).clone()),
        _ => Digits::of(&decimals)?,
    };
    if !matches!(digits, Digits::Narrow { bound, .. } if range.contains(&bound.into())) {
        let fits = NullBuffer::new(BooleanBuffer::collect_bool(decimals.len(), |row| range.contains(&digits.at(row))));
        if fits.null_count() > 0 && overflow == Overflow::Fail {
            let ty = ty.to_string().to_uppercase();
            if ty.starts_with("INTERVAL") {
                bail!(INTERVAL_ARITHMETIC_OVERFLOW, "the total does not fit {ty}; `try_sum` and `try_avg` give NULL");
            }
            bail!(ARITHMETIC_OVERFLOW, "the result does not fit {ty}; `try_sum` and `try_avg` give NULL");
        }
        nulls = NullBuffer::union(nulls.as_ref(), Some(&fits));
    }
    Ok(match (digits, ty, decimals) {
        (_, Type::Decimal(..), Vector::Narrow(narrow)) => Vector::Narrow(Narrow { nulls, ..narrow }),
        (Digits::Wide(values), Type::Decimal(..), _) => i128::array(values, nulls, &layout).into(),
        (Digits::Narrow { values, .. }, ..) => Ordinals { values, nulls }.into_vector(&layout),
        (Digits::Wide(values), ..) => {
            Ordinals { values: values.iter().map(|&value| value as i64).collect(), nulls }.into_vector(&layout)
        }
    })
}

/// A group's total is -0.0 until it has a value: with the values' own -0.0 made 0.0, no addition leads back there.
#[derive(Default)]
struct FloatSum(Vec<f64>);

impl Accumulator for FloatSum {
    fn grow(&mut self, groups: usize) {
        self.0.resize(groups.max(self.0.len()), -0.0);
    }

    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        self.merge(&args[0].to_array()?, groups)
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        let values = (&f64::values(states)[..], states.nulls().filter(|nulls| nulls.null_count() > 0));
        scatter(&mut self.0, values, groups, -0.0, |total, value| total + (value + 0.0), |a, b| a + b);
        Ok(())
    }

    fn update_frames(&mut self, args: &[Vector], frames: Frames) -> Result<bool> {
        let array = args[0].to_array()?;
        let values = &f64::values(&array)[..];
        self.0 = frames.fold(array.nulls(), -0.0, |row| values[row] + 0.0, |a, b| a + b);
        Ok(true)
    }

    fn export(&mut self) -> Result<ArrayRef> {
        let totals = mem::take(&mut self.0);
        let seen = BooleanBuffer::collect_bool(totals.len(), |group| totals[group].to_bits() != (-0.0f64).to_bits());
        let nulls = Some(NullBuffer::new(seen)).filter(|nulls| nulls.null_count() > 0);
        Ok(Arc::new(Float64Array::new(totals.into(), nulls)))
    }

    fn finish(&mut self) -> Result<Vector> {
        self.export().map(Vector::Flat)
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<f64>()
    }
}
