//! The accumulator of aggregates whose state is a value of its own for each group, exported as bytes.

use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewBuilder};

use super::{Accumulator, Aggregator, Groups};
use crate::error::Result;
use crate::types::Type;
use crate::vector::Vector;

pub trait Summary: Clone + Send + Sync + 'static {
    /// A batch of the first argument, ready to be read by row.
    type Column;

    fn read(argument: &Vector) -> Result<Self::Column>;
    /// Takes in a row that is not NULL.
    fn add(&mut self, column: &Self::Column, row: usize) -> Result<()>;
    fn merge(&mut self, state: &[u8]) -> Result<()>;
    /// Writes to an empty buffer.
    fn export(self, state: &mut Vec<u8>);
    /// The memory that it holds beyond its own size.
    fn bytes(&self) -> usize;
}

/// The 64-bit words of a state.
pub fn words(state: &[u8]) -> impl Iterator<Item = u64> {
    state.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

pub fn write_words(state: &mut Vec<u8>, words: impl IntoIterator<Item = u64>) {
    words.into_iter().for_each(|word| state.extend(word.to_le_bytes()));
}

type Finish<S> = dyn Fn(Vec<S>) -> Result<ArrayRef> + Send + Sync;

pub fn aggregator<S: Summary>(
    ty: Type,
    empty: S,
    finish: impl Fn(Vec<S>) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Aggregator {
    let finish: Arc<Finish<S>> = Arc::new(finish);
    Aggregator::new(ty, move || Summaries { empty: empty.clone(), finish: finish.clone(), groups: Vec::new(), held: 0 })
}

struct Summaries<S> {
    empty: S,
    finish: Arc<Finish<S>>,
    groups: Vec<S>,
    held: usize,
}

impl<S: Summary> Summaries<S> {
    #[inline]
    fn change(&mut self, rows: &Vector, groups: Groups, change: impl Fn(&mut S, usize) -> Result<()>) -> Result<()> {
        let mut outcome = Ok(());
        groups.for_each(rows.nulls().as_ref(), |row, group| {
            let summary = &mut self.groups[group];
            let before = summary.bytes();
            if let Err(error) = change(summary, row) {
                outcome = Err(error);
            }
            self.held = self.held + summary.bytes() - before;
        });
        outcome
    }

    fn drain(&mut self) -> Vec<S> {
        self.held = 0;
        mem::take(&mut self.groups)
    }
}

impl<S: Summary> Accumulator for Summaries<S> {
    fn grow(&mut self, groups: usize) {
        self.groups.resize(groups.max(self.groups.len()), self.empty.clone());
    }

    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        let column = S::read(&args[0])?;
        self.change(&args[0], groups, |summary, row| summary.add(&column, row))
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        let bytes = states.as_binary_view();
        self.change(&states.clone().into(), groups, |summary, row| summary.merge(bytes.value(row)))
    }

    fn export(&mut self) -> Result<ArrayRef> {
        let (mut states, mut state) = (BinaryViewBuilder::with_capacity(self.groups.len()), Vec::new());
        for summary in self.drain() {
            state.clear();
            summary.export(&mut state);
            states.try_append_value(&state)?;
        }
        Ok(Arc::new(states.finish()))
    }

    fn finish(&mut self) -> Result<Vector> {
        let groups = self.drain();
        (self.finish)(groups).map(Vector::Flat)
    }

    fn bytes(&self) -> usize {
        self.groups.capacity() * size_of::<S>() + self.held
    }
}
