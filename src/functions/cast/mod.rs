//! `CAST` and `TRY_CAST`.

use super::Kernel;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::types::{Scalar, Type};

/// The kernel of a cast, or the error that Spark's analyzer gives if there is no such cast.
pub fn bind(from: &Type, to: &Type, _null_on_failure: bool, _config: &Config) -> Result<Kernel> {
    Err(Error::unsupported(format!("a cast from {from} to {to}")))
}

/// Casts one value.
pub fn scalar(value: &Scalar, to: &Type, config: &Config) -> Result<Scalar> {
    let result = bind(value.ty(), to, false, config)?.apply(vec![value.array().clone().into()], 1)?;
    Ok(Scalar::at(to.clone(), &result.to_array()?, 0))
}
