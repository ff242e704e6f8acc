//! Unresolved plans as EXPLAIN prints them. A tick marks what is not resolved yet.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use super::*;
use crate::plan::{Tree, list};

impl Display for Name {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Name::Parts(parts) => f.write_str(&parts.join(".")),
            Name::Computed(name) => write!(f, "IDENTIFIER({name})"),
        }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.kind {
            ExprKind::Name(name) => write!(f, "'{name}"),
            ExprKind::Resolved(column) => column.fmt(f),
            ExprKind::Star { qualifier, except } => {
                qualifier.iter().try_for_each(|part| write!(f, "{part}."))?;
                f.write_str("*")?;
                clause(f, " EXCEPT (", except.iter().map(|name| name.join(".")), ")")
            }
            ExprKind::Literal(value) => value.fmt(f),
            ExprKind::TypedLiteral { ty, text } => write!(f, "{ty} '{text}'"),
            ExprKind::Parameter(Parameter::Named(name)) => write!(f, ":{name}"),
            ExprKind::Parameter(Parameter::Positional(_)) => f.write_str("?"),
            ExprKind::Alias { expr, names } => write!(f, "{expr} AS {}", list(names)),
            ExprKind::Call(call) => call.fmt(f),
            ExprKind::Cast { expr, to, null_on_failure } => {
                write!(f, "{}cast({expr} as {to})", if *null_on_failure { "try_" } else { "" })
            }
            ExprKind::Compare { op, left, right } => write!(f, "({left} {op} {right})"),
            ExprKind::And(operands) => chain(f, operands, " AND "),
            ExprKind::Or(operands) => chain(f, operands, " OR "),
            ExprKind::Not(operand) => match &operand.kind {
                ExprKind::IsNull(value) => write!(f, "isnotnull({value})"),
                _ => write!(f, "NOT {operand}"),
            },
            ExprKind::IsNull(value) => write!(f, "isnull({value})"),
            ExprKind::Between { value, low, high } => write!(f, "({value} BETWEEN {low} AND {high})"),
            ExprKind::InList { value, list: items } => write!(f, "{value} IN ({})", list(items)),
            ExprKind::Case { operand, branches, otherwise } => {
                clause(f, "CASE ", operand, "")?;
                f.write_str(if operand.is_some() { "" } else { "CASE" })?;
                branches.iter().try_for_each(|(condition, result)| write!(f, " WHEN {condition} THEN {result}"))?;
                clause(f, " ELSE ", otherwise, "")?;
                f.write_str(" END")
            }
            ExprKind::Extract { value, key } => write!(f, "{value}[{key}]"),
            ExprKind::Lambda { parameters, body } => write!(f, "({}) -> {body}", list(parameters)),
            ExprKind::ScalarSubquery(_) => f.write_str("scalar-subquery"),
            ExprKind::Exists(_) => f.write_str("exists"),
            ExprKind::InSubquery { values, .. } => write!(f, "({}) IN list", list(values)),
        }
    }
}

fn chain(f: &mut Formatter<'_>, operands: &[Expr], separator: &str) -> fmt::Result {
    write!(f, "({})", operands.iter().map(Expr::to_string).collect::<Vec<_>>().join(separator))
}

/// Writes nothing if there are no items.
fn clause<T: Display>(
    f: &mut Formatter<'_>,
    before: &str,
    items: impl IntoIterator<Item = T>,
    after: &str,
) -> fmt::Result {
    let items = list(items);
    if items.is_empty() { Ok(()) } else { write!(f, "{before}{items}{after}") }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = self.name.to_string();
        if let [left, right] = &self.args[..]
            && !name.contains(char::is_alphabetic)
        {
            return write!(f, "({left} {name} {right})");
        }
        let named = self.named_args.iter().map(|(name, value)| format!("{name} => {value}"));
        let args = list(self.args.iter().map(Expr::to_string).chain(named));
        write!(f, "'{name}({}{args})", if self.distinct { "distinct " } else { "" })?;
        clause(f, " WITHIN GROUP (ORDER BY ", &self.within_group, ")")?;
        clause(f, " FILTER (WHERE ", &self.filter, ")")?;
        f.write_str(if self.ignore_nulls == Some(true) { " IGNORE NULLS" } else { "" })?;
        clause(f, " OVER ", &self.over, "")
    }
}

impl Display for SortKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let direction = if self.descending { "DESC" } else { "ASC" };
        write!(f, "{} {direction} NULLS {}", self.expr, if self.nulls_first { "FIRST" } else { "LAST" })
    }
}

impl Display for WindowSpec {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let partition = (!self.partition.is_empty()).then(|| format!("PARTITION BY {}", list(&self.partition)));
        let order = (!self.order.is_empty()).then(|| format!("ORDER BY {}", list(&self.order)));
        let frame = self.frame.as_ref().map(|frame| {
            format!("{} BETWEEN {} AND {}", if frame.is_range { "RANGE" } else { "ROWS" }, frame.start, frame.end)
        });
        write!(
            f,
            "({})",
            [self.name.clone(), partition, order, frame].into_iter().flatten().collect::<Vec<_>>().join(" ")
        )
    }
}

impl Display for FrameBound {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            FrameBound::UnboundedPreceding => f.write_str("UNBOUNDED PRECEDING"),
            FrameBound::Preceding(offset) => write!(f, "{offset} PRECEDING"),
            FrameBound::CurrentRow => f.write_str("CURRENT ROW"),
            FrameBound::Following(offset) => write!(f, "{offset} FOLLOWING"),
            FrameBound::UnboundedFollowing => f.write_str("UNBOUNDED FOLLOWING"),
        }
    }
}

impl Display for GroupingElement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let set = |keys: &Vec<Expr>| if keys.len() == 1 { list(keys) } else { format!("({})", list(keys)) };
        match self {
            GroupingElement::Keys(keys) => f.write_str(&set(keys)),
            GroupingElement::Rollup(sets) => write!(f, "rollup({})", list(sets.iter().map(set))),
            GroupingElement::Cube(sets) => write!(f, "cube({})", list(sets.iter().map(set))),
            GroupingElement::Sets(elements) => write!(f, "grouping sets({})", list(elements)),
        }
    }
}

/// A node over its inputs, with the subqueries of its expressions drawn first.
fn node<'a>(label: String, exprs: impl IntoIterator<Item = &'a Expr>, inputs: Vec<Tree>) -> Tree {
    let mut children = Vec::new();
    for expr in exprs {
        expr.any(&mut |expr| {
            if let ExprKind::ScalarSubquery(query) | ExprKind::Exists(query) | ExprKind::InSubquery { query, .. } =
                &expr.kind
            {
                children.push(Tree::new("'Subquery", vec![query.tree()]));
            }
            false
        });
    }
    children.extend(inputs);
    Tree::new(label, children)
}

impl Relation {
    pub fn tree(&self) -> Tree {
        let leaf = |label: String| Tree::new(label, Vec::new());
        let over = |label: String, input: &Arc<Relation>| Tree::new(label, vec![input.tree()]);
        match self {
            Relation::Table { name, .. } => {
                leaf(format!("'UnresolvedRelation [{}]", crate::config::without_credentials(&name.to_string())))
            }
            Relation::Files(files) => leaf(format!("'UnresolvedFiles [{}]", crate::config::shown_paths(&files.paths))),
            Relation::Stream { input, .. } => over("'Stream".to_owned(), input),
            Relation::Watermark { input, time, delay } => over(format!("'EventTimeWatermark {time}, {delay}"), input),
            Relation::Provided { name, .. } => leaf(format!("LocalRelation {name}")),
            Relation::Analyzed { relation, .. } => relation.tree(),
            Relation::OneRow => leaf("OneRowRelation".to_owned()),
            Relation::Values { rows, .. } => {
                leaf(format!("'UnresolvedInlineTable {}", list(rows.iter().map(|row| format!("[{}]", list(row))))))
            }
            Relation::Function { call, .. } => leaf(format!("'UnresolvedTableValuedFunction {call}")),
            Relation::Alias { input, name, columns } if columns.is_empty() => {
                over(format!("'SubqueryAlias {name}"), input)
            }
            Relation::Alias { input, name, columns } => {
                over(format!("'SubqueryAlias {name}({})", list(columns)), input)
            }
            Relation::Filter { input, predicate } => {
                node(format!("'Filter {predicate}"), [predicate], vec![input.tree()])
            }
            Relation::Select(select) => select.tree(),
            Relation::WithColumns { input, columns, .. } => {
                node(format!("'WithColumns [{}]", list(columns)), columns, vec![input.tree()])
            }
            Relation::DropColumns { input, columns, .. } => over(format!("'DropColumns [{}]", list(columns)), input),
            Relation::Join(join) => join.tree(),
            Relation::SetOperation { op, all, inputs, .. } => {
                let label = format!("'{op:?} {}", if *all { "All" } else { "Distinct" });
                Tree::new(label, inputs.iter().map(|input| input.tree()).collect())
            }
            Relation::Distinct { input } => over("'Distinct".to_owned(), input),
            Relation::Sort { input, keys, global, .. } => {
                node(format!("'Sort [{}], {global}", list(keys)), keys.iter().map(|key| &key.expr), vec![input.tree()])
            }
            Relation::Repartition { input, keys } => over(format!("'RepartitionByExpression [{}]", list(keys)), input),
            Relation::Limit { input, limit, offset } => {
                let steps = [("Offset", offset), ("Limit", limit)];
                let steps = steps.into_iter().filter_map(|(name, count)| Some(format!("'{name} {}", count.as_ref()?)));
                steps.fold(input.tree(), |input, label| Tree::new(label, vec![input]))
            }
            Relation::With { ctes, recursive, body } => {
                let label = format!(
                    "{}CTE [{}]",
                    if *recursive { "Recursive " } else { "" },
                    list(ctes.iter().map(|cte| &cte.name))
                );
                let definitions = ctes.iter().map(|cte| over(format!("'SubqueryAlias {}", cte.name), &cte.query));
                Tree::new(label, definitions.chain([body.tree()]).collect())
            }
            Relation::Generate { input, call, outer, alias, columns } => {
                over(format!("'Generate {call}, {outer}, {alias}, [{}]", list(columns)), input)
            }
            Relation::Pivot(pivot) => {
                let Pivot { input, aggregates, column, values, .. } = &**pivot;
                over(format!("'Pivot {column}, [{}], [{}]", list(values), list(aggregates)), input)
            }
            Relation::Unpivot(unpivot) => {
                let Unpivot { input, value_columns, name_column, sources, .. } = &**unpivot;
                let sources = list(sources.iter().map(|(columns, _)| format!("[{}]", list(columns))));
                over(format!("'Unpivot [{sources}], {name_column}, [{}]", list(value_columns)), input)
            }
            Relation::Sample { input, fraction, .. } => over(format!("'Sample {fraction}"), input),
            Relation::Hint { input, name, args } => over(format!("'UnresolvedHint {name}, [{}]", list(args)), input),
        }
    }
}

impl Select {
    fn tree(&self) -> Tree {
        let label = match &self.group_by {
            Some(group_by) => format!("'Aggregate [{}], [{}]", list(&group_by.elements), list(&self.items)),
            None => format!("'Project [{}]", list(&self.items)),
        };
        let mut tree = node(label, &self.items, vec![self.input.tree()]);
        for (name, predicate) in [("Having", &self.having), ("Qualify", &self.qualify)] {
            if let Some(predicate) = predicate {
                tree = node(format!("'Unresolved{name} {predicate}"), [predicate], vec![tree]);
            }
        }
        if !self.windows.is_empty() {
            let windows = list(self.windows.iter().map(|(name, spec)| format!("{name} AS {spec}")));
            tree = Tree::new(format!("'WithWindowDefinition [{windows}]"), vec![tree]);
        }
        if self.distinct { Tree::new("'Distinct", vec![tree]) } else { tree }
    }
}

impl Join {
    fn tree(&self) -> Tree {
        let (constraint, condition) = match &self.constraint {
            JoinConstraint::None => (String::new(), None),
            JoinConstraint::On(condition) => (format!(", {condition}"), Some(condition)),
            JoinConstraint::Using(names) => (format!(", using [{}]", list(names)), None),
            JoinConstraint::Natural => (", natural".to_owned(), None),
        };
        let label = format!("'{}Join {:?}{constraint}", if self.lateral { "Lateral" } else { "" }, self.kind);
        node(label, condition, vec![self.left.tree(), self.right.tree()])
    }
}
