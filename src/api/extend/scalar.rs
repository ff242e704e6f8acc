//! A program's scalar functions.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};

use super::value::for_each_tuple;
use super::{Value, Values, coerce};
use crate::api::Session;
use crate::error::{Result, bail};
use crate::formats::conform;
use crate::functions::registered::Binder;
use crate::functions::{Args, Kernel};
use crate::types::Type;
use crate::vector::Vector;

/// What a function gives for a row: a [`Value`], or a [`Result`] of one.
pub trait Outcome {
    /// The value, if all goes well.
    type Value: Value;

    /// The value, or the error that ends the query.
    fn into_result(self) -> Result<Self::Value>;
}

impl<T: Value> Outcome for T {
    type Value = T;

    fn into_result(self) -> Result<T> {
        Ok(self)
    }
}

impl<T: Value> Outcome for Result<T> {
    type Value = T;

    fn into_result(self) -> Result<T> {
        self
    }
}

/// A closure of one to six [`Value`]s that gives an [`Outcome`].
pub trait RowFunction<Arguments>: Send + Sync + 'static {
    /// The type of its result.
    type Output: Value;

    /// Calls it for one row.
    fn call(&self, arguments: Arguments) -> Result<Self::Output>;
}

macro_rules! row_function {
    ($($part:ident $index:tt),*) => {
        impl<Closure, R: Outcome, $($part: Value),*> RowFunction<($($part,)*)> for Closure
        where
            Closure: Fn($($part),*) -> R + Send + Sync + 'static,
        {
            type Output = R::Value;

            fn call(&self, arguments: ($($part,)*)) -> Result<R::Value> {
                self($(arguments.$index),*).into_result()
            }
        }
    };
}

for_each_tuple!(row_function);

impl Session {
    /// Adds a function of single values. If an argument that is not an `Option` is NULL, so is the result. Equal
    /// arguments must give equal results, since the engine may spare calls.
    ///
    /// ```
    /// let session = zeolite::Session::new();
    /// session.register_function("divides", |divisor: i64, n: i64| n.checked_rem(divisor).map(|rest| rest == 0))?;
    /// assert_eq!(session.sql("SELECT id FROM range(13) WHERE divides(id, 12)")?.count()?, 6);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn register_function<A: Values, F: RowFunction<A>>(&self, name: &str, function: F) -> Result<()> {
        self.register_batch_function(name, A::types(), F::Output::ty(), move |columns| {
            let mut outcome = Ok(());
            let rows = A::read_rows(columns).map(|row| row.map(|row| function.call(row)).transpose());
            let values: Vec<_> = rows.map_while(|value| value.map_err(|error| outcome = Err(error)).ok()).collect();
            outcome.map(|()| F::Output::write(values.into_iter()))
        })
    }

    /// Adds a function of one or more whole columns, NULLs included, which come in the layouts of [`Type::to_arrow`].
    /// It gives a row for each of theirs, and equal arguments must give equal results.
    ///
    /// ```
    /// use zeolite::Type;
    /// use zeolite::arrow::compute::kernels::length::bit_length;
    ///
    /// let session = zeolite::Session::new();
    /// session.register_batch_function("bits", vec![Type::String], Type::Int, |columns| Ok(bit_length(&columns[0])?))?;
    /// assert_eq!(session.sql("SELECT id FROM range(20) WHERE bits(id) = 16")?.count()?, 10);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn register_batch_function(
        &self,
        name: &str,
        parameters: Vec<Type>,
        returns: Type,
        function: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<()> {
        if parameters.is_empty() {
            bail!(WRONG_NUM_ARGS, "`{name}` needs a parameter, by which to know the number of rows");
        }
        let (label, ty) = (name.to_owned(), returns.clone());
        let kernel = Kernel::lenient(returns, move |args: &Args| {
            let result = function(&args.vectors().iter().map(Vector::to_array).collect::<Result<Vec<_>>>()?)?;
            if result.len() != args.rows() {
                bail!(FAILED_EXECUTE_UDF, "`{label}` gave {} rows for {}", result.len(), args.rows());
            }
            conform(&result, &ty).map(Vector::Flat)
        });
        self.add_function(
            name,
            Binder::Scalar(Arc::new(move |call| coerce(call, &parameters).map(|()| kernel.clone()))),
        )
    }

    pub(super) fn add_function(&self, name: &str, binder: Binder) -> Result<()> {
        self.change_extensions(|extensions| Arc::make_mut(&mut extensions.functions).add(name, binder))
    }
}
