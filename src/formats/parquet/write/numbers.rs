//! The numbers of a column chunk.

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use parquet::basic::Type as Physical;
use parquet::file::statistics::Statistics;

use super::flat::statistics_of;
use crate::error::{Error, Result};
use crate::vector::{Native, Ordinals, Vector};

pub struct Numbers {
    /// Floats are held by their bits, so that each keeps its sign and payload.
    pub parts: Vec<ScalarBuffer<i64>>,
    /// The least and greatest integer, or the ordinals of those floats.
    pub range: Option<(i64, i64)>,
    physical: Physical,
}

impl Numbers {
    /// No part has NULLs.
    pub fn new(parts: &[Vector], physical: Physical) -> Result<Numbers> {
        let mut numbers = Numbers { parts: Vec::with_capacity(parts.len()), range: None, physical };
        for part in parts {
            let mut ordinals = Ordinals::of(part).ok_or_else(|| Error::internal("a column is not of numbers"))?;
            if let DataType::Time64(_) = part.data_type() {
                ordinals.values = ordinals.values.iter().map(|nanos| nanos / 1000).collect();
            }
            numbers.range =
                numbers.range.into_iter().chain(ordinals.range()).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            numbers.parts.push(match physical {
                Physical::FLOAT => f32::values(&part.to_array()?).iter().map(|value| value.to_bits().into()).collect(),
                Physical::DOUBLE => f64::values(&part.to_array()?).inner().clone().into(),
                _ => ordinals.values,
            });
        }
        Ok(numbers)
    }

    pub fn are_floats(&self) -> bool {
        matches!(self.physical, Physical::FLOAT | Physical::DOUBLE)
    }

    /// The bytes of each as it is stored.
    pub fn width(&self) -> usize {
        if matches!(self.physical, Physical::INT32 | Physical::FLOAT) { 4 } else { 8 }
    }

    pub fn statistics(&self, nulls: u64) -> Statistics {
        let floats = || {
            let ordinals = Ordinals { values: <[i64; 2]>::from(self.range?).to_vec().into(), nulls: None };
            let floats = ordinals.into_vector(&DataType::Float64).to_array().ok()?;
            let (min, max) = (f64::values(&floats)[0], f64::values(&floats)[1]);
            // Readers disagree on where NaN sorts, and the format wants either zero to stand for both.
            (!max.is_nan()).then_some((-(0.0 - min), max))
        };
        let nans = || floats().map(|_| 0);
        match self.physical {
            Physical::INT32 => Statistics::Int32(statistics_of(self.range.map(|(a, b)| (a as i32, b as i32)), nulls)),
            Physical::INT64 => Statistics::Int64(statistics_of(self.range, nulls)),
            Physical::DOUBLE => Statistics::Double(statistics_of(floats(), nulls).with_nan_count(nans())),
            _ => {
                let range = floats().map(|(min, max)| (min as f32, max as f32));
                Statistics::Float(statistics_of(range, nulls).with_nan_count(nans()))
            }
        }
    }
}
