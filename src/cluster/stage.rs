//! Running the tasks of one stage, and what they leave.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::buffer::Buffer;

use super::driver::Driver;
use super::explain;
use super::output::{Output, Report};
use super::work::{Read, Size, Step, Stored, Work};
use super::worker::{Assignment, Settings};
use super::{Block, Cluster, Task, block, travel};
use crate::error::{Error, Result};
use crate::plan::Column;

/// How long a cancellation may go unnoticed.
const PATIENCE: Duration = Duration::from_millis(50);

/// The blocks of a stage that has ended.
#[derive(Clone)]
pub struct Stage {
    pub number: Option<usize>,
    pub columns: Vec<Column>,
    /// For each task, its block of each bucket.
    pub blocks: Vec<Vec<Stored>>,
}

impl Stage {
    pub fn size(&self) -> Size {
        self.blocks.iter().flatten().map(|stored| stored.size).sum()
    }

    pub fn tasks(&self) -> Range<usize> {
        0..self.blocks.len()
    }

    pub fn buckets(&self) -> Range<usize> {
        0..self.blocks.first().map_or(0, Vec::len)
    }

    fn chosen(&self, tasks: Range<usize>, buckets: Range<usize>) -> impl Iterator<Item = &Stored> {
        self.blocks[tasks].iter().flat_map(move |blocks| &blocks[buckets.clone()])
    }

    pub fn bucket_sizes(&self) -> Vec<Size> {
        self.buckets().map(|at| self.chosen(self.tasks(), at..at + 1).map(|stored| stored.size).sum()).collect()
    }

    /// What each task put in these buckets.
    pub fn task_sizes(&self, buckets: Range<usize>) -> Vec<Size> {
        self.tasks().map(|at| self.chosen(at..at + 1, buckets.clone()).map(|stored| stored.size).sum()).collect()
    }

    /// Reads what these tasks put in these buckets, in the order of the tasks.
    pub fn read(&self, tasks: Range<usize>, buckets: Range<usize>) -> Arc<Work> {
        let blocks = self.chosen(tasks, buckets).filter(|stored| stored.size.rows > 0.0).cloned().collect();
        let positions = (0..self.columns.len()).collect();
        let read = Read { stage: self.number, blocks, columns: self.columns.clone(), positions };
        Work::new(Step::Read(read), [], &self.columns)
    }

    pub fn read_all(&self) -> Arc<Work> {
        self.read(self.tasks(), self.buckets())
    }
}

/// A stage that is under way. Dropping it stops the tasks that have not been waited for.
pub struct Running {
    pub number: usize,
    waiting: std::iter::Enumerate<std::vec::IntoIter<Arc<Work>>>,
    submitted: VecDeque<(Arc<Work>, Vec<Block>)>,
    output: Arc<Output>,
    started: Instant,
    cluster: Arc<dyn Cluster>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.submitted.iter().filter_map(|(_, blocks)| blocks.first()).for_each(|report| self.cluster.cancel(report));
    }
}

impl Driver {
    /// Runs all the tasks of a stage.
    pub(super) fn run(&mut self, tasks: Vec<Arc<Work>>, output: Output) -> Result<Stage> {
        let (columns, mut running) = (tasks[0].output.clone(), self.start(tasks, output)?);
        let mut stage = Stage { number: Some(running.number), columns, blocks: Vec::new() };
        while let Some((_, blocks)) = self.next_task(&mut running, usize::MAX)? {
            stage.blocks.push(blocks);
        }
        Ok(stage)
    }

    pub(super) fn start(&mut self, tasks: Vec<Arc<Work>>, output: Output) -> Result<Running> {
        self.make_filters(&tasks)?;
        self.stages += 1;
        self.log.iter_mut().for_each(|log| log.add_stage(&tasks, &output));
        Ok(Running {
            number: self.stages,
            waiting: tasks.into_iter().enumerate(),
            submitted: VecDeque::new(),
            output: Arc::new(output),
            started: Instant::now(),
            cluster: self.cluster.clone(),
        })
    }

    /// Waits for the next task in order, while up to `ahead` run. So the error that counts is that of the first rows.
    pub(super) fn next_task(&mut self, stage: &mut Running, ahead: usize) -> Result<Option<(Report, Vec<Stored>)>> {
        while stage.submitted.len() < ahead
            && let Some((index, work)) = stage.waiting.next()
        {
            self.cancellation.check()?;
            let task = self.task(&work, stage.output.clone(), index)?;
            stage.submitted.push_back((work, if self.is_dry { Vec::new() } else { self.cluster.submit(task)? }));
        }
        let Some((work, blocks)) = stage.submitted.front() else { return Ok(None) };
        let report = match blocks.first() {
            Some(report) => block::message(&self.wait_for(report)?)?,
            None => explain::guessed_report(work, &stage.output, &self.sizing),
        };
        work.visit(&mut |step| {
            if let Step::Scan(scan) = step {
                self.cancellation.progress().advance(scan.size.rows as u64);
            }
        });
        self.log.iter_mut().for_each(|log| log.add_task(stage.number, &report, stage.started.elapsed()));
        let mut blocks = stage.submitted.pop_front().into_iter().flat_map(|(_, blocks)| blocks).skip(1);
        let stored = report.sizes.iter().map(|&size| self.stored(size, blocks.next())).collect();
        Ok(Some((report, stored)))
    }

    pub(super) fn stored(&mut self, size: Size, block: Option<Block>) -> Stored {
        self.blocks += 1;
        Stored { id: self.blocks, size, block }
    }

    pub(super) fn fetch(&self, stored: &Stored) -> Result<Buffer> {
        stored.block.as_ref().map_or(Ok(Buffer::default()), |block| self.wait_for(block))
    }

    fn wait_for(&self, block: &Block) -> Result<Buffer> {
        loop {
            self.cancellation.check()?;
            if let Some(bytes) = self.cluster.get(block, PATIENCE)? {
                return Ok(bytes);
            }
        }
    }

    fn task(&self, work: &Arc<Work>, output: Arc<Output>, index: usize) -> Result<Task<Block>> {
        let filters = work.wanted_filters().into_iter().filter_map(|id| Some((id, self.filters.made.get(&id)?)));
        let filters: Vec<_> = filters.collect();
        let mut inputs: Vec<&Stored> = filters.iter().map(|(_, stored)| *stored).collect();
        work.visit(&mut |step| {
            if let Step::Read(read) = step {
                inputs.extend(&read.blocks);
            }
        });
        let inputs: BTreeMap<_, _> = inputs.into_iter().filter_map(|it| Some((it.id, it.block.clone()?))).collect();
        let (ids, inputs) = inputs.into_iter().unzip();
        let (outputs, filters) = (1 + output.blocks(), filters.iter().map(|(id, stored)| (*id, stored.id)).collect());
        let (plan, functions) = travel::pack(&Assignment { work: work.clone(), output, inputs: ids, filters })?;
        let mut settings = Settings::clone(&self.settings);
        (settings.index, settings.seed) = (index, fastrand::u64(..));
        let settings = postcard::to_stdvec(&settings).map_err(Error::internal)?;
        Ok(Task { plan, settings, inputs, outputs, functions: functions.into_iter().collect() })
    }
}
