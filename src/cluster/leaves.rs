//! Sharing out scans, and other operators without an input, among tasks.

use std::sync::Arc;

use super::block::Frames;
use super::driver::Driver;
use super::sizing::even_runs;
use super::stage::Stage;
use super::work::{self, Size, Step, Work};
use crate::error::Result;
use crate::exec;
use crate::formats::Part;
use crate::physical::{Operator, Plan, Scan};
use crate::plan::ScanRequest;

impl Driver {
    /// That of what a plan's leaves read.
    pub(super) fn input_size(&self, plan: &Plan) -> Size {
        match &plan.operator {
            Operator::Scan(scan) => Size::of_rows(scan.table.row_count(), &plan.output),
            Operator::Values(rows) => Size::of_rows(rows.len() as f64, &plan.output),
            Operator::SharedScan(shared, _) => self.shared.get(&shared.id).map(Stage::size).unwrap_or_default(),
            _ => plan.inputs.iter().map(|input| self.input_size(input)).sum(),
        }
    }

    /// At most `count` tasks, and at least one.
    pub(super) fn leaf(&mut self, plan: &Arc<Plan>, count: usize) -> Result<Vec<Arc<Work>>> {
        let work = |step| Work::new(step, [], &plan.output);
        Ok(match &plan.operator {
            Operator::Scan(scan) if Part::stored_bytes(&*scan.table).is_some() => {
                let Scan { table, columns, filters, runtime_filters, .. } = scan;
                let size = self.input_size(plan);
                let worth = |share| self.sizing.tasks(size.scaled(share)).min(count);
                let request = ScanRequest::new(columns.clone(), self.config.batch_rows);
                let request = ScanRequest { filters: filters.clone(), ..request };
                let parts = Part::cut(&**table, request, &worth, &self.config)?;
                if parts.is_empty() {
                    return Ok(vec![work(Step::Run(Operator::Values(Vec::new())))]);
                }
                let scan = |(part, share)| work::Scan {
                    part,
                    columns: columns.clone(),
                    filters: filters.clone(),
                    runtime_filters: runtime_filters.clone(),
                    size: size.scaled(share),
                    whole: Some(plan.clone()),
                };
                parts.into_iter().map(|part| work(Step::Scan(Box::new(scan(part))))).collect()
            }
            Operator::Scan(_) => by_tasks(&self.send(plan, count)?, count),
            Operator::Values(rows) if count > 1 => {
                let shares = rows.chunks(rows.len().div_ceil(count));
                shares.map(|rows| work(Step::Run(Operator::Values(rows.to_vec())))).collect()
            }
            Operator::SharedScan(shared, positions) if let Some(stage) = self.shared.get(&shared.id) => {
                let narrowed = |read: Arc<Work>| match &read.step {
                    Step::Read(read) => work(Step::Read(work::Read { positions: positions.clone(), ..read.clone() })),
                    _ => read,
                };
                by_tasks(stage, count).into_iter().map(narrowed).collect()
            }
            other => vec![work(Step::Run(other.clone()))],
        })
    }

    /// Scans a table that only this process can read, into about so many blocks.
    fn send(&mut self, scan: &Plan, count: usize) -> Result<Stage> {
        let mut stage = Stage { number: None, columns: scan.output.clone(), blocks: Vec::new() };
        let share = self.input_size(scan).scaled(1.0 / count as f64);
        if self.is_dry {
            stage.blocks = (0..count).map(|_| vec![self.stored(share, None)]).collect();
            return Ok(stage);
        }
        let (mut frames, block_rows) = (Frames::default(), share.rows.max(self.sizing.task_rows).ceil() as usize);
        let mut put = |driver: &mut Driver, frames: Frames| {
            let size = frames.size;
            let block = driver.cluster.put(frames.finish()?)?;
            driver.put.push(block.clone());
            stage.blocks.push(vec![driver.stored(size, Some(block))]);
            Result::<()>::Ok(())
        };
        for batch in exec::execute(scan.clone(), self.config.clone(), self.cancellation.clone()) {
            for batch in batch?.chunks(block_rows) {
                frames.add(&batch)?;
                if frames.size.rows >= block_rows as f64 {
                    put(self, std::mem::take(&mut frames))?;
                }
            }
        }
        if frames.size.rows > 0.0 {
            put(self, frames)?;
        }
        Ok(stage)
    }
}

/// At most so many tasks that read the rows of a stage, in their order.
pub fn by_tasks(stage: &Stage, count: usize) -> Vec<Arc<Work>> {
    let runs = even_runs(&stage.task_sizes(stage.buckets()), count);
    runs.into_iter().map(|tasks| stage.read(tasks, stage.buckets())).collect()
}
