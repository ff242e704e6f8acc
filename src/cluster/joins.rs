//! Joins across tasks. The build side runs first, so that its size decides how it reaches the probe side, and its keys
//! can thin that out.

use std::ops::Range;
use std::sync::Arc;

use super::cut::{Open, as_columns};
use super::driver::Driver;
use super::output::Output;
use super::sizing::even_runs;
use super::stage::Stage;
use super::work::{Read, Size, Step, Work};
use crate::error::Result;
use crate::physical::{Join, Operator, Plan, Rule};
use crate::plan::{Expr, JoinKind, JoinStrategy};

/// A task that has so many times its share of the rows is split.
const SKEW: f64 = 1.5;

/// How many times its bytes a task's memory must be to take a broadcast side.
const BROADCAST_ROOM: f64 = 8.0;

/// The probe rows and the build rows of a task.
type Pair = (Arc<Work>, Arc<Work>);

impl Driver {
    pub(super) fn join(&mut self, plan: &Plan, join: &Join) -> Result<Open> {
        let (probe_plan, build_plan) = join.build.probe_and_build(&plan.inputs[0], &plan.inputs[1]);
        let (build, probe_size) = (self.cut(build_plan)?, self.input_size(probe_plan));
        let (probe_keys, build_keys): (Vec<Expr>, Vec<Expr>) =
            join.condition.keys.iter().map(|key| (key.probe.clone(), key.build.clone())).unzip();
        // A NULL on either side of an IN bears on every bucket.
        let can_shuffle = !build_keys.is_empty() && join.membership.is_none();
        let can_repeat_build = join.rules().1 == Rule::Nothing;
        let mappers = build.tasks.len().max(self.sizing.tasks(probe_size));
        let buckets = self.sizing.buckets(build.size() + probe_size, mappers);

        let must_shuffle = can_shuffle
            && (join.strategy == JoinStrategy::Shuffle || !can_repeat_build && !self.sizing.is_small(probe_size));
        let (build, hashed) = match &build.tasks[..] {
            _ if must_shuffle => {
                let stage = self.run(build.tasks, Output::Hashed(build_keys.clone(), buckets))?;
                (Open::new([stage.read_all()]), Some(stage))
            }
            [only] if self.sizing.is_small(only.size()) && only.is_repeatable() => (build, None),
            _ => (Open::new([self.run(build.tasks, Output::Rows)?.read_all()]), None),
        };
        let whole_build = &build.tasks[0];
        if matches!(&whole_build.step, Step::Read(read) if read.blocks.is_empty()) && join.drops_unmatched_probe_rows()
        {
            return Ok(Open::new([Work::new(Step::Run(Operator::Values(Vec::new())), [], &plan.output)]));
        }
        self.offer_filters(join, whole_build);

        let mut probe = self.cut(probe_plan)?;
        let builds = match hashed {
            Some(stage) => stage,
            None if can_shuffle && !self.should_broadcast(whole_build.size(), &probe) => {
                self.run(self.spread(whole_build), Output::Hashed(build_keys.clone(), buckets))?
            }
            None => {
                probe = if can_repeat_build { probe } else { self.gathered(probe)? };
                let task = |probe| joined(plan, join, JoinStrategy::Broadcast, probe, whole_build.clone());
                return Ok(Open { tasks: probe.tasks.into_iter().map(task).collect(), ..probe });
            }
        };
        let probes = self.run(probe.tasks, Output::Hashed(probe_keys.clone(), buckets))?;
        let (pairs, is_split) = self.pairs(join, &probes, &builds);
        // Rows that are padded with NULLs have them in every task.
        let left_is_padded = matches!(join.kind, JoinKind::Right | JoinKind::Full);
        let left_keys = join.build.probe_and_build(probe_keys, build_keys).0;
        let task = |(probe, build)| joined(plan, join, JoinStrategy::Shuffle, probe, build);
        let grouped_by = as_columns(&left_keys).filter(|_| !is_split && !left_is_padded);
        Ok(Open { tasks: pairs.into_iter().map(task).collect(), grouped_by })
    }

    /// Whether a side fits in each task, and the copies of it are fewer rows than a shuffle of the other side.
    fn should_broadcast(&self, build: Size, probe: &Open) -> bool {
        let threshold = self.config.broadcast_threshold.unwrap_or(0) as f64;
        let copied_rows = build.rows * (probe.tasks.len().max(2) - 1) as f64;
        build.bytes <= threshold.min(self.sizing.memory as f64 / BROADCAST_ROOM)
            && (self.sizing.is_small(build) || copied_rows <= probe.size().rows)
    }

    /// Tasks that share out the blocks which one would read.
    fn spread(&self, work: &Arc<Work>) -> Vec<Arc<Work>> {
        let Step::Read(read) = &work.step else { return vec![work.clone()] };
        let sizes: Vec<Size> = read.blocks.iter().map(|stored| stored.size).collect();
        let share = |run: Range<usize>| {
            let read = Read { blocks: read.blocks[run].to_vec(), ..read.clone() };
            Work::new(Step::Read(read), [], &work.output)
        };
        even_runs(&sizes, self.sizing.tasks(work.size())).into_iter().map(share).collect()
    }

    /// The sides of each task, and whether some rows with equal keys are in different tasks.
    ///
    /// Where a run of buckets is skewed, its larger side is split by the tasks that made it, and each piece meets all of
    /// the other side. That is only right if the other side gives no rows of its own.
    fn pairs(&self, join: &Join, probe: &Stage, build: &Stage) -> (Vec<Pair>, bool) {
        let total = probe.size() + build.size();
        let count = self.sizing.tasks(total);
        let share = (total.rows / count as f64).max(self.sizing.task_rows);
        let sizes: Vec<Size> = probe.bucket_sizes().into_iter().zip(build.bucket_sizes()).map(|(a, b)| a + b).collect();
        let (runs, mut pairs) = (even_runs(&sizes, count), Vec::new());
        for buckets in &runs {
            let all = |stage: &Stage| stage.read(stage.tasks(), buckets.clone());
            let pieces = |stage: &Stage, other_rule: Rule| {
                let shares = all(stage).size().rows / share;
                let count = if shares > SKEW && other_rule == Rule::Nothing { shares.ceil() as usize } else { 1 };
                let runs = even_runs(&stage.task_sizes(buckets.clone()), count);
                runs.into_iter().map(|tasks| stage.read(tasks, buckets.clone())).collect::<Vec<_>>()
            };
            let (probe_rule, build_rule) = join.rules();
            if all(probe).size().rows >= all(build).size().rows {
                pairs.extend(pieces(probe, build_rule).into_iter().map(|piece| (piece, all(build))));
            } else {
                pairs.extend(pieces(build, probe_rule).into_iter().map(|piece| (all(probe), piece)));
            }
        }
        let is_split = pairs.len() > runs.len();
        (pairs, is_split)
    }
}

fn joined(plan: &Plan, join: &Join, strategy: JoinStrategy, probe: Arc<Work>, build: Arc<Work>) -> Arc<Work> {
    let (left, right) = join.build.probe_and_build(probe, build);
    Work::new(Step::Run(Operator::Join(Join { strategy, ..join.clone() })), [left, right], &plan.output)
}
