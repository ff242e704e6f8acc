//! Making the library's values from text and from Arrow, for programs that learn them as they run.

use std::str::FromStr;

use arrow::array::ArrayRef;

use super::stack::guarded;
use crate::error::{Error, Result, bail};
use crate::formats::{SaveMode, conform};
use crate::sql;
use crate::types::{Scalar, Type};

/// A type as SQL spells it.
///
/// ```
/// use zeolite::Type;
///
/// assert_eq!("array<decimal(9, 2)>".parse::<Type>()?, Type::array(Type::Decimal(9, 2)));
/// # Ok::<(), zeolite::Error>(())
/// ```
impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Type> {
        guarded(|| sql::parse_type(text))
    }
}

/// A mode by Spark's name: `error`, `ignore`, `overwrite` or `append`.
impl FromStr for SaveMode {
    type Err = Error;

    fn from_str(name: &str) -> Result<SaveMode> {
        SaveMode::named(name)
    }
}

/// The value of an array that has one row.
///
/// ```
/// use std::sync::Arc;
///
/// use zeolite::arrow::array::{ArrayRef, Date32Array};
/// use zeolite::{Scalar, Type};
///
/// let days: ArrayRef = Arc::new(Date32Array::from(vec![20_000]));
/// assert_eq!(Scalar::try_from(&days)?.ty(), &Type::Date);
/// # Ok::<(), zeolite::Error>(())
/// ```
impl TryFrom<&ArrayRef> for Scalar {
    type Error = Error;

    fn try_from(array: &ArrayRef) -> Result<Scalar> {
        if array.len() != 1 {
            bail!(INVALID_PARAMETER_VALUE, "a single value needs an array of one row, not of {}", array.len());
        }
        let ty = Type::from_arrow(array.data_type())?;
        let array = conform(array, &ty)?;
        Ok(Scalar::at(ty, &array, 0))
    }
}
