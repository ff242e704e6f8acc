//! The argument that says which percentiles to compute.

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;

use super::arguments::from_doubles;
use crate::error::{Result, bail};
use crate::functions::Call;
use crate::functions::collections::{Lists, Rows};
use crate::types::Type;
use crate::vector::Native;

#[derive(Clone)]
pub struct Fractions {
    pub values: Vec<f64>,
    /// They were given as an array, and so is the result.
    is_array: bool,
    /// The type of one percentile.
    element: Type,
}

impl Fractions {
    pub fn half(element: Type) -> Fractions {
        Fractions { values: vec![0.5], is_array: false, element }
    }

    pub fn of(call: &mut Call, index: usize, element: Type) -> Result<Fractions> {
        let is_array = matches!(call.ty(index), Type::Array(_));
        call.coerce(index, &if is_array { Type::array(Type::Double) } else { Type::Double })?;
        let constant = call.require_constant(index)?;
        let values = if is_array { Lists::flat(constant.array()).unpacked(1)?.1 } else { constant.array().clone() };
        let (has_nulls, values) = (constant.is_null() || values.null_count() > 0, f64::values(&values).to_vec());
        if has_nulls || !values.iter().all(|value| (0.0..=1.0).contains(value)) {
            bail!(DATATYPE_MISMATCH, "each percentage of `{}` must be a number from 0 to 1", call.name);
        }
        Ok(Fractions { values, is_array, element })
    }

    pub fn result_type(&self) -> Type {
        if self.is_array { Type::array(self.element.clone()) } else { self.element.clone() }
    }

    /// The result for each group, from all the percentiles of those groups that have values.
    pub fn results(&self, percentiles: Vec<f64>, has_values: &[bool]) -> Result<ArrayRef> {
        if !self.is_array {
            let mut percentiles = percentiles.into_iter();
            let values = has_values.iter().map(|&has| if has { percentiles.next().unwrap_or_default() } else { 0.0 });
            return from_doubles(values.collect(), Some(NullBuffer::from(has_values)), &self.element);
        }
        let mut end = 0;
        let rows = Rows::from_ends(has_values.len(), |group| {
            let length = if has_values[group] { self.values.len() } else { 0 };
            end += length;
            Ok((length > 0).then_some(end))
        })?;
        rows.into_array(from_doubles(percentiles, None, &self.element)?, &self.result_type().to_arrow())
    }
}
