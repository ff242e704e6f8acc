//! A program's aggregates.

use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StructArray};

use super::{Value, Values, coerce};
use crate::api::Session;
use crate::error::Result;
use crate::functions;
use crate::functions::aggregate::{Accumulator, Groups};
use crate::functions::registered::Binder;
use crate::types::Field;
use crate::vector::Vector;

/// An aggregate in the four steps of Spark's `Aggregator`. Rows and partial results come in any order.
///
/// ```
/// struct GeometricMean;
///
/// impl zeolite::extend::Aggregator for GeometricMean {
///     type Input = f64;
///     type Buffer = (f64, i64);
///     type Output = Option<f64>;
///
///     fn zero(&self) -> (f64, i64) {
///         (0.0, 0)
///     }
///     fn reduce(&self, buffer: &mut (f64, i64), value: f64) {
///         self.merge(buffer, (value.log2(), 1));
///     }
///     fn merge(&self, buffer: &mut (f64, i64), (logs, count): (f64, i64)) {
///         *buffer = (buffer.0 + logs, buffer.1 + count);
///     }
///     fn finish(&self, (logs, count): (f64, i64)) -> Option<f64> {
///         (count > 0).then(|| (logs / count as f64).exp2())
///     }
/// }
///
/// let session = zeolite::Session::new();
/// session.register_aggregate("geomean", GeometricMean)?;
/// assert_eq!(session.sql("SELECT 1 FROM VALUES 2, NULL, 8 AS t(x) HAVING geomean(x) = 4")?.count()?, 1);
/// # Ok::<(), zeolite::Error>(())
/// ```
pub trait Aggregator: Send + Sync + 'static {
    /// The arguments. A row with a NULL for one that is not an `Option` is left out.
    type Input: Values;
    /// The state of one group. It can pass between workers and go to disk, so it too is made of SQL values.
    type Buffer: Values;
    /// The result.
    type Output: Value;

    /// The state of a group without rows.
    fn zero(&self) -> Self::Buffer;
    /// Adds a row to a group.
    fn reduce(&self, buffer: &mut Self::Buffer, input: Self::Input);
    /// Adds the state of other rows to a group.
    fn merge(&self, buffer: &mut Self::Buffer, other: Self::Buffer);
    /// The result of a group.
    fn finish(&self, buffer: Self::Buffer) -> Self::Output;
}

impl Session {
    /// Adds an aggregate, which also works with DISTINCT, with FILTER and over windows.
    pub fn register_aggregate<A: Aggregator>(&self, name: &str, aggregator: A) -> Result<()> {
        let aggregator = Arc::new(aggregator);
        let create = move || Buffers { aggregator: aggregator.clone(), buffers: Vec::new() };
        let bound = functions::Aggregator::new(A::Output::ty(), create);
        self.add_function(
            name,
            Binder::Aggregate(Arc::new(move |call| coerce(call, &A::Input::types()).map(|()| bound.clone()))),
        )
    }
}

struct Buffers<A: Aggregator> {
    aggregator: Arc<A>,
    buffers: Vec<A::Buffer>,
}

impl<A: Aggregator> Buffers<A> {
    fn fold<T: Values>(&mut self, columns: &[ArrayRef], groups: Groups, add: impl Fn(&A, &mut A::Buffer, T)) {
        for (row, value) in T::read_rows(columns).enumerate() {
            if let Some(value) = value {
                add(&self.aggregator, &mut self.buffers[groups.of_row(row) as usize], value);
            }
        }
    }
}

impl<A: Aggregator> Accumulator for Buffers<A> {
    fn grow(&mut self, groups: usize) {
        self.buffers.resize_with(groups.max(self.buffers.len()), || self.aggregator.zero());
    }

    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        self.fold(&args.iter().map(Vector::to_array).collect::<Result<Vec<_>>>()?, groups, A::reduce);
        Ok(())
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        self.fold(states.as_struct().columns(), groups, A::merge);
        Ok(())
    }

    fn export(&mut self) -> Result<ArrayRef> {
        let fields =
            A::Buffer::types().into_iter().enumerate().map(|(index, ty)| Field::new(index.to_string(), ty).to_arrow());
        Ok(Arc::new(StructArray::try_new(fields.collect(), A::Buffer::write_rows(mem::take(&mut self.buffers)), None)?))
    }

    fn finish(&mut self) -> Result<Vector> {
        let results = mem::take(&mut self.buffers).into_iter().map(|buffer| Some(self.aggregator.finish(buffer)));
        Ok(Vector::Flat(A::Output::write(results)))
    }

    fn bytes(&self) -> usize {
        self.buffers.capacity() * size_of::<A::Buffer>()
    }
}
