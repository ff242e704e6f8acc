//! How many tasks and blocks some rows are worth.

use std::ops::Range;

use super::Capacity;
use super::work::Size;
use crate::runtime::memory_limit;

/// A task that reads more than this would be slow to run again, and its blocks slow to move.
const TASK_BYTES: f64 = (1 << 30) as f64;

/// A lower limit would only make for more tasks than any machine is helped by.
const LEAST_MEMORY: usize = 8 << 20;

/// The driver tracks each task and each block of a stage.
const MAX_TASKS: usize = 1 << 12;
const MAX_BLOCKS: usize = 1 << 16;

/// Finer buckets let the tasks of the next stage be evened out, once their sizes are known.
const BUCKETS_PER_TASK: usize = 2;

/// A block should be worth a task even if its rows have only so many bytes.
const BLOCK_BYTES_PER_ROW: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct Sizing {
    pub slots: usize,
    pub task_rows: f64,
    /// What each task may hold.
    pub memory: usize,
}

impl Sizing {
    pub fn new(capacity: Capacity, task_rows: usize) -> Sizing {
        let memory = capacity.slot_memory.map_or(memory_limit(), |memory| memory.min(memory_limit())).max(LEAST_MEMORY);
        Sizing { slots: capacity.slots.max(1), task_rows: task_rows as f64, memory }
    }

    pub fn is_small(&self, size: Size) -> bool {
        size.rows <= self.task_rows
    }

    /// One for each slot, unless that leaves them too little or too much to do.
    pub fn tasks(&self, size: Size) -> usize {
        let busy = ((size.rows / self.task_rows).ceil() as usize).clamp(1, self.slots);
        let fitting = ((size.bytes / TASK_BYTES.min(self.memory as f64 / 4.0)).ceil() as usize).min(MAX_TASKS);
        if fitting > busy { fitting.next_multiple_of(busy) } else { busy }
    }

    /// How many blocks each of so many tasks should cut its share of `size` into.
    pub fn buckets(&self, size: Size, tasks: usize) -> usize {
        let readers = self.tasks(size);
        let worthwhile = (size.bytes / tasks as f64 / (self.task_rows * BLOCK_BYTES_PER_ROW)) as usize;
        let wanted = if readers == 1 { 1 } else { (readers * BUCKETS_PER_TASK).min(worthwhile.max(2)) };
        wanted.min(MAX_BLOCKS / tasks).max(1)
    }
}

/// Cuts items into at most `count` runs, and at least one, with about equal numbers of rows.
pub fn even_runs(sizes: &[Size], count: usize) -> Vec<Range<usize>> {
    let share = sizes.iter().map(|size| size.rows).sum::<f64>() / count as f64;
    let (mut starts, mut before, mut current) = (vec![0], 0.0, None);
    for (position, size) in sizes.iter().enumerate().filter(|(_, size)| size.rows > 0.0) {
        let run = ((before + size.rows / 2.0) / share) as usize;
        starts.extend(current.replace(run).filter(|&previous| previous != run).map(|_| position));
        before += size.rows;
    }
    starts.push(sizes.len());
    starts.windows(2).map(|bounds| bounds[0]..bounds[1]).collect()
}
