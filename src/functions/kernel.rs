//! A scalar function bound to its argument types.

use std::fmt;
use std::sync::Arc;

use arrow::array::new_null_array;
use arrow::datatypes::DataType;

use super::args::{Args, Lambdas, NoLambdas, OnFailure, Output};
use crate::error::Result;
use crate::types::{Scalar, Type};
use crate::vector::{Native, Vector};

type Run = dyn Fn(&Args) -> Result<Vector> + Send + Sync;

/// Computes a column from columns. Its flags are all that the optimizer and the evaluator know about it.
#[derive(Clone)]
pub struct Kernel {
    pub ty: Type,
    /// The result is NULL wherever an argument is.
    pub null_in_null_out: bool,
    /// Equal arguments give equal results.
    pub deterministic: bool,
    /// Some arguments raise an error, so the call must stay behind whatever guards it.
    pub may_fail: bool,
    takes_compact: bool,
    layout: DataType,
    run: Arc<Run>,
}

impl Kernel {
    /// A kernel whose result is NULL wherever an argument is. [`Args::map`] and its kin skip those rows.
    pub fn strict(ty: Type, run: impl Fn(&Args) -> Result<Vector> + Send + Sync + 'static) -> Kernel {
        Kernel::new(ty, true, Arc::new(run))
    }

    /// A kernel that decides for itself what NULL arguments mean. [`Args::map`] and its kin visit every row.
    pub fn lenient(ty: Type, run: impl Fn(&Args) -> Result<Vector> + Send + Sync + 'static) -> Kernel {
        Kernel::new(ty, false, Arc::new(run))
    }

    /// A strict kernel of one fixed-width argument that cannot fail.
    pub fn unary<T: Native, R: Output>(ty: Type, compute: impl Fn(T) -> R + Send + Sync + 'static) -> Kernel {
        Kernel::strict(ty, move |args| {
            let values = args.numbers::<T>(0);
            args.map(|row| Ok(compute(values.at(row))))
        })
        .never_fails()
    }

    /// As [`Kernel::unary`] in a loop without branches, so `compute` must take whatever the slot of a NULL holds.
    pub fn total<T: Native, R: Native>(ty: Type, compute: impl Fn(T) -> R + Copy + Send + Sync + 'static) -> Kernel {
        Kernel::strict(ty, move |args| Ok(args.map_slots(0, compute))).never_fails()
    }

    /// A strict kernel of two fixed-width arguments.
    pub fn binary<A: Native, B: Native, R: Output>(
        ty: Type,
        compute: impl Fn(A, B) -> Result<R> + Send + Sync + 'static,
    ) -> Kernel {
        Kernel::strict(ty, move |args| {
            let (left, right) = (args.numbers::<A>(0), args.numbers::<B>(1));
            args.map(|row| compute(left.at(row), right.at(row)))
        })
    }

    /// A kernel that has one value whatever its arguments are.
    pub fn constant(value: Scalar) -> Kernel {
        Kernel::lenient(value.ty().clone(), move |args| Ok(Vector::constant(&value, args.rows()))).never_fails()
    }

    /// A kernel that is NULL whatever its arguments are.
    pub fn null(ty: Type) -> Kernel {
        Kernel::strict(ty, |args| Ok(Vector::Constant { value: new_null_array(args.layout(), 1), rows: args.rows() }))
            .never_fails()
    }

    /// A kernel that passes on its first argument, which is stored as `ty` is.
    pub fn identity(ty: Type) -> Kernel {
        Kernel::strict(ty, |args| Ok(args.vectors()[0].clone())).takes_compact().never_fails()
    }

    fn new(ty: Type, null_in_null_out: bool, run: Arc<Run>) -> Kernel {
        let layout = ty.to_arrow();
        Kernel { ty, null_in_null_out, deterministic: true, may_fail: true, takes_compact: false, layout, run }
    }

    pub fn never_fails(self) -> Kernel {
        Kernel { may_fail: false, ..self }
    }

    /// Marks a kernel that fails only through [`Args::try_map`] with this setting.
    pub fn failing(self, on_failure: OnFailure) -> Kernel {
        Kernel { may_fail: self.may_fail && on_failure == OnFailure::Raise, ..self }
    }

    /// Marks a kernel, such as that of `rand`, that must run once for each row.
    pub fn nondeterministic(self) -> Kernel {
        Kernel { deterministic: false, ..self }
    }

    /// Lets the kernel receive every form of [`Vector`], where others get only `Flat` and `Constant`.
    pub fn takes_compact(self) -> Kernel {
        Kernel { takes_compact: true, ..self }
    }

    /// Passes the result of a kernel without lambdas to `next`, which is strict.
    pub fn then(self, next: Kernel) -> Kernel {
        let (first, second) = (self.clone(), next.clone());
        let run =
            move |args: &Args| second.apply(vec![first.apply(args.vectors().to_vec(), args.rows())?], args.rows());
        let may_fail = self.may_fail || next.may_fail;
        Kernel { ty: next.ty, layout: next.layout, may_fail, takes_compact: true, run: Arc::new(run), ..self }
    }

    /// Passes one argument through `first` before a kernel without lambdas takes it.
    pub fn after(self, index: usize, first: Kernel) -> Kernel {
        let (may_fail, second) = (self.may_fail || first.may_fail, self.clone());
        let run = move |args: &Args| {
            let mut vectors = args.vectors().to_vec();
            vectors[index] = first.apply(vec![vectors[index].clone()], args.rows())?;
            second.apply(vectors, args.rows())
        };
        Kernel { may_fail, takes_compact: true, run: Arc::new(run), ..self }
    }

    /// The `try_` form of a kernel without lambdas: NULL for each row on which it fails.
    pub fn or_null(self) -> Kernel {
        let inner = self.clone();
        let run = move |args: &Args| inner.null_on_failure(args.vectors(), args.rows());
        Kernel { may_fail: false, run: Arc::new(run), ..self }
    }

    /// Halves a failing batch until the failing rows stand alone.
    fn null_on_failure(&self, vectors: &[Vector], rows: usize) -> Result<Vector> {
        match self.apply(vectors.to_vec(), rows) {
            Ok(result) => Ok(result),
            Err(_) if rows <= 1 => Ok(new_null_array(&self.layout, rows).into()),
            Err(_) => {
                let half = |start, rows| {
                    let slices: Vec<Vector> = vectors.iter().map(|vector| vector.slice(start, rows)).collect();
                    self.null_on_failure(&slices, rows)?.to_array()
                };
                let halves = [half(0, rows / 2)?, half(rows / 2, rows - rows / 2)?];
                Ok(crate::vector::concat(&halves, &self.layout)?.into())
            }
        }
    }

    /// Runs a kernel that has no lambda arguments.
    pub fn apply(&self, vectors: Vec<Vector>, rows: usize) -> Result<Vector> {
        self.apply_with(vectors, rows, &NoLambdas)
    }

    /// Runs the kernel. The place of a lambda in `vectors` holds any column without NULLs.
    pub fn apply_with(&self, mut vectors: Vec<Vector>, rows: usize, lambdas: &dyn Lambdas) -> Result<Vector> {
        if rows == 0 {
            return Ok(arrow::array::new_empty_array(&self.layout).into());
        }
        if !self.takes_compact {
            vectors = vectors.into_iter().map(Vector::into_plain).collect::<Result<_>>()?;
        }
        let result = (self.run)(&Args::new(&vectors, rows, &self.layout, self.null_in_null_out, lambdas))?;
        debug_assert_eq!((result.len(), result.data_type()), (rows, self.layout.clone()));
        Ok(result)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.ty)
    }
}
