//! Sorts and limits across tasks.

use std::sync::Arc;

use super::block;
use super::cut::Open;
use super::driver::Driver;
use super::leaves::by_tasks;
use super::output::{Output, order_of};
use super::stage::Stage;
use super::work::{Step, Work};
use crate::error::Result;
use crate::physical::{Operator, Plan, Top};
use crate::plan::{Column, Expr, SortKey};
use crate::vector::Batch;

const SAMPLED_ROWS_PER_BUCKET: usize = 256;

impl Driver {
    /// Each task sorts one range of the keys. The rows are read twice, since a sample of them gives the bounds.
    pub(super) fn sort(&mut self, plan: &Plan, keys: &[SortKey]) -> Result<Open> {
        let (input, mut keys) = (self.cut(&plan.inputs[0])?, keys.to_vec());
        if input.tasks.len() == 1 {
            return Ok(input.under(plan));
        }
        let input = self.with_steady(input, keys.iter_mut().map(|key| &mut key.expr));
        let rows = match input.tasks.iter().all(|task| task.is_cheap()) {
            true => input,
            false => {
                let stage = self.run(input.tasks, Output::Rows)?;
                Open::new(by_tasks(&stage, self.sizing.tasks(stage.size())))
            }
        };
        let ranges = match self.sizing.buckets(rows.size(), rows.tasks.len()) {
            1 => self.gathered(rows)?,
            buckets => self.ranges(rows, keys.clone(), buckets)?,
        };
        Ok(ranges.then(Step::Run(Operator::Sort(keys)), &plan.output))
    }

    fn ranges(&mut self, rows: Open, mut keys: Vec<SortKey>, buckets: usize) -> Result<Open> {
        let step = (rows.size().rows as usize / (buckets * SAMPLED_ROWS_PER_BUCKET)).max(1);
        // The number of its task is each row's last key. It spreads a common value over ranges, and keeps ties in order.
        let number = self.column_for(&Expr::literal(0));
        let columns: Vec<Column> = rows.columns().iter().cloned().chain([number.clone()]).collect();
        let numbered = |(index, task): (i32, Arc<Work>)| {
            let exprs = task.output.iter().cloned().map(Expr::from).chain([Expr::literal(index)]).collect();
            Work::new(Step::Run(Operator::Project(exprs)), [task], &columns)
        };
        let tasks: Vec<_> = (0..).zip(rows.tasks).map(numbered).collect();
        keys.push(SortKey { expr: number.into(), descending: false, nulls_first: true });

        let key_columns: Vec<Column> = keys.iter().map(|key| self.column_for(&key.expr)).collect();
        let only_keys = Step::Run(Operator::Project(keys.iter().map(|key| key.expr.clone()).collect()));
        let sample = self.run(Open::new(tasks.clone()).then(only_keys, &key_columns).tasks, Output::Sample(step))?;
        if sample.size().rows == 0.0 {
            return self.gathered(Open::new(tasks));
        }
        let bounds = self.bounds(&sample, &keys, buckets)?.to_ipc()?.bytes;
        let stage = self.run(tasks, Output::Ranged(keys, bounds, buckets))?;
        Ok(self.by_buckets(&stage))
    }

    /// The keys that cut a sample of them into so many equal parts.
    fn bounds(&self, sample: &Stage, keys: &[SortKey], parts: usize) -> Result<Batch> {
        let mut batches = Vec::new();
        for stored in sample.blocks.iter().flatten() {
            batches.extend(block::batches(&self.fetch(stored)?)?.collect::<Result<Vec<_>>>()?);
        }
        if self.is_dry {
            return Ok(Batch::default());
        }
        let sample = Batch::concat(&batches)?;
        let order = order_of(keys).order_of_columns(&sample)?;
        sample.take(&(1..parts).map(|part| order[order.len() * part / parts]).collect::<Vec<_>>())
    }

    pub(super) fn top(&mut self, plan: &Plan, top: &Top) -> Result<Open> {
        let (input, mut top) = (self.cut(&plan.inputs[0])?, top.clone());
        if input.tasks.len() == 1 {
            return Ok(input.under(plan));
        }
        let input = self.with_steady(input, top.keys.iter_mut().map(|key| &mut key.expr));
        let columns = input.columns().to_vec();
        let candidates = self.gathered(input.then(Step::Run(Operator::Top(top.clone())), &columns))?;
        Ok(candidates.then(Step::Run(Operator::Top(Top { filter: None, ..top })), &plan.output))
    }

    /// Runs tasks, in order, only until they have given the `needed` rows.
    pub(super) fn limit(&mut self, plan: &Plan, needed: Option<usize>) -> Result<Open> {
        let input = self.cut(&plan.inputs[0])?;
        if input.tasks.len() == 1 {
            return Ok(input.under(plan));
        }
        let first_rows = input.then(Step::Run(Operator::Limit { offset: 0, limit: needed }), &plan.output);
        let mut running = self.start(first_rows.tasks, Output::Rows)?;
        let mut stage = Stage { number: Some(running.number), columns: plan.output.clone(), blocks: Vec::new() };
        let mut missing = needed.unwrap_or(usize::MAX);
        while missing > 0
            && let Some((_, blocks)) = self.next_task(&mut running, self.sizing.slots)?
        {
            missing = missing.saturating_sub(blocks[0].size.rows as usize);
            stage.blocks.push(blocks);
        }
        Ok(Open::new([stage.read_all()]).under(plan))
    }
}
