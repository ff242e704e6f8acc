//! The exported states of aggregates, merged and finished by the accumulators that batch queries use.

use arrow::datatypes::DataType;

use crate::error::Result;
use crate::functions::Aggregator;
use crate::functions::aggregate::{Accumulator, Groups};
use crate::plan::Bound;
use crate::vector::Vector;

/// The aggregates of one grouping.
pub struct States(pub Vec<Bound<Aggregator>>);

impl States {
    pub fn layouts(&self) -> Result<Vec<DataType>> {
        let layout = |function: &Bound<Aggregator>| {
            let mut accumulator = function.accumulator();
            accumulator.grow(1);
            Ok(accumulator.export()?.data_type().clone())
        };
        self.0.iter().map(layout).collect()
    }

    /// The states of so many groups. Each part, from the oldest, has columns of states and the group of each row.
    pub fn merge(&self, groups: usize, parts: &[(&[Vector], &[u32])]) -> Result<Vec<Vector>> {
        self.combine(groups, parts, |accumulator| accumulator.export().map(Vector::Flat))
    }

    /// The result of each row of states.
    pub fn finish(&self, states: &[Vector], rows: usize) -> Result<Vec<Vector>> {
        self.combine(rows, &[(states, &Vec::from_iter(0..rows as u32))], |accumulator| accumulator.finish())
    }

    fn combine(
        &self,
        groups: usize,
        parts: &[(&[Vector], &[u32])],
        end: fn(&mut dyn Accumulator) -> Result<Vector>,
    ) -> Result<Vec<Vector>> {
        let column = |(position, function): (usize, &Bound<Aggregator>)| {
            let mut accumulator = function.accumulator();
            accumulator.grow(groups);
            for (states, ids) in parts.iter().filter(|(_, ids)| !ids.is_empty()) {
                accumulator.merge(&states[position].to_array()?, Groups::Each(ids))?;
            }
            end(&mut *accumulator)
        };
        self.0.iter().enumerate().map(column).collect()
    }
}
