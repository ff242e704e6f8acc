//! Sums and means of vectors, element by element.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float32Array};

use super::Aggregator;
use super::summary::{self, Summary};
use crate::error::{Result, bail};
use crate::functions::collections::{Lists, Rows};
use crate::functions::{Call, Definition, Function};
use crate::types::Type;
use crate::vector::{Native, Vector};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["vector_sum"],
        params: "vector",
        doc: "Adds up arrays of FLOATs of one length, element by element. An array that holds a NULL is left out.",
        examples: &[("vector_sum(v) FROM VALUES array(1F, 5F), array(2F, 2F) AS t(v)", "[3.0,7.0]")],
        definition: Definition::Aggregate(|call| bind(call, false)),
    },
    Function {
        names: &["vector_avg"],
        params: "vector",
        doc: "As `vector_sum`, for the mean.",
        examples: &[("vector_avg(v) FROM VALUES array(1F, 5F), array(2F, 2F) AS t(v)", "[1.5,3.5]")],
        definition: Definition::Aggregate(|call| bind(call, true)),
    },
];

fn bind(call: &mut Call, averages: bool) -> Result<Aggregator> {
    let ty = Type::array(Type::Float);
    if call.ty(0) != ty {
        return Err(call.mismatch(0, "ARRAY<FLOAT>"));
    }
    let layout = ty.to_arrow();
    Ok(summary::aggregator(ty, Totals::default(), move |groups| -> Result<ArrayRef> {
        let mut elements = Vec::new();
        let rows = Rows::from_ends(groups.len(), |group| {
            let Totals { count, sums } = &groups[group];
            elements.extend(sums.iter().map(|&sum| if averages { sum / *count as f64 } else { sum } as f32));
            Ok((*count > 0).then_some(elements.len()))
        })?;
        rows.into_array(Arc::new(Float32Array::from(elements)), &layout)
    }))
}

#[derive(Clone, Default)]
struct Totals {
    count: u64,
    sums: Vec<f64>,
}

impl Totals {
    fn include(&mut self, count: u64, length: usize, addends: impl Iterator<Item = f64>) -> Result<()> {
        if self.count > 0 && length != self.sums.len() {
            bail!(VECTOR_DIMENSION_MISMATCH, "cannot add vectors of {} and {length} elements", self.sums.len());
        }
        self.count += count;
        self.sums.resize(length, 0.0);
        self.sums.iter_mut().zip(addends).for_each(|(sum, addend)| *sum += addend);
        Ok(())
    }
}

impl Summary for Totals {
    type Column = Lists;

    fn read(argument: &Vector) -> Result<Lists> {
        Ok(Lists::flat(&argument.to_array()?))
    }

    fn add(&mut self, lists: &Lists, row: usize) -> Result<()> {
        let slots = lists.range(row);
        if lists.values.nulls().is_some_and(|nulls| slots.clone().any(|slot| nulls.is_null(slot))) {
            return Ok(());
        }
        self.include(1, slots.len(), f32::values(&lists.values)[slots].iter().map(|&element| element.into()))
    }

    fn merge(&mut self, state: &[u8]) -> Result<()> {
        let mut words = summary::words(state);
        match words.next() {
            Some(count @ 1..) => self.include(count, state.len() / size_of::<u64>() - 1, words.map(f64::from_bits)),
            _ => Ok(()),
        }
    }

    fn export(self, state: &mut Vec<u8>) {
        summary::write_words(state, [self.count].into_iter().chain(self.sums.into_iter().map(f64::to_bits)));
    }

    fn bytes(&self) -> usize {
        self.sums.capacity() * size_of::<f64>()
    }
}
