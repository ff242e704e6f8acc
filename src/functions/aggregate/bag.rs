//! The accumulator of aggregates that need all the rows of a group at once.

use std::mem;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;

use super::grouped::{Chunk, Grouped};
use super::{Accumulator, Aggregator, Groups};
use crate::error::Result;
use crate::types::Type;
use crate::vector::{Vector, set_rows};

/// Fewer rows than this are not worth pruning, and are quickly copied together.
const MANY_ROWS: usize = 1 << 14;

/// Which rows a bag keeps, and in what order.
#[derive(Clone)]
pub struct Contents {
    /// The layouts of the arguments.
    layouts: Vec<DataType>,
    /// Rows are left out where this argument is NULL.
    pub required: Option<usize>,
    /// How the last arguments sort the rows of a group.
    pub order: Vec<SortOptions>,
    /// How many of the sorted rows matter.
    pub limit: usize,
    /// Gives the result for a lone, large group from its rows where they lie.
    pub finish_in_place: Option<Arc<FinishInPlace>>,
}

type FinishInPlace = dyn Fn(&[Chunk]) -> Result<ArrayRef> + Send + Sync;
type Finish = dyn Fn(Grouped) -> Result<ArrayRef> + Send + Sync;

impl Contents {
    /// The rows where the first argument is not NULL, as they come.
    pub fn new(types: &[Type]) -> Contents {
        let layouts = types.iter().map(Type::to_arrow).collect();
        Contents { layouts, required: Some(0), order: Vec::new(), limit: usize::MAX, finish_in_place: None }
    }

    pub fn aggregator(
        self,
        ty: Type,
        finish: impl Fn(Grouped) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Aggregator {
        let finish: Arc<Finish> = Arc::new(finish);
        Aggregator::new(ty, move || Bag {
            contents: self.clone(),
            finish: finish.clone(),
            chunks: Vec::new(),
            groups: 0,
            rows: 0,
            bytes: 0,
        })
    }
}

struct Bag {
    contents: Contents,
    finish: Arc<Finish>,
    chunks: Vec<Chunk>,
    groups: usize,
    rows: usize,
    bytes: usize,
}

impl Bag {
    fn push(&mut self, mut chunk: Chunk) -> Result<()> {
        chunk.columns = chunk.columns.into_iter().map(Vector::compacted).collect();
        (self.rows, self.bytes) = (self.rows + chunk.rows(), self.bytes + chunk.bytes());
        self.chunks.push(chunk);
        if self.rows / 2 > self.contents.limit.saturating_mul(self.groups).max(MANY_ROWS) {
            let (groups, pruned) = (self.groups, self.drain(true)?.into_chunk()?);
            self.grow(groups);
            return self.push(pruned);
        }
        Ok(())
    }

    fn take_chunks(&mut self) -> Vec<Chunk> {
        (self.groups, self.rows, self.bytes) = (0, 0, 0);
        mem::take(&mut self.chunks)
    }

    fn drain(&mut self, sorts: bool) -> Result<Grouped> {
        let (groups, chunks) = (self.groups, self.take_chunks());
        let Contents { layouts, order, limit, .. } = &self.contents;
        let grouped = Grouped::new(&chunks, groups, layouts)?;
        drop(chunks);
        if sorts && !order.is_empty() { grouped.sorted(order, *limit) } else { Ok(grouped) }
    }
}

impl Accumulator for Bag {
    fn grow(&mut self, groups: usize) {
        self.groups = self.groups.max(groups);
    }

    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        let rows = self.contents.required.and_then(|index| args[index].nulls()).map(|nulls| set_rows(nulls.inner()));
        self.push(Chunk::new(args, groups, rows.as_deref())?)
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        self.push(Chunk::import(states, groups))
    }

    fn export(&mut self) -> Result<ArrayRef> {
        self.drain(self.rows > self.contents.limit)?.export()
    }

    fn export_in_parts(&mut self) -> Result<Vec<ArrayRef>> {
        self.take_chunks().iter().map(|chunk| Grouped::lone(chunk)?.export()).collect()
    }

    fn finish(&mut self) -> Result<Vector> {
        if let (Some(finish), 1, MANY_ROWS..) = (self.contents.finish_in_place.clone(), self.groups, self.rows) {
            return finish(&self.take_chunks()).map(Vector::Flat);
        }
        let grouped = self.drain(true)?;
        (self.finish)(grouped).map(Vector::Flat)
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}
