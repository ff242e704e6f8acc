//! What becomes of the rows of a task.

use std::time::Duration;

use arrow::buffer::Buffer;
use arrow::compute::SortOptions;
use serde::{Deserialize, Serialize};

use super::block::{self, Frames};
use super::work::Size;
use crate::config::Config;
use crate::error::Result;
use crate::eval::Evaluator;
use crate::exec::{Keys, Partitioning};
use crate::formats::{Job, Written};
use crate::plan::{ColumnId, Expr, SortKey};
use crate::runtime::{Reservation, SpillFile, memory_is_tight, memory_limit};
use crate::types::Field;
use crate::vector::{Batch, KeyFilter, Vector, deal, hash_rows};

const OPERATOR: &str = "a shuffle";

/// So many batches for each bucket are cut up together, unless they take more than so many bytes.
const PAGE_BATCHES: usize = 4;
const PAGE_BYTES: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
pub enum Output {
    /// One block, in order.
    Rows,
    /// So many blocks, by the hash of these keys.
    Hashed(Vec<Expr>, usize),
    /// So many blocks, by the place of these keys among some bounds, which are an Arrow stream.
    Ranged(Vec<SortKey>, Vec<u8>, usize),
    /// One block with one row in so many.
    Sample(usize),
    /// One block with a join filter of the only column.
    Filter,
    /// Files of these columns, and no block.
    Files(Job, Vec<Field>),
}

/// The first block of each task, and the only one that the driver needs.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    /// That of each other block.
    pub sizes: Vec<Size>,
    /// The length of them all.
    pub block_bytes: usize,
    pub written: Option<Written>,
    pub time: Duration,
}

/// Each is put together only when its turn comes, so that those which wait can be on disk.
pub type Blocks = Box<dyn Iterator<Item = Result<Buffer>> + Send>;

type Rows<'a> = &'a mut dyn Iterator<Item = Result<Batch>>;

/// How the columns of these keys sort.
pub fn order_of(keys: &[SortKey]) -> Keys {
    Keys(keys.iter().map(|key| SortOptions::new(key.descending, key.nulls_first)).enumerate().collect())
}

impl Output {
    pub fn blocks(&self) -> usize {
        match self {
            Output::Hashed(_, buckets) | Output::Ranged(_, _, buckets) => *buckets,
            Output::Rows | Output::Sample(_) | Output::Filter => 1,
            Output::Files(..) => 0,
        }
    }

    /// Takes the rows of the task with this index, which have this layout.
    pub fn take(&self, rows: Rows, layout: &[ColumnId], task: usize, config: &Config) -> Result<(Report, Blocks)> {
        match self {
            Output::Rows | Output::Hashed(_, 1) => scatter(rows, 1, &|_| Ok(Vec::new()), config),
            Output::Hashed(keys, buckets) => {
                let keys = Evaluator::new(keys, layout)?;
                // The top bits are left to the exchanges inside the tasks that read the buckets.
                let bucket = |hash: u64| ((u64::from(hash as u32) * *buckets as u64) >> 32) as u32;
                let assign = |batch: &Batch| {
                    Ok(hash_rows(&keys.evaluate(batch)?, batch.rows)?.into_iter().map(bucket).collect())
                };
                scatter(rows, *buckets, &assign, config)
            }
            Output::Ranged(keys, bounds, buckets) => {
                let ranges = Partitioning::Range(order_of(keys), Batch::from_ipc(bounds.as_slice().into())?);
                let keys = Evaluator::new(keys.iter().map(|key| &key.expr), layout)?;
                let assign = |batch: &Batch| ranges.assign(&Batch::new(keys.evaluate(batch)?, batch.rows));
                scatter(rows, *buckets, &assign, config)
            }
            Output::Sample(step) => Output::Rows.take(&mut sampled(rows, *step), layout, task, config),
            Output::Filter => {
                let keys = rows.map(|batch| Ok(batch?.columns.swap_remove(0))).collect::<Result<Vec<Vector>>>()?;
                let filter = block::of_message(&KeyFilter::new(&keys)?)?;
                let (rows, block_bytes) = (keys.iter().map(Vector::len).sum::<usize>(), filter.len());
                let sizes = vec![Size { rows: rows as f64, bytes: block_bytes as f64 }];
                Ok((Report { sizes, block_bytes, ..Report::default() }, Box::new(std::iter::once(Ok(filter)))))
            }
            Output::Files(job, fields) => {
                let written = Some(job.write(task, fields, rows, config)?);
                Ok((Report { written, ..Report::default() }, Box::new(std::iter::empty())))
            }
        }
    }
}

fn sampled(rows: Rows<'_>, step: usize) -> impl Iterator<Item = Result<Batch>> {
    let mut seen = 0usize;
    rows.map(move |batch| {
        let batch = batch?;
        let first = seen.next_multiple_of(step) - seen;
        seen += batch.rows;
        batch.take(&(first..batch.rows).step_by(step).map(|row| row as u32).collect::<Vec<_>>())
    })
}

/// `assign` gives the bucket of each row, and is not asked if there is only one.
fn scatter(
    rows: Rows,
    count: usize,
    assign: &dyn Fn(&Batch) -> Result<Vec<u32>>,
    config: &Config,
) -> Result<(Report, Blocks)> {
    let page_rows = config.batch_rows * PAGE_BATCHES * count;
    let page_bytes = PAGE_BYTES.min(memory_limit() / 32);
    let mut buckets: Vec<Frames> = (0..count).map(|_| Frames::default()).collect();
    let (mut memory, mut file) = (Reservation::new(OPERATOR), SpillFile::default());
    while let Some(batches) = next_page(rows, page_rows, page_bytes)? {
        if let [only] = &mut buckets[..] {
            memory.grow(only.add(&Batch::concat(&batches)?)?)?;
        } else {
            let mut ids = Vec::with_capacity(batches.iter().map(|batch| batch.rows).sum());
            batches.iter().try_for_each(|batch| assign(batch).map(|more| ids.extend(more)))?;
            let (page, starts) = deal(&batches, ids, count)?;
            for (bucket, bounds) in buckets.iter_mut().zip(starts.windows(2)).filter(|(_, it)| it[0] < it[1]) {
                memory.grow(bucket.add(&page.slice(bounds[0] as usize, (bounds[1] - bounds[0]) as usize))?)?;
            }
        }
        if memory_is_tight() {
            buckets.iter_mut().try_for_each(|bucket| bucket.spill(&mut file))?;
            memory.resize(0)?;
        }
    }
    let (sizes, block_bytes) = (buckets.iter().map(|it| it.size).collect(), buckets.iter().map(|it| it.bytes).sum());
    Ok((Report { sizes, block_bytes, ..Report::default() }, Box::new(buckets.into_iter().map(Frames::finish))))
}

/// The batches that just reach one of the limits; `None` if no rows are left.
fn next_page(rows: Rows, most_rows: usize, most_bytes: usize) -> Result<Option<Vec<Batch>>> {
    let (mut page, mut count, mut bytes) = (Vec::new(), 0, 0);
    while count < most_rows
        && bytes <= most_bytes
        && let Some(batch) = rows.next().transpose()?
    {
        let batch = batch.compacted();
        (count, bytes) = (count + batch.rows, bytes + batch.bytes());
        page.extend((batch.rows > 0).then_some(batch));
    }
    Ok((count > 0).then_some(page))
}
