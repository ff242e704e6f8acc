//! Logical plans as EXPLAIN prints them.

use super::expr::{Expr, SubqueryKind};
use super::logical::*;
use super::{Tree, list};

impl Plan {
    /// The plan in Spark's words. The plans of a node's subqueries come before its inputs.
    pub fn tree(&self) -> Tree {
        let mut children = Vec::new();
        self.exprs().into_iter().for_each(|expr| add_subqueries(expr, &mut children));
        children.extend(self.inputs().into_iter().map(Plan::tree));
        Tree::new(self.label(), children)
    }

    fn label(&self) -> String {
        match self {
            Plan::Scan(scan) => {
                let columns = list(scan.columns.iter().map(|(_, column)| column));
                let label = format!("Relation {}[{columns}] {}", scan.name, scan.table.format());
                if scan.filters.is_empty() {
                    label
                } else {
                    format!("{label}, PushedFilters: [{}]", list(&scan.filters))
                }
            }
            Plan::Values(Values { columns, rows }) => match rows.len() {
                0 => format!("LocalRelation <empty>, [{}]", list(columns)),
                1 if columns.is_empty() => "OneRowRelation".to_owned(),
                1 => format!("LocalRelation [{}], 1 row", list(columns)),
                rows => format!("LocalRelation [{}], {rows} rows", list(columns)),
            },
            Plan::Project(project) => format!("Project [{}]", list(&project.columns)),
            Plan::Filter(filter) => format!("Filter {}", Expr::all(filter.predicates.clone())),
            Plan::Join(join) => join.label(),
            Plan::Aggregate(Aggregate { keys, aggregates, .. }) => {
                format!("Aggregate [{}], [{}]", list(keys), list(aggregates))
            }
            Plan::Expand(Expand { projections, columns, .. }) => {
                let projections = projections.iter().map(|projection| format!("[{}]", list(projection)));
                format!("Expand [{}], [{}]", list(projections), list(columns))
            }
            Plan::Window(Window { functions, partition, order, .. }) => {
                format!("Window [{}], [{}], [{}]", list(functions), list(partition), list(order))
            }
            Plan::Generate(Generate { function, args, columns, outer, .. }) => {
                let outer = if *outer { "outer " } else { "" };
                format!("Generate {outer}{}({}), [{}]", function.name, list(args), list(columns))
            }
            Plan::Sort(Sort { keys, limit: None, .. }) => format!("Sort [{}]", list(keys)),
            Plan::Sort(Sort { keys, limit: Some(limit), .. }) => format!("TopK {limit}, [{}]", list(keys)),
            Plan::Limit(Limit { offset, limit, .. }) => match (limit, offset) {
                (Some(limit), 0) => format!("Limit {limit}"),
                (Some(limit), offset) => format!("Limit {limit}, offset {offset}"),
                (None, offset) => format!("Offset {offset}"),
            },
            Plan::Union(union) => format!("Union [{}]", list(&union.columns)),
            Plan::With(with) => format!("WithCTE {}{}, [{}]", with.name, with.id, list(&with.definition.columns)),
            Plan::Recursive(Recursive { name, id, columns, .. }) => {
                format!("UnionLoop {name}{id}, [{}]", list(columns))
            }
            Plan::SharedScan(SharedScan { name, id, columns }) => {
                format!("CTERelationRef {name}{id}, [{}]", list(columns.iter().map(|(_, column)| column)))
            }
            Plan::Hint(Hint { strategy: JoinStrategy::Broadcast, .. }) => "ResolvedHint broadcast".to_owned(),
            Plan::Hint(Hint { strategy: JoinStrategy::Shuffle, .. }) => "ResolvedHint shuffle_hash".to_owned(),
        }
    }
}

impl Join {
    fn label(&self) -> String {
        let kind = match &self.kind {
            JoinKind::Inner if self.conditions.is_empty() => "Cross".to_owned(),
            kind => kind.to_string(),
        };
        let mut label = format!("{} {kind}", if self.lateral { "LateralJoin" } else { "Join" });
        if !self.conditions.is_empty() {
            label += &format!(", {}", Expr::all(self.conditions.clone()));
        }
        if let Some(membership) = &self.membership {
            label += &format!(", null-aware {membership}");
        }
        if self.build == Side::Left {
            label += ", BuildLeft";
        }
        label
    }
}

impl std::fmt::Display for JoinKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            JoinKind::Inner => "Inner",
            JoinKind::Left => "LeftOuter",
            JoinKind::Right => "RightOuter",
            JoinKind::Full => "FullOuter",
            JoinKind::Semi => "LeftSemi",
            JoinKind::Anti => "LeftAnti",
            JoinKind::Single => "LeftSingle",
            JoinKind::Mark(mark) => return write!(f, "ExistenceJoin({mark})"),
        })
    }
}

fn add_subqueries(expr: &Expr, trees: &mut Vec<Tree>) {
    if let Expr::Subquery(subquery) = expr {
        let label = match &subquery.kind {
            SubqueryKind::Scalar(column) => format!("Subquery scalar-subquery{} [{column}]", subquery.id),
            SubqueryKind::Exists => format!("Subquery exists{}", subquery.id),
            SubqueryKind::In { columns, .. } => format!("Subquery list{} [{}]", subquery.id, list(columns)),
        };
        trees.push(Tree::new(label, vec![subquery.plan.tree()]));
    }
    expr.children().into_iter().for_each(|child| add_subqueries(child, trees));
}
