//! From a logical plan to a physical one, carrying each column only as far as it is used.

use std::sync::Arc;

use hashbrown::HashSet;

use super::{
    Aggregate, Generate, GroupLimit, GroupOrder, Join, Operator, Plan, Scan, Shared, Top, Window, runtime_filters,
};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::optimizer::RowEstimates;
use crate::plan::{
    self as logical, AggregateCall, Branch, Column, ColumnId, Comparison, Expr, Named, Query, SortKey, WindowCall,
    WindowFunction,
};
use crate::runtime::check_cancelled;

/// The plan of an optimized query. Its output is the query's.
pub fn plan(query: &Query, config: &Config) -> Result<Plan> {
    Planner { config, estimates: None }.query(query)
}

/// As [`plan`], with the rows that each operator is expected to give.
pub fn plan_with_estimates(query: &Query, config: &Config) -> Result<Plan> {
    Planner { config, estimates: Some(RowEstimates::of(&query.plan)) }.query(query)
}

/// Remembering more groups than this beside an aggregate costs as much as it saves.
const MAX_GROUP_LIMIT: usize = 10_000;

type Needed = HashSet<ColumnId>;

struct Planner<'a> {
    config: &'a Config,
    estimates: Option<RowEstimates<'a>>,
}

fn columns_of<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> impl Iterator<Item = ColumnId> {
    exprs.into_iter().flat_map(Expr::columns).map(|column| column.id)
}

fn only_needed<'a>(columns: impl IntoIterator<Item = &'a Column>, needed: &Needed) -> Vec<Column> {
    columns.into_iter().filter(|column| needed.contains(&column.id)).cloned().collect()
}

/// Those of `items` that stand for a needed one of `columns`.
fn by_position<T: Clone>(items: &[T], columns: &[Column], needed: &Needed) -> Vec<T> {
    items.iter().zip(columns).filter(|(_, column)| needed.contains(&column.id)).map(|(item, _)| item.clone()).collect()
}

fn project(input: Plan, exprs: Vec<Expr>, output: Vec<Column>) -> Plan {
    if input.output == output && exprs.iter().map(Expr::as_column).eq(output.iter().map(Some)) {
        return input;
    }
    Plan { estimated_rows: input.estimated_rows, ..Plan::new(Operator::Project(exprs), [input], output) }
}

impl Planner<'_> {
    fn query(&self, query: &Query) -> Result<Plan> {
        let mut plan = self.exactly(&query.plan, &query.output)?;
        runtime_filters::place(&mut plan);
        Ok(plan)
    }

    fn exactly(&self, node: &logical::Plan, columns: &[Column]) -> Result<Plan> {
        let mut plan = self.node(node, &columns.iter().map(|column| column.id).collect())?;
        if let Operator::Project(exprs) = &mut plan.operator
            && exprs.len() == columns.len()
            && let Some(positions) = super::positions(columns, &plan.output)
            && positions.iter().collect::<HashSet<_>>().len() == positions.len()
        {
            *exprs = positions.into_iter().map(|position| exprs[position].clone()).collect();
            plan.output = columns.to_vec();
        }
        Ok(project(plan, columns.iter().cloned().map(Expr::from).collect(), columns.to_vec()))
    }

    fn branch(&self, branch: &Branch) -> Result<Plan> {
        self.exactly(&branch.plan, &branch.columns)
    }

    /// A plan whose output has the `needed` columns of the node, and perhaps more.
    fn node(&self, node: &logical::Plan, needed: &Needed) -> Result<Plan> {
        check_cancelled()?;
        let mut plan = self.operator(node, needed)?;
        plan.estimated_rows = self.estimates.as_ref().and_then(|estimates| estimates.rows(node));
        Ok(plan)
    }

    fn operator(&self, node: &logical::Plan, needed: &Needed) -> Result<Plan> {
        use logical::Plan as Node;
        let used = || columns_of(node.exprs()).collect::<Needed>();
        let passed_and_used = || needed.iter().copied().chain(columns_of(node.exprs())).collect::<Needed>();
        // For an operator that outputs some of its input's columns, and then some of its own.
        let over = |input: &Node, operator: Operator| {
            let input = self.node(input, &passed_and_used())?;
            let output = only_needed(input.output.iter().chain(node.defined_columns()), needed);
            Ok::<_, Error>(Plan::new(operator, [input], output))
        };
        match node {
            Node::Scan(scan) => Ok(plan_scan(scan, needed)),
            Node::Values(values) => {
                let rows = values.rows.iter().map(|row| by_position(row, &values.columns, needed)).collect();
                Ok(Plan::new(Operator::Values(rows), [], only_needed(&values.columns, needed)))
            }
            Node::Project(node) => {
                let kept = node.columns.iter().filter(|named| needed.contains(&named.column.id));
                let (exprs, output): (Vec<_>, Vec<_>) =
                    kept.map(|named| (named.expr.clone(), named.column.clone())).unzip();
                let input = self.node(&node.input, &columns_of(&exprs).collect())?;
                let passes_all = exprs.iter().map(Expr::as_column).eq(output.iter().map(Some));
                Ok(if passes_all && input.output.len() == exprs.len() { input } else { project(input, exprs, output) })
            }
            Node::Filter(filter) => {
                let mut plan = over(&filter.input, Operator::Filter(filter.predicates.clone()))?;
                if let Operator::Window(window) = &mut Arc::make_mut(&mut plan.inputs[0]).operator {
                    window.limit = rank_limit(window, &filter.predicates);
                }
                Ok(plan)
            }
            Node::Join(join) => {
                let both = passed_and_used();
                let inputs = [self.node(&join.left, &both)?, self.node(&join.right, &both)?];
                let right = inputs[1].output.iter().filter(|_| join.kind.outputs_right());
                let output = only_needed(inputs[0].output.iter().chain(right).chain(node.defined_columns()), needed);
                Ok(Plan::new(Operator::Join(Join::new(join, &inputs, self.config)?), inputs, output))
            }
            Node::Aggregate(aggregate) => {
                let aggregates = aggregate.aggregates.iter().map(guarded).collect::<Result<_>>()?;
                let operator = Operator::Aggregate(Aggregate { keys: aggregate.keys.clone(), aggregates, limit: None });
                Ok(Plan::new(operator, [self.node(&aggregate.input, &used())?], node.output()))
            }
            Node::Expand(expand) => {
                let projections: Vec<_> =
                    expand.projections.iter().map(|row| by_position(row, &expand.columns, needed)).collect();
                let input = self.node(&expand.input, &columns_of(projections.iter().flatten()).collect())?;
                Ok(Plan::new(Operator::Expand(projections), [input], only_needed(&expand.columns, needed)))
            }
            Node::Window(window) => {
                let logical::Window { input, partition, order, functions } = window;
                let window = Window {
                    partition: partition.clone(),
                    order: order.clone(),
                    functions: functions.clone(),
                    limit: None,
                };
                over(input, Operator::Window(window))
            }
            Node::Generate(logical::Generate { input, function, args, columns, outer }) => {
                let (function, args, columns) = (function.clone(), args.clone(), columns.clone());
                over(input, Operator::Generate(Generate { outer: *outer || function.outer, function, args, columns }))
            }
            Node::Sort(logical::Sort { input, keys, limit: None }) => over(input, Operator::Sort(keys.clone())),
            Node::Sort(logical::Sort { input, keys, limit: Some(limit) }) => {
                let mut plan = over(input, Operator::Top(Top { keys: keys.clone(), limit: *limit, filter: None }))?;
                // A key could fail for a group that misses rows.
                if !keys.iter().any(|key| key.expr.may_fail()) {
                    limit_groups(Arc::make_mut(&mut plan.inputs[0]), *limit, keys.first());
                }
                Ok(plan)
            }
            Node::Limit(logical::Limit { input, offset, limit }) => {
                let mut input = self.node(input, needed)?;
                limit_groups(&mut input, limit.map_or(usize::MAX, |limit| limit.saturating_add(*offset)), None);
                let output = input.output.clone();
                Ok(Plan::new(Operator::Limit { offset: *offset, limit: *limit }, [input], output))
            }
            Node::Union(union) => {
                let branch =
                    |branch: &Branch| self.exactly(&branch.plan, &by_position(&branch.columns, &union.columns, needed));
                let branches = union.branches.iter().map(branch).collect::<Result<Vec<_>>>()?;
                Ok(Plan::new(Operator::Union, branches, only_needed(&union.columns, needed)))
            }
            Node::With(with) => {
                let inputs = [self.branch(&with.definition)?, self.node(&with.body, needed)?];
                let output = inputs[1].output.clone();
                Ok(Plan::new(Operator::With(Shared { id: with.id, name: with.name.clone() }), inputs, output))
            }
            Node::Recursive(node) => {
                let operator = Operator::Recursive(Shared { id: node.id, name: node.name.clone() }, node.max_depth);
                Ok(Plan::new(operator, [self.branch(&node.anchor)?, self.branch(&node.step)?], node.columns.clone()))
            }
            Node::SharedScan(scan) => {
                let (positions, output) = scan.columns.iter().filter(|(_, c)| needed.contains(&c.id)).cloned().unzip();
                Ok(Plan::new(
                    Operator::SharedScan(Shared { id: scan.id, name: scan.name.clone() }, positions),
                    [],
                    output,
                ))
            }
            Node::Hint(hint) => self.node(&hint.input, needed),
        }
    }
}

fn plan_scan(scan: &logical::Scan, needed: &Needed) -> Plan {
    let filtered: Needed = columns_of(&scan.filters).collect();
    let (mut columns, rest): (Vec<_>, Vec<_>) = scan.columns.iter().cloned().partition(|(_, c)| needed.contains(&c.id));
    let output = columns.iter().map(|(_, column)| column.clone()).collect();
    columns.extend(rest.into_iter().filter(|(_, column)| filtered.contains(&column.id)));
    let (table, name, filters) = (scan.table.clone(), scan.name.clone(), scan.filters.clone());
    Plan::new(Operator::Scan(Scan { table, name, columns, filters, runtime_filters: Vec::new() }), [], output)
}

/// Tells an aggregate that only its first groups are read, in the order of `first_key` if there is one.
fn limit_groups(plan: &mut Plan, groups: usize, first_key: Option<&SortKey>) {
    let Operator::Aggregate(aggregate) = &mut plan.operator else { return };
    let order = first_key.and_then(|&SortKey { ref expr, descending, nulls_first }| {
        let key = aggregate.keys.iter().position(|key| expr.as_column() == Some(&key.column))?;
        (!expr.ty().is_nested()).then_some(GroupOrder { key, descending, nulls_first, filter: None })
    });
    let any_will_do = first_key.is_none() && aggregate.aggregates.is_empty() && !aggregate.keys.is_empty();
    if (1..=MAX_GROUP_LIMIT).contains(&groups) && (order.is_some() || any_will_do) {
        aggregate.limit = Some(GroupLimit { groups, order });
    }
}

/// The greatest rank that passes these predicates, if the window computes only ranks.
fn rank_limit(window: &Window, predicates: &[Expr]) -> Option<usize> {
    let is_ranking = |call: &Named<WindowCall>| matches!(&call.expr.function, WindowFunction::Builtin { function, .. } if function.is_ranking);
    let limit = |rank: &Expr, op: Comparison, bound: &Expr| {
        window.functions.iter().find(|call| rank.as_column() == Some(&call.column))?;
        let bound = usize::try_from(bound.as_literal()?.as_i64()?).ok()?;
        match op {
            Comparison::Eq | Comparison::LtEq => Some(bound),
            Comparison::Lt => bound.checked_sub(1),
            _ => None,
        }
    };
    let limits = predicates.iter().filter_map(|predicate| match predicate {
        Expr::Compare { op, left, right } => limit(left, *op, right).or(limit(right, op.flipped(), left)),
        _ => None,
    });
    limits.min().filter(|_| window.functions.iter().all(is_ranking) && predicates.iter().all(Expr::is_deterministic))
}

/// Keeps the arguments of a call from failing for rows that its FILTER rejects.
fn guarded(call: &Named<AggregateCall>) -> Result<Named<AggregateCall>> {
    if call.expr.distinct && !call.expr.function.ignores_duplicates {
        return Err(Error::internal(format!("{call} was not rewritten")));
    }
    let mut call = call.clone();
    call.expr.guard_args(Expr::clone);
    Ok(call)
}
