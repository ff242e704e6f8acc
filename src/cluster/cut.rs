//! Cutting a physical plan into stages. Each is run as soon as it is cut off, so its sizes decide the next cuts.

use std::sync::Arc;

use super::driver::Driver;
use super::output::Output;
use super::phases;
use super::sizing::even_runs;
use super::stage::Stage;
use super::work::{Size, Step, Work};
use crate::error::Result;
use crate::physical::{Aggregate, Operator, Plan, Window};
use crate::plan::{Column, ColumnId, Expr};

/// The tasks of a stage that further operators may still join. There is at least one, and their rows follow each other.
pub struct Open {
    pub tasks: Vec<Arc<Work>>,
    /// Rows that are equal in these columns are in one task.
    pub grouped_by: Option<Vec<Column>>,
}

impl Open {
    pub fn new(tasks: impl IntoIterator<Item = Arc<Work>>) -> Open {
        Open { tasks: tasks.into_iter().collect(), grouped_by: None }
    }

    pub fn columns(&self) -> &[Column] {
        &self.tasks[0].output
    }

    pub fn size(&self) -> Size {
        self.tasks.iter().map(|task| task.size()).sum()
    }

    /// Passes the rows of each task through one more step.
    pub fn then(self, step: Step, output: &[Column]) -> Open {
        Open { tasks: self.tasks.into_iter().map(|task| Work::new(step.clone(), [task], output)).collect(), ..self }
    }

    /// As [`Open::then`], for the top operator of a plan.
    pub fn under(self, plan: &Plan) -> Open {
        self.then(Step::Run(plan.operator.clone()), &plan.output)
    }

    fn keeps_together<'a>(&self, keys: impl Iterator<Item = &'a Expr>) -> bool {
        let keys: Vec<&Column> = keys.filter_map(Expr::as_column).collect();
        self.tasks.len() == 1 || self.grouped_by.as_ref().is_some_and(|all| all.iter().all(|it| keys.contains(&it)))
    }
}

/// The columns that these expressions are, if they all are.
pub fn as_columns<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Option<Vec<Column>> {
    exprs.into_iter().map(|expr| expr.as_column().cloned()).collect()
}

impl Driver {
    /// Runs all stages of a plan but the last.
    pub(super) fn cut(&mut self, plan: &Arc<Plan>) -> Result<Open> {
        if self.sizing.is_small(self.input_size(plan)) {
            return Ok(Open::new([self.whole(plan)?]));
        }
        Ok(match &plan.operator {
            Operator::Scan(_) | Operator::Values(_) | Operator::SharedScan(..) => {
                Open::new(self.leaf(plan, self.sizing.tasks(self.input_size(plan)))?)
            }
            Operator::Project(_) | Operator::Filter(_) | Operator::Generate(_) => {
                self.cut(&plan.inputs[0])?.under(plan)
            }
            Operator::Expand(_) => Open::new(self.cut(&plan.inputs[0])?.under(plan).tasks),
            Operator::Join(join) => self.join(plan, join)?,
            Operator::Aggregate(aggregate) => {
                // A task that stopped at enough keys would never check where its text was cut, while the next one's
                // rows, which count on that check, would be used.
                let mut aggregate = aggregate.clone();
                aggregate.limit.take_if(|limit| limit.order.is_none());
                self.aggregate(plan, &aggregate)?
            }
            Operator::Window(window) => self.window(plan, window)?,
            Operator::Sort(keys) => self.sort(plan, keys)?,
            Operator::Top(top) => self.top(plan, top)?,
            Operator::Limit { offset, limit } => self.limit(plan, limit.map(|limit| limit.saturating_add(*offset)))?,
            Operator::Union => self.union(plan)?,
            Operator::With(shared) => {
                let definition = self.cut(&plan.inputs[0])?;
                let rows = self.run(definition.tasks, Output::Rows)?;
                self.shared.insert(shared.id, rows);
                let body = self.cut(&plan.inputs[1])?;
                self.shared.remove(&shared.id);
                body
            }
            // The levels of a recursion are many and short, so stages would cost more than they give.
            Operator::Recursive(..) => Open::new([self.whole(plan)?]),
        })
    }

    /// All of a plan in one task.
    fn whole(&mut self, plan: &Arc<Plan>) -> Result<Arc<Work>> {
        if plan.inputs.is_empty() {
            return Ok(self.leaf(plan, 1)?.remove(0));
        }
        let inputs = plan.inputs.iter().map(|input| self.whole(input)).collect::<Result<Vec<_>>>()?;
        Ok(Work::new(Step::Run(plan.operator.clone()), inputs, &plan.output))
    }

    /// The same rows in one task.
    pub(super) fn gathered(&mut self, rows: Open) -> Result<Open> {
        if rows.tasks.len() == 1 {
            return Ok(rows);
        }
        Ok(Open::new([self.run(rows.tasks, Output::Rows)?.read_all()]))
    }

    /// The same rows, with those that have equal keys in one task and in their order.
    fn shuffled(&mut self, rows: Open, keys: Vec<Expr>) -> Result<Open> {
        if keys.is_empty() {
            return self.gathered(rows);
        }
        let (buckets, grouped_by) = (self.sizing.buckets(rows.size(), rows.tasks.len()), as_columns(&keys));
        let stage = self.run(rows.tasks, Output::Hashed(keys, buckets))?;
        Ok(Open { grouped_by, ..self.by_buckets(&stage) })
    }

    /// As many tasks as the measured rows are worth, each with a run of buckets.
    pub(super) fn by_buckets(&self, stage: &Stage) -> Open {
        let runs = even_runs(&stage.bucket_sizes(), self.sizing.tasks(stage.size()));
        Open::new(runs.into_iter().map(|buckets| stage.read(stage.tasks(), buckets)))
    }

    /// A column that no plan has.
    pub(super) fn column_for(&mut self, value: &Expr) -> Column {
        self.columns += 1;
        Column { id: ColumnId(u64::MAX - self.columns), name: "key".into(), ty: value.ty().clone() }
    }

    /// Makes columns of those `keys` that would not come out the same if they were computed again after a shuffle.
    pub(super) fn with_steady<'a>(&mut self, rows: Open, keys: impl Iterator<Item = &'a mut Expr>) -> Open {
        let mut columns = rows.columns().to_vec();
        let mut exprs: Vec<Expr> = columns.iter().cloned().map(Expr::from).collect();
        for key in keys.filter(|key| !key.is_deterministic()) {
            let column = self.column_for(key);
            exprs.push(std::mem::replace(key, column.clone().into()));
            columns.push(column);
        }
        if columns.len() == rows.columns().len() {
            rows
        } else {
            rows.then(Step::Run(Operator::Project(exprs)), &columns)
        }
    }

    fn aggregate(&mut self, plan: &Plan, aggregate: &Aggregate) -> Result<Open> {
        let input = self.cut(&plan.inputs[0])?;
        if input.keeps_together(aggregate.keys.iter().map(|key| &key.expr)) {
            return Ok(input.under(plan));
        }
        let states = input.then(Step::PartialAggregate(aggregate.clone()), &phases::partial_output(aggregate));
        let keys = aggregate.keys.iter().map(|key| key.column.clone().into()).collect();
        Ok(self.shuffled(states, keys)?.then(Step::FinalAggregate(aggregate.clone()), &plan.output))
    }

    fn window(&mut self, plan: &Plan, window: &Window) -> Result<Open> {
        let (input, mut window) = (self.cut(&plan.inputs[0])?, window.clone());
        if input.keeps_together(window.partition.iter()) {
            return Ok(input.under(plan));
        }
        let input = self.with_steady(input, window.partition.iter_mut());
        Ok(self.shuffled(input, window.partition.clone())?.then(Step::Run(Operator::Window(window)), &plan.output))
    }

    /// The tasks of all branches, with neighbours that are small merged.
    fn union(&mut self, plan: &Plan) -> Result<Open> {
        let mut merged: Vec<(Vec<Arc<Work>>, Size)> = Vec::new();
        for branch in &plan.inputs {
            for task in self.cut(branch)?.tasks {
                let size = task.size();
                match merged.last_mut().filter(|(_, earlier)| self.sizing.is_small(*earlier + size)) {
                    Some((tasks, earlier)) => {
                        tasks.push(task);
                        *earlier = *earlier + size;
                    }
                    None => merged.push((vec![task], size)),
                }
            }
        }
        Ok(Open::new(merged.into_iter().map(|(tasks, _)| Work::new(Step::Run(Operator::Union), tasks, &plan.output))))
    }
}
