//! Window functions over partitions that do not fit in memory.
//!
//! The sorted rows are cut into blocks. A first pass marks where partitions and runs of peers start, and puts each
//! function's arguments on disk. After that any block can be computed by itself, from those and a few other blocks.

mod aggregate;
mod bound;
mod function;
mod marks;
mod tape;

use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
use function::{Function, Recorder};
use marks::Marks;

use super::{OPERATOR, Windowing, compute, same_as_next};
use crate::error::Result;
use crate::exec::held::{Held, blocks};
use crate::exec::{piece, working_bytes};
use crate::runtime::{Reservation, SpillFile};
use crate::vector::{Batch, filled};

/// The most memory that working on a block takes.
const BLOCK_BYTES: usize = 8 << 20;

pub struct LongWindow {
    sorted: Held,
    /// The pieces of each block, and its first row.
    blocks: Vec<(Range<usize>, usize)>,
    /// The first row of each partition, and of each run of rows in one that tie in the order.
    partitions: Marks,
    peers: Marks,
    functions: Vec<Function>,
    _memory: Reservation,
}

/// Some of the sorted rows.
struct Block<'a> {
    window: &'a LongWindow,
    rows: Batch,
    places: Range<usize>,
}

impl Block<'_> {
    fn partitions(&self) -> impl Iterator<Item = Range<usize>> {
        self.window.partitions.runs(self.places.clone())
    }

    fn peers(&self) -> impl Iterator<Item = Range<usize>> {
        self.window.peers.runs(self.places.clone())
    }
}

impl LongWindow {
    /// `sorted` is in the order of the partition keys and then the sort keys.
    pub(super) fn new(sorted: Held, windowing: &Windowing) -> Result<LongWindow> {
        let Windowing { layout, partition, keys, order, functions, cx, .. } = windowing;
        compute::check(functions, sorted.rows())?;
        let mut memory = Reservation::new(OPERATOR);
        memory.resize(sorted.rows() / 5 * (2 + functions.len()))?;
        let recorders = functions.iter().map(|call| Recorder::new(call, order, layout));
        let (mut recorders, mut file) = (recorders.collect::<Result<Vec<_>>>()?, SpillFile::default());
        let [mut partitions, mut peers] = [0; 2].map(BooleanBufferBuilder::new);
        let (mut found, mut previous) = (Vec::new(), None::<Batch>);
        for pieces in blocks(sorted.pieces(), BLOCK_BYTES.min(working_bytes(2 * cx.config.threads))) {
            cx.check()?;
            let rows = load(&sorted, pieces.clone())?;
            found.push((pieces, peers.len()));
            let with_previous = match previous.replace(rows.slice(rows.rows - 1, 1)) {
                Some(previous) => Batch::concat(&[previous, rows.clone()])?,
                None => {
                    [&mut partitions, &mut peers].into_iter().for_each(|starts| starts.append(true));
                    rows.clone()
                }
            };
            let same = same_as_next(&with_previous.project(partition).columns, filled(with_previous.rows - 1, true))?;
            partitions.append_buffer(&!&same);
            peers.append_buffer(&!&same_as_next(&keys.columns(&with_previous).columns, same)?);
            recorders.iter_mut().try_for_each(|recorder| recorder.record(&rows, &mut file))?;
        }
        let [partitions, peers] = [partitions, peers].map(|mut starts| Marks::new(&starts.finish()));
        let functions = recorders.into_iter().map(Recorder::finish).collect();
        Ok(LongWindow { sorted, blocks: found, partitions, peers, functions, _memory: memory })
    }

    pub fn blocks(&self) -> usize {
        self.blocks.len()
    }

    /// The first `width` columns of a block, and then one for each function.
    pub fn compute(&self, block: usize, width: usize) -> Result<Batch> {
        let (pieces, start) = self.blocks[block].clone();
        let rows = load(&self.sorted, pieces)?;
        let block = Block { window: self, places: start..start + rows.rows, rows };
        let values = self.functions.iter().map(|function| function.compute(&block)).collect::<Result<Vec<_>>>()?;
        let mut rows = block.rows;
        rows.columns.splice(width.., values);
        Ok(rows)
    }
}

fn load(rows: &Held, pieces: Range<usize>) -> Result<Batch> {
    Batch::concat(&piece::load_all(rows.pieces()[pieces].to_vec())?)
}
