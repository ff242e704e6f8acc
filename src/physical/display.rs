//! Physical plans as EXPLAIN prints them.

use super::{Aggregate, Join, JoinKey, Operator, Plan, Scan, Top};
use crate::plan::{Expr, JoinKind, JoinStrategy, Metric, Named, Side, Tree, list};

impl Plan {
    pub fn tree(&self) -> Tree {
        self.annotated_tree(&|_| Vec::new())
    }

    /// The tree with the metrics of each operator.
    pub fn annotated_tree(&self, metrics: &dyn Fn(&Plan) -> Vec<Metric>) -> Tree {
        let inputs: Vec<Tree> = self.inputs.iter().map(|input| input.annotated_tree(metrics)).collect();
        let output = list(&self.output);
        let mut tree = match &self.operator {
            Operator::Scan(scan) => Tree::new(scan_label(scan), inputs),
            Operator::Values(rows) => Tree::new(format!("LocalTableScan [{output}], rows={}", rows.len()), inputs),
            Operator::Project(exprs) => {
                let named = exprs.iter().zip(&self.output).map(|(e, c)| Named { column: c.clone(), expr: e.clone() });
                Tree::new(format!("Project [{}]", list(named)), inputs)
            }
            Operator::Filter(predicates) => Tree::new(format!("Filter {}", Expr::all(predicates.clone())), inputs),
            Operator::Join(join) => join_tree(join, inputs),
            Operator::Aggregate(aggregate) => aggregate_tree(aggregate, inputs),
            Operator::Expand(projections) => {
                let projections = list(projections.iter().map(|exprs| format!("[{}]", list(exprs))));
                Tree::new(format!("Expand [{projections}], [{output}]"), inputs)
            }
            Operator::Window(window) => {
                let (partition, order) = (list(&window.partition), list(&window.order));
                let label = format!("Window [{}], [{partition}], [{order}]", list(&window.functions));
                let inputs = match window.limit {
                    Some(limit) => vec![Tree::new(format!("WindowGroupLimit {limit}"), inputs)],
                    None => inputs,
                };
                Tree::new(label, vec![exchange(&partition, inputs)])
            }
            Operator::Generate(generate) => {
                let (name, outer) = (&generate.function.name, if generate.outer { ", outer" } else { "" });
                Tree::new(
                    format!("Generate {name}({}), [{}]{outer}", list(&generate.args), list(&generate.columns)),
                    inputs,
                )
            }
            Operator::Sort(keys) => Tree::new(format!("Sort [{}]", list(keys)), inputs),
            Operator::Top(Top { keys, limit, filter }) => {
                let makes = filter.map_or(String::new(), |id| format!(", makes [{id}]"));
                Tree::new(format!("TakeOrdered(limit={limit}, orderBy=[{}]){makes}", list(keys)), inputs)
            }
            Operator::Limit { offset, limit } => {
                let limit = limit.map_or("all".to_owned(), |limit| limit.to_string());
                let offset = if *offset > 0 { format!(", offset={offset}") } else { String::new() };
                Tree::new(format!("Limit {limit}{offset}"), inputs)
            }
            Operator::Union => Tree::new(format!("Union [{output}]"), inputs),
            Operator::With(shared) => Tree::new(format!("Materialize {}", shared.name), inputs),
            Operator::Recursive(shared, _) => Tree::new(format!("UnionLoop {} [{output}]", shared.name), inputs),
            Operator::SharedScan(shared, _) => Tree::new(format!("SharedScan {} [{output}]", shared.name), inputs),
        };
        tree.metrics = metrics(self);
        tree
    }
}

fn exchange(keys: &str, inputs: Vec<Tree>) -> Tree {
    let partitioning = if keys.is_empty() { "SinglePartition".to_owned() } else { format!("hashpartitioning({keys})") };
    Tree::new(format!("Exchange {partitioning}"), inputs)
}

fn scan_label(scan: &Scan) -> String {
    let columns = list(scan.columns.iter().map(|(_, column)| column));
    let mut label = format!("Scan {} {} [{columns}]", scan.table.format(), scan.name);
    if !scan.filters.is_empty() {
        label += &format!(", PushedFilters: [{}]", list(&scan.filters));
    }
    if !scan.runtime_filters.is_empty() {
        let filters = list(scan.runtime_filters.iter().map(|(id, column)| format!("{column} IN {id}")));
        label += &format!(", RuntimeFilters: [{filters}]");
    }
    label
}

fn aggregate_tree(aggregate: &Aggregate, inputs: Vec<Tree>) -> Tree {
    let partial = list(aggregate.aggregates.iter().map(|call| format!("partial_{}", call.expr)));
    let mut partial =
        Tree::new(format!("HashAggregate(keys=[{}], functions=[{partial}])", list(&aggregate.keys)), inputs);
    if let Some(limit) = &aggregate.limit {
        partial.label += &format!(", limit={}", limit.groups);
    }
    let keys = list(aggregate.keys.iter().map(|key| &key.column));
    let label = format!("HashAggregate(keys=[{keys}], functions=[{}])", list(&aggregate.aggregates));
    Tree::new(label, vec![exchange(&keys, vec![partial])])
}

fn join_tree(join: &Join, inputs: Vec<Tree>) -> Tree {
    let keys = |side: fn(&JoinKey) -> &Expr| list(join.condition.keys.iter().map(side));
    let (left, right) = join.build.probe_and_build(keys(|key| &key.probe), keys(|key| &key.build));
    let kind = match &join.kind {
        JoinKind::Inner => "Inner".to_owned(),
        JoinKind::Left => "LeftOuter".to_owned(),
        JoinKind::Right => "RightOuter".to_owned(),
        JoinKind::Full => "FullOuter".to_owned(),
        JoinKind::Semi => "LeftSemi".to_owned(),
        JoinKind::Anti => "LeftAnti".to_owned(),
        JoinKind::Mark(mark) => format!("ExistenceJoin({mark})"),
        JoinKind::Single => "LeftSingle".to_owned(),
    };
    let mut label = match join.strategy {
        _ if join.condition.keys.is_empty() => {
            if join.condition.inequalities.is_empty() { "BroadcastNestedLoopJoin" } else { "BroadcastRangeJoin" }
                .to_owned()
        }
        JoinStrategy::Broadcast => format!("BroadcastHashJoin [{left}], [{right}],"),
        JoinStrategy::Shuffle => format!("ShuffledHashJoin [{left}], [{right}],"),
    };
    label += &format!(" {kind}, {}", if join.build == Side::Left { "BuildLeft" } else { "BuildRight" });
    if !join.condition.residual.is_empty() {
        label += &format!(", {}", Expr::all(join.condition.residual.clone()));
    }
    if join.membership.is_some() {
        label += ", null-aware";
    }
    if join.filter_ids().next().is_some() {
        label += &format!(", makes [{}]", list(join.filter_ids()));
    }
    if join.strategy == JoinStrategy::Broadcast {
        return Tree::new(label, inputs);
    }
    Tree::new(label, [left, right].iter().zip(inputs).map(|(keys, input)| exchange(keys, vec![input])).collect())
}
