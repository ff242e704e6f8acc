//! The stages of a query as EXPLAIN prints them.

use std::sync::Arc;
use std::time::Duration;

use super::output::{Output, Report};
use super::sizing::Sizing;
use super::work::{Size, Step, Work};
use crate::physical::{Operator, Plan};
use crate::plan::{Amount, Metric, Tree, list};

/// The share of its rows that a filtered scan is taken to keep, where nothing is measured.
const GUESSED_SELECTIVITY: f64 = 0.1;

#[derive(Default)]
pub struct Log(Vec<Entry>);

#[derive(Default)]
struct Entry {
    output: String,
    /// Those of its tasks that differ.
    plans: Vec<Tree>,
    tasks: u64,
    rows: u64,
    bytes: u64,
    elapsed: Duration,
    /// That of all tasks, and that of the slowest.
    task_time: Duration,
    longest: Duration,
}

impl Log {
    pub fn add_stage(&mut self, tasks: &[Arc<Work>], output: &Output) {
        let mut plans: Vec<Tree> = tasks.iter().map(|task| tree(task)).collect();
        plans.dedup_by_key(|plan| plan.to_string());
        let output = match output {
            Output::Rows => "rows".to_owned(),
            Output::Hashed(keys, _) => format!("hashpartitioning({})", list(keys)),
            Output::Ranged(keys, ..) => format!("rangepartitioning({})", list(keys)),
            Output::Sample(_) => "sample".to_owned(),
            Output::Filter => "join filters".to_owned(),
            Output::Files(..) => "files".to_owned(),
        };
        self.0.push(Entry { output, plans, ..Entry::default() });
    }

    /// `elapsed` counts from the start of the stage.
    pub fn add_task(&mut self, stage: usize, report: &Report, elapsed: Duration) {
        let entry = &mut self.0[stage - 1];
        entry.tasks += 1;
        entry.rows += report.sizes.iter().map(|size| size.rows as u64).sum::<u64>();
        entry.bytes += report.block_bytes as u64;
        (entry.elapsed, entry.task_time) = (elapsed, entry.task_time + report.time);
        entry.longest = entry.longest.max(report.time);
    }

    /// The last stage comes first, as the last operator does in a plan.
    pub fn tree(self, is_measured: bool, slots: usize) -> Tree {
        let stage = |(index, entry): (usize, Entry)| {
            let mut tree = Tree::new(format!("Stage {} -> {}", index + 1, entry.output), entry.plans);
            let metrics = [
                Metric::new("tasks", Amount::Count(entry.tasks)),
                Metric::new("time", Amount::Time(entry.elapsed)),
                Metric::new("taskTime", Amount::Time(entry.task_time)),
                Metric::new("slowestTask", Amount::Time(entry.longest)),
                Metric::new("rows", Amount::Count(entry.rows)),
                Metric::new("shuffled", Amount::Bytes(entry.bytes)),
            ];
            tree.metrics.extend(metrics.into_iter().filter(|_| is_measured));
            tree
        };
        let label = format!("Cluster slots={slots}, isFinalPlan={is_measured}");
        Tree::new(label, self.0.into_iter().enumerate().rev().map(stage).collect())
    }
}

fn tree(work: &Work) -> Tree {
    let inputs: Vec<Tree> = work.inputs.iter().map(|input| tree(input)).collect();
    match &work.step {
        Step::Run(operator) => operator_tree(operator.clone(), work, inputs),
        Step::Scan(scan) => scan.whole.as_ref().map_or_else(|| Tree::new("Scan", inputs), |whole| whole.tree()),
        Step::Read(read) => {
            let origin = read.stage.map_or("the driver".to_owned(), |stage| format!("stage {stage}"));
            Tree::new(format!("Read from {origin} [{}]", list(&work.output)), inputs)
        }
        // An aggregate prints as its final half, above an exchange, above its partial half.
        Step::FinalAggregate(aggregate) => {
            Tree::new(operator_tree(Operator::Aggregate(aggregate.clone()), work, Vec::new()).label, inputs)
        }
        Step::PartialAggregate(aggregate) => {
            let mut partial = operator_tree(Operator::Aggregate(aggregate.clone()), work, Vec::new());
            while let Some(below) = partial.children.pop() {
                partial = below;
            }
            Tree::new(partial.label, inputs)
        }
    }
}

/// An operator as one machine prints it, above these inputs.
fn operator_tree(operator: Operator, work: &Work, inputs: Vec<Tree>) -> Tree {
    fn graft(tree: &mut Tree, inputs: &mut impl Iterator<Item = Tree>) {
        if !tree.children.is_empty() {
            tree.children.iter_mut().for_each(|child| graft(child, inputs));
        } else if let Some(input) = inputs.next() {
            *tree = input;
        }
    }
    let stand_in =
        Arc::new(Plan { operator: Operator::Union, inputs: Vec::new(), output: Vec::new(), estimated_rows: None });
    let stand_ins = vec![stand_in; inputs.len()];
    let mut tree = Plan { operator, inputs: stand_ins, output: work.output.clone(), estimated_rows: None }.tree();
    graft(&mut tree, &mut inputs.into_iter());
    tree
}

/// What a task that is not run is taken to give.
pub fn guessed_report(work: &Work, output: &Output, sizing: &Sizing) -> Report {
    let size = Size::of_rows(guessed_rows(work, sizing).max(1.0) / output.blocks() as f64, &work.output);
    Report { sizes: vec![size; output.blocks()], ..Report::default() }
}

fn guessed_rows(work: &Work, sizing: &Sizing) -> f64 {
    let inputs = || work.inputs.iter().map(|input| guessed_rows(input, sizing));
    match &work.step {
        Step::Scan(scan) if !scan.filters.is_empty() => scan.size.rows * GUESSED_SELECTIVITY,
        _ if work.inputs.is_empty() => work.size().rows,
        Step::PartialAggregate(_) | Step::Run(Operator::Aggregate(_) | Operator::Top(_) | Operator::Limit { .. }) => {
            inputs().sum::<f64>().min(sizing.task_rows / (2 * sizing.slots) as f64)
        }
        Step::Run(Operator::Union) => inputs().sum(),
        _ => inputs().fold(0.0, f64::max),
    }
}
