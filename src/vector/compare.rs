//! Comparing columns row by row.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use arrow::array::{BooleanArray, Scalar};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::cmp;
use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use super::views::comparable_bytes;
use super::{Native, Ordinals, Vector, mask, mask_pairs};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
    /// `<=>`, for which NULL equals NULL and the result is never NULL.
    NullSafeEq,
}

impl Comparison {
    /// The comparison that gives the same result with its operands swapped.
    pub fn flipped(self) -> Comparison {
        match self {
            Comparison::Lt => Comparison::Gt,
            Comparison::LtEq => Comparison::GtEq,
            Comparison::Gt => Comparison::Lt,
            Comparison::GtEq => Comparison::LtEq,
            symmetric => symmetric,
        }
    }

    /// Whether the comparison holds for operands that are in this order.
    #[inline]
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Comparison::Eq | Comparison::NullSafeEq => order.is_eq(),
            Comparison::NotEq => order.is_ne(),
            Comparison::Lt => order.is_lt(),
            Comparison::LtEq => order.is_le(),
            Comparison::Gt => order.is_gt(),
            Comparison::GtEq => order.is_ge(),
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["=", "!=", "<", "<=", ">", ">=", "<=>"][*self as usize])
    }
}

/// Compares two columns of one type, with Spark's order for NaN, -0.0 and nested values.
pub fn compare(op: Comparison, left: &Vector, right: &Vector) -> Result<Vector> {
    if matches!(left, Vector::Constant { .. }) && !matches!(right, Vector::Constant { .. }) {
        return compare(op.flipped(), right, left);
    }
    let bits = compare_slots(op, left, right)?;
    let result = match (op, left.nulls(), right.nulls()) {
        (Comparison::NullSafeEq, Some(left), Some(right)) => {
            let (left, right) = (left.inner(), right.inner());
            BooleanArray::new(&(&bits & &(left & right)) | &!&(left | right), None)
        }
        (Comparison::NullSafeEq, Some(nulls), None) | (Comparison::NullSafeEq, None, Some(nulls)) => {
            BooleanArray::new(&bits & nulls.inner(), None)
        }
        (_, left, right) => BooleanArray::new(bits, NullBuffer::union(left.as_ref(), right.as_ref())),
    };
    Ok(Vector::Flat(Arc::new(result)))
}

/// The results for NULL rows are arbitrary.
fn compare_slots(op: Comparison, left: &Vector, right: &Vector) -> Result<BooleanBuffer> {
    let (layout, rows) = (left.data_type(), left.len());
    // The loops below repeat a right side of one row.
    let short = if let Vector::Constant { value, .. } = right { &Vector::Flat(value.clone()) } else { right };
    if rows == 0 {
        return Ok(BooleanBuffer::new_unset(0));
    }
    if let (Vector::Flat(left), Vector::Flat(right), DataType::Int32 | DataType::Date32) = (left, short, &layout) {
        return Ok(compare_numbers(op, i32::values(left), i32::values(right)));
    }
    if let (Some(left), Some(right)) = (Ordinals::of(left), Ordinals::of(short)) {
        return Ok(compare_numbers(op, &left.values, &right.values));
    }
    if let (Vector::Narrow(left), Some(right)) = (left, short.to_narrow()) {
        return Ok(compare_numbers(op, &left.values, &right.values));
    }
    let (left, right) = (left.to_array()?, short.to_array()?);
    if let DataType::Decimal128(..) = layout {
        return Ok(compare_numbers(op, i128::values(&left), i128::values(&right)));
    }
    let (left, right) = (comparable_bytes(&left)?, comparable_bytes(&right)?);
    let kernel = match op {
        Comparison::Eq | Comparison::NullSafeEq => cmp::eq,
        Comparison::NotEq => cmp::neq,
        Comparison::Lt => cmp::lt,
        Comparison::LtEq => cmp::lt_eq,
        Comparison::Gt => cmp::gt,
        Comparison::GtEq => cmp::gt_eq,
    };
    let result = if short.len() == rows { kernel(&left, &right)? } else { kernel(&left, &Scalar::new(right))? };
    Ok(result.into_parts().0)
}

fn compare_numbers<T: Ord + Copy>(op: Comparison, left: &[T], right: &[T]) -> BooleanBuffer {
    use Comparison::*;
    let bits = match (op, right) {
        (Eq | NullSafeEq | NotEq, &[right]) => mask(left, |left| left == right),
        (Lt | GtEq, &[right]) => mask(left, |left| left < right),
        (Gt | LtEq, &[right]) => mask(left, |left| left > right),
        (Eq | NullSafeEq | NotEq, _) => mask_pairs(left, right, |left, right| left == right),
        (Lt | GtEq, _) => mask_pairs(left, right, |left, right| left < right),
        (Gt | LtEq, _) => mask_pairs(left, right, |left, right| left > right),
    };
    if matches!(op, NotEq | GtEq | LtEq) { !&bits } else { bits }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Array, AsArray};

    use super::Comparison::*;
    use super::*;
    use crate::vector::comparator;
    use crate::vector::testing::{TYPES, random_column};

    #[test]
    fn every_form_compares_as_the_plain_comparator_does() {
        let mut random = fastrand::Rng::with_seed(3);
        for round in 0..600 {
            let ty = &TYPES[round % TYPES.len()];
            let (left, right) = (random_column(&mut random, ty, 90), random_column(&mut random, ty, 90));
            let (left_array, right_array) = (left.to_array().unwrap(), right.to_array().unwrap());
            let order = comparator(&left_array, &right_array).unwrap();
            for op in [Eq, NotEq, Lt, LtEq, Gt, GtEq, NullSafeEq] {
                let is_known = |row| op == NullSafeEq || (left_array.is_valid(row) && right_array.is_valid(row));
                let expected: BooleanArray =
                    (0..90).map(|row| is_known(row).then(|| op.holds(order(row, row)))).collect();
                assert_eq!(
                    compare(op, &left, &right).unwrap().to_array().unwrap().as_boolean(),
                    &expected,
                    "{ty} {op}"
                );
            }
        }
    }
}
