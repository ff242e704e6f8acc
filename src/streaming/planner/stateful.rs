//! Making a stage of each node that must remember rows.

use super::lineage::{END, START, Timing, bound};
use super::{Flow, Planner, refusal, shapes, wrong_mode};
use crate::analyzer::{WITHIN_WATERMARK, renaming};
use crate::error::Result;
use crate::functions::aggregate::Half;
use crate::plan::{self, AggregateCall, Column, Expr, Named, Plan, Query, Scan};
use crate::streaming::OutputMode;
use crate::streaming::operators::{Aggregate, Deduplicate, Grouping, Limit, Operator, Sessions, States};
use crate::streaming::pipeline::{PartialGrouping, Stage, stage_name};
use crate::streaming::tables::Slot;
use crate::types::Type;

const NEVER_FINAL: &str = "in append mode a group is written once it is final, so the query must group by a window \
                           or a time that has a WATERMARK; update and complete output need none";

/// The query below a stateful operator.
struct Below {
    query: Query,
    grouping: Option<PartialGrouping>,
}

impl Planner<'_> {
    pub(super) fn aggregate(&mut self, plan: &mut Plan) -> Result<Flow> {
        let Plan::Aggregate(node) = plan else { unreachable!("the caller has matched it") };
        self.aggregates_above += 1;
        let flow = match shapes::session(node) {
            Some(session) => self.node(session.input)?,
            None => self.node(&mut node.input)?,
        };
        self.aggregates_above -= 1;
        node.keys.iter().for_each(|key| self.lineage.define(&key.column, std::slice::from_ref(&key.expr)));
        for call in &node.aggregates {
            let origin = self.describe_call(&call.expr);
            self.lineage.name(&call.column, origin);
        }
        match flow {
            Flow::Static | Flow::Complete => return Ok(flow),
            Flow::Updates => {
                return Err(wrong_mode("an aggregate or DISTINCT over an aggregate needs append or complete output"));
            }
            Flow::Appends => {}
        }
        if node.aggregates.iter().any(|call| call.expr.distinct && !call.expr.function.ignores_duplicates) {
            return Err(refusal(
                "an aggregate has DISTINCT; drop duplicates in a subquery, or use approx_count_distinct",
            ));
        }
        let is_distinct = node.aggregates.is_empty() && !node.keys.is_empty();
        if shapes::session(node).is_some() {
            *plan = self.sessions(node)?;
        } else if is_distinct && (self.mode != OutputMode::Complete || self.aggregates_above > 0) {
            let keys = node.keys.iter().map(|key| key.column.clone().into()).collect();
            *plan = self.deduplicate(node.input.take().project(std::mem::take(&mut node.keys)), keys, false)?;
            return Ok(Flow::Appends);
        } else {
            *plan = self.groups(node)?;
        }
        Ok(match self.mode {
            OutputMode::Append => Flow::Appends,
            OutputMode::Update => Flow::Updates,
            OutputMode::Complete => Flow::Complete,
        })
    }

    fn groups(&mut self, node: &mut plan::Aggregate) -> Result<Plan> {
        let (mut keys, mut windows, mut closing) = (Vec::new(), Vec::new(), None);
        for (position, Named { expr: key, .. }) in node.keys.iter().enumerate() {
            let held = match self.lineage.timing(key) {
                Some(Timing::Window { length, .. }) => {
                    windows.push((position, length));
                    bound(key, END)
                }
                _ => key.clone(),
            };
            if closing.is_none()
                && self.mode != OutputMode::Complete
                && self.lineage.closes_at(key).as_ref() == Some(&held)
            {
                closing = Some(position);
            }
            keys.push(held);
        }
        match closing {
            Some(key) => self.drop_late(&mut node.input, keys[key].clone()),
            None if self.mode == OutputMode::Append => return Err(wrong_mode(NEVER_FINAL)),
            None => {}
        }
        // Rows come out when their own key closes, which may be long after another of their times has.
        for (_, key) in node.keys.iter().enumerate().filter(|(position, _)| Some(*position) != closing) {
            self.lineage.forget_timing(&key.column);
        }
        let label = format!("aggregate by [{}]", self.lineage.describe_all(node.keys.iter().map(|key| &key.expr)));
        let operator = Aggregate::new(self.grouping(&keys, &node.aggregates), closing, windows)?;
        let mut columns: Vec<Column> = node.keys.iter().map(|key| key.column.clone()).collect();
        columns.extend(keys.is_empty().then(|| self.engine.ids.column("all", Type::Boolean)));
        Ok(self.grouped_stage(node, keys, columns, Box::new(operator), label))
    }

    /// The sessions within a batch are found as a batch query finds them.
    fn sessions(&mut self, node: &mut plan::Aggregate) -> Result<Plan> {
        let shapes::Session { key, time, until, input } = shapes::session(node).expect("the caller has found it");
        let label = format!("sessions from {} to {}", self.lineage.describe(&time), self.lineage.describe(&until));
        match self.mode {
            OutputMode::Update => return Err(wrong_mode("sessions merge, so they need append or complete output")),
            OutputMode::Append if self.lineage.timing(&time) != Some(Timing::Instant) => {
                return Err(wrong_mode(NEVER_FINAL));
            }
            OutputMode::Append => self.drop_late(input, until),
            OutputMode::Complete => {}
        }
        let span = node.keys.remove(key);
        node.keys.iter().for_each(|key| self.lineage.forget_timing(&key.column));
        self.lineage.name(&span.column, label.clone());
        self.lineage.set(&span.column, Timing::Session);
        let label = format!("{label} by [{}]", self.lineage.describe_all(node.keys.iter().map(|key| &key.expr)));
        if node.keys.is_empty() {
            node.keys.push(self.named("all", Expr::literal(true)));
        }
        let mut keys: Vec<Expr> = node.keys.iter().map(|key| key.expr.clone()).collect();
        let operator = Sessions::new(self.grouping(&keys, &node.aggregates), time.ty().to_arrow())?;
        keys.extend([START, END].map(|field| bound(&span.expr, field)));
        let columns = node.keys.iter().chain([&span]).map(|key| key.column.clone()).collect();
        Ok(self.grouped_stage(node, keys, columns, Box::new(operator), label))
    }

    fn grouping(&self, keys: &[Expr], calls: &[Named<AggregateCall>]) -> Grouping {
        let keys = keys.iter().map(Expr::ty).chain(keys.is_empty().then_some(&Type::Boolean));
        let states = States(calls.iter().map(|call| call.expr.function.clone()).collect());
        Grouping { keys: keys.map(Type::to_arrow).collect(), states, mode: self.mode }
    }

    /// A stage that gives the states of the node's calls, by `keys`, to an operator that outputs `columns` and results.
    fn grouped_stage(
        &mut self,
        node: &mut plan::Aggregate,
        keys: Vec<Expr>,
        mut columns: Vec<Column>,
        operator: Box<dyn Operator>,
        label: String,
    ) -> Plan {
        let described = Vec::from_iter(node.aggregates.iter().map(|call| self.describe_call(&call.expr)));
        let mut computed: Vec<Named> = keys.into_iter().map(|key| self.named("key", key)).collect();
        let mut grouping = PartialGrouping { keys: computed.len(), calls: Vec::new() };
        for Named { column, expr: mut call } in node.aggregates.drain(..) {
            call.guard_args(|filter| renaming::copy(filter, self.engine.ids));
            for expr in call.exprs_mut().into_iter().filter(|expr| expr.as_literal().is_none()) {
                let named = self.named("value", expr.take());
                *expr = named.column.clone().into();
                computed.push(named);
            }
            let expr = AggregateCall { function: call.function.half(Half::Partial), distinct: false, ..call };
            grouping.calls.push(Named { column: self.engine.ids.column("state", expr.function.ty.clone()), expr });
            columns.push(column);
        }
        let below = Below { query: projected(node.input.take(), computed), grouping: Some(grouping) };
        self.stage(below, operator, columns, format!("{label} of [{}]", described.join(", ")))
    }

    /// Replaces a `row_number()` of which only the first rows are used.
    pub(super) fn first_of_each_key(&mut self, plan: &mut Plan) -> Result<()> {
        let Plan::Window(window) = plan.take() else { unreachable!("the caller has matched it") };
        let within_watermark = window.order.iter().any(|key| key.expr == Expr::literal(WITHIN_WATERMARK));
        let rows = self.deduplicate(*window.input, window.partition, within_watermark)?;
        let number = window.functions[0].column.clone();
        let one = crate::analyzer::bind::cast(Expr::literal(1), &number.ty, &self.engine.context)?;
        let columns = rows.output().into_iter().map(Named::from).chain([Named { column: number, expr: one }]).collect();
        *plan = rows.project(columns);
        Ok(())
    }

    fn deduplicate(&mut self, mut input: Plan, mut keys: Vec<Expr>, within_watermark: bool) -> Result<Plan> {
        let columns = input.output();
        let mut all = columns.iter().cloned().map(Expr::from);
        let event_time = all.find(|column| self.lineage.timing(column) == Some(Timing::Instant));
        let (closes_at, delay) = match &event_time {
            None if within_watermark => {
                return Err(refusal("dropping duplicates within a watermark needs a watermark"));
            }
            Some(time) if within_watermark => (Some(time.clone()), self.watermark.longest_delay()),
            _ => (keys.iter().find_map(|key| self.lineage.closes_at(key)), 0),
        };
        if let Some(time) = closes_at.clone().filter(|_| !within_watermark).or(event_time) {
            self.drop_late(&mut input, time);
        }
        let within = if within_watermark { " within the watermark" } else { "" };
        let label = format!("deduplicate by [{}]{within}", self.lineage.describe_all(&keys));
        keys.extend(keys.is_empty().then(|| Expr::literal(true)));
        let layouts = keys.iter().map(|key| key.ty().to_arrow()).collect();
        let operator = Deduplicate::new(columns.len(), layouts, closes_at.is_some().then_some(delay));
        let added = keys.into_iter().chain(closes_at).map(|key| self.named("key", key));
        let query = projected(input, columns.iter().cloned().map(Named::from).chain(added).collect());
        Ok(self.stage(Below { query, grouping: None }, Box::new(operator), columns, label))
    }

    pub(super) fn limit(&mut self, plan: &mut Plan) -> Result<()> {
        let Plan::Limit(plan::Limit { input, offset, limit }) = plan.take() else {
            unreachable!("the caller has matched it")
        };
        let (columns, end) = (input.output(), limit.map(|limit| offset.saturating_add(limit)));
        let query = Query { plan: Plan::Limit(plan::Limit { input, offset: 0, limit: end }), output: columns.clone() };
        let operator = Box::new(Limit::new(offset, end.unwrap_or(usize::MAX)));
        let label = format!("limit {} after {offset}", limit.map_or("all".to_owned(), |limit| limit.to_string()));
        *plan = self.stage(Below { query, grouping: None }, operator, columns, label);
        Ok(())
    }

    /// Adds a stage, and gives the scan of its output.
    fn stage(&mut self, below: Below, mut operator: Box<dyn Operator>, columns: Vec<Column>, label: String) -> Plan {
        let keys = plan::list(operator.store().layouts().0.iter().filter_map(|key| Type::from_arrow(key).ok()));
        self.signature.push(format!("{label} with keys of {keys}"));
        let output = Slot::new(plan::fields(&columns));
        let (name, table) = (stage_name(self.stages.len()), output.clone());
        self.top = Some(self.stages.len());
        let label = format!("Stateful {label}");
        self.stages.push(Stage { query: below.query, grouping: below.grouping, operator, output, label });
        Plan::Scan(Scan { table, name, columns: columns.into_iter().enumerate().collect(), filters: Vec::new() })
    }

    fn named(&self, name: &str, expr: Expr) -> Named {
        let name = expr.as_column().map_or(name, |column| &column.name);
        Named { column: self.engine.ids.column(name, expr.ty().clone()), expr }
    }

    fn describe_call(&self, call: &AggregateCall) -> String {
        let filter = call.filter.as_ref().map(|filter| format!(" filter {}", self.lineage.describe(filter)));
        let args = self.lineage.describe_all(&call.args);
        format!("{}({args}){} as {}", call.function.name, filter.unwrap_or_default(), call.function.ty)
    }
}

fn projected(input: Plan, columns: Vec<Named>) -> Query {
    Query { output: columns.iter().map(|named| named.column.clone()).collect(), plan: input.project(columns) }
}
