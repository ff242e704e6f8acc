//! What a function's `bind` sees of a call.

use std::sync::Arc;

use super::coercion;
use crate::config::Config;
use crate::error::{Error, Result, error};
use crate::types::{Scalar, Type};

/// What stays fixed during one statement.
#[derive(Clone, Debug)]
pub struct Context {
    pub config: Arc<Config>,
    /// When the statement started, in microseconds since 1970 UTC.
    pub now: i64,
    pub current_database: String,
    /// Reads a type, or a list of fields as a struct, written in SQL: the schema argument of `from_json`.
    pub parse_type: fn(&str) -> Result<Type>,
    /// The functions that the program has added.
    pub registered: Arc<super::registered::Registered>,
    /// On a worker of a cluster.
    pub task: Option<TaskSeeds>,
}

/// What makes the random values of a task differ from those of other tasks, and stay the same when it is run again.
#[derive(Clone, Copy, Debug)]
pub struct TaskSeeds {
    /// Its place in its stage.
    pub index: i64,
    /// For a call that has no seed.
    pub seed: u64,
}

impl Context {
    /// The seed of a call that was given this one. As in Spark, a task adds its index.
    pub fn seed(&self, given: Option<i64>) -> Option<i64> {
        let Some(task) = self.task else { return given };
        Some(given.map_or(task.seed.cast_signed(), |seed| seed.wrapping_add(task.index)))
    }
}

/// The argument expressions of a call, which the analyzer owns.
pub trait Arguments {
    fn count(&self) -> usize;

    /// The type of an argument, after any cast so far. That of a lambda is VOID until it is bound.
    fn ty(&self, index: usize) -> Type;

    /// The value of an argument that is the same for all rows, after any cast so far.
    fn constant(&self, index: usize) -> Option<Scalar>;

    /// Whether the argument is written as a literal, which narrows the DECIMAL that an integer becomes.
    fn is_literal(&self, index: usize) -> bool;

    /// The name of the column, field or alias that the argument is, if it is one.
    fn name(&self, index: usize) -> Option<String>;

    /// Wraps an argument, or the body of a bound lambda, in a cast that `CAST` would allow.
    fn cast(&mut self, index: usize, to: &Type) -> Result<()>;

    /// The number of parameters of an argument that is a lambda.
    fn lambda_arity(&self, index: usize) -> Option<usize>;

    /// Resolves a lambda for parameters of these types, and gives the type of its body. A lambda may declare fewer
    /// parameters than it is offered, and an ordinary expression counts as one that declares none.
    fn bind_lambda(&mut self, index: usize, parameters: &[Type]) -> Result<Type>;
}

/// A call being bound. Its number of arguments already fits the function's `params`.
pub struct Call<'a> {
    /// The name as called, in lower case.
    pub name: &'a str,
    pub context: &'a Context,
    pub args: &'a mut dyn Arguments,
    /// `IGNORE NULLS` (true) or `RESPECT NULLS` (false). A function that honours it takes it; the analyzer refuses
    /// the call if it is left.
    pub ignore_nulls: Option<bool>,
    /// For each key of `WITHIN GROUP (ORDER BY …)`, whether it descends and whether NULLs come first. The keys follow
    /// the arguments in `args`. To be taken, as `ignore_nulls` is.
    pub within_group: Vec<arrow::compute::SortOptions>,
}

impl Call<'_> {
    pub fn count(&self) -> usize {
        self.args.count()
    }

    pub fn ty(&self, index: usize) -> Type {
        self.args.ty(index)
    }

    pub fn types(&self) -> Vec<Type> {
        (0..self.count()).map(|index| self.ty(index)).collect()
    }

    /// The value of an argument that is present and the same for all rows.
    pub fn constant(&self, index: usize) -> Option<Scalar> {
        if index < self.count() { self.args.constant(index) } else { None }
    }

    /// The value of an argument that must be the same for all rows.
    pub fn require_constant(&self, index: usize) -> Result<Scalar> {
        self.constant(index)
            .ok_or_else(|| error!(DATATYPE_MISMATCH, "argument {} of `{}` must be a constant", index + 1, self.name))
    }

    /// Casts an argument, if it is present, as Spark does implicitly for a parameter of type `to`.
    pub fn coerce(&mut self, index: usize, to: &Type) -> Result<()> {
        if index >= self.count() || self.ty(index) == *to {
            return Ok(());
        }
        if !coercion::casts_implicitly(&self.ty(index), to) {
            return Err(self.mismatch(index, &to.to_string().to_uppercase()));
        }
        self.args.cast(index, to)
    }

    /// Coerces each argument to the type at its position; the last type serves any further arguments.
    pub fn coerce_to(&mut self, types: &[Type]) -> Result<()> {
        (0..self.count()).try_for_each(|index| self.coerce(index, &types[index.min(types.len() - 1)]))
    }

    /// Casts the given arguments to their least common type, and returns it.
    pub fn unify(&mut self, indexes: impl IntoIterator<Item = usize> + Clone) -> Result<Type> {
        let types: Vec<Type> = indexes.clone().into_iter().map(|index| self.ty(index)).collect();
        let common = coercion::common_type(&types).ok_or_else(|| {
            let types: Vec<String> = types.iter().map(|ty| ty.to_string().to_uppercase()).collect();
            error!(DATATYPE_MISMATCH, "the arguments of `{}` have no common type: {}", self.name, types.join(", "))
        })?;
        indexes.into_iter().try_for_each(|index| self.args.cast(index, &common))?;
        Ok(common)
    }

    /// The error for an argument that is not of the `expected` kind, such as "an ARRAY".
    pub fn mismatch(&self, index: usize, expected: &str) -> Error {
        let found = self.ty(index).to_string().to_uppercase();
        error!(DATATYPE_MISMATCH, "argument {} of `{}` must be {expected}, but is {found}", index + 1, self.name)
    }
}
