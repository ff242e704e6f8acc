//! Small tools for the columns of plans and expressions, which many rules share.

use hashbrown::{HashMap, HashSet};

use crate::plan::{Branch, Column, ColumnId, Comparison, Expand, Expr, Ids, Named, Plan, SharedScan, Union, Values};

pub type ColumnSet = HashSet<ColumnId>;

pub fn ids_of<'a>(columns: impl IntoIterator<Item = &'a Column>) -> ColumnSet {
    columns.into_iter().map(|column| column.id).collect()
}

pub fn output_ids(plan: &Plan) -> ColumnSet {
    ids_of(&plan.output())
}

/// Whether `test` holds for every column that an expression without subqueries reads.
pub fn all_columns(expr: &Expr, test: &mut dyn FnMut(&Column) -> bool) -> bool {
    match expr {
        Expr::Column(column) => test(column),
        Expr::Lambda { .. } => expr.columns().iter().all(test),
        _ => expr.children().into_iter().all(|child| all_columns(child, test)),
    }
}

/// Visits each use of a column.
pub fn each_column(expr: &Expr, visit: &mut dyn FnMut(&Column)) {
    all_columns(expr, &mut |column| {
        visit(column);
        true
    });
}

pub fn reads_only(expr: &Expr, columns: &ColumnSet) -> bool {
    all_columns(expr, &mut |column| columns.contains(&column.id))
}

pub fn reads_any(expr: &Expr, columns: &ColumnSet) -> bool {
    !all_columns(expr, &mut |column| !columns.contains(&column.id))
}

/// The number of nodes in an expression.
pub fn size(expr: &Expr) -> usize {
    1 + expr.children().into_iter().map(size).sum::<usize>()
}

/// Whether computing an expression twice costs nothing.
pub fn is_trivial(expr: &Expr) -> bool {
    matches!(expr, Expr::Column(_) | Expr::Literal(_))
}

pub fn is_pass_through(named: &Named) -> bool {
    named.expr.as_column() == Some(&named.column)
}

/// Expressions to put in the place of columns.
#[derive(Clone, Default)]
pub struct Substitution(HashMap<ColumnId, Expr>);

impl Substitution {
    /// Replaces each column by its definition.
    pub fn of<'a>(definitions: impl IntoIterator<Item = &'a Named>) -> Substitution {
        let computed = definitions.into_iter().filter(|named| !is_pass_through(named));
        Substitution(computed.map(|named| (named.column.id, named.expr.clone())).collect())
    }

    /// Replaces columns by those at the same positions.
    pub fn pairing<'a>(from: impl IntoIterator<Item = &'a Column>, to: impl IntoIterator<Item = &'a Column>) -> Self {
        Substitution(from.into_iter().zip(to).map(|(from, to)| (from.id, to.clone().into())).collect())
    }

    pub fn insert(&mut self, column: &Column, expr: Expr) {
        self.0.insert(column.id, expr);
    }

    pub fn extend(&mut self, other: Substitution) {
        self.0.extend(other.0);
    }

    pub fn get(&self, column: &Column) -> Option<&Expr> {
        self.0.get(&column.id)
    }

    pub fn apply(&self, expr: &mut Expr) {
        match expr {
            Expr::Column(column) => {
                if let Some(replacement) = self.get(column) {
                    *expr = replacement.clone();
                }
            }
            _ => expr.children_mut().into_iter().for_each(|child| self.apply(child)),
        }
    }

    pub fn applied(&self, expr: &Expr) -> Expr {
        let mut copy = expr.clone();
        self.apply(&mut copy);
        copy
    }

    /// Changes the expressions of one node.
    pub fn apply_to_node(&self, plan: &mut Plan) {
        plan.exprs_mut().into_iter().for_each(|expr| self.apply(expr));
    }
}

/// A new column of the same name and type.
pub fn fresh(column: &Column, ids: &Ids) -> Column {
    Column { id: ids.next(), ..column.clone() }
}

/// An expression as a column: itself if it is one, else a new one of this name.
pub fn named(expr: Expr, name: &str, ids: &Ids) -> Named {
    match expr {
        Expr::Column(column) => column.into(),
        _ => Named { column: ids.column(name, expr.ty().clone()), expr },
    }
}

/// Passes through those of `columns` that the list does not have yet.
pub fn pass_through(list: &mut Vec<Named>, columns: impl IntoIterator<Item = Column>) {
    let mut present = ids_of(list.iter().map(|named| &named.column));
    list.extend(columns.into_iter().filter(|column| present.insert(column.id)).map(Named::from));
}

/// The plan with more columns beside those that it has.
pub fn extend(plan: Plan, mut added: Vec<Named>) -> Plan {
    added.retain(|named| !is_pass_through(named));
    if added.is_empty() {
        return plan;
    }
    let columns = plan.output().into_iter().map(Named::from).chain(added).collect();
    plan.project(columns)
}

/// The plan with these columns added, all NULL.
pub fn extend_with_nulls(plan: Plan, columns: Vec<Column>) -> Plan {
    extend(plan, columns.into_iter().map(|column| Named { expr: Expr::null(column.ty.clone()), column }).collect())
}

/// Puts a filter over a plan, in place.
pub fn add_filter(plan: &mut Plan, predicates: Vec<Expr>) {
    *plan = plan.take().filter(predicates);
}

/// Reads the first columns of a shared plan.
pub fn shared_scan(id: ColumnId, name: &str, columns: &[Column]) -> Plan {
    Plan::SharedScan(SharedScan { id, name: name.to_owned(), columns: columns.iter().cloned().enumerate().collect() })
}

/// The same rows as projections, whose expressions, unlike those of `Values`, may use an input.
pub fn values_as_union(values: Values, ids: &Ids) -> Plan {
    let branch = |row: Vec<Expr>| {
        let columns: Vec<Column> = values.columns.iter().map(|column| fresh(column, ids)).collect();
        let row = columns.iter().cloned().zip(row).map(|(column, expr)| Named { column, expr }).collect();
        Branch { plan: Plan::one_row().project(row), columns }
    };
    Plan::Union(Union { branches: values.rows.into_iter().map(branch).collect(), columns: values.columns })
}

/// `CASE WHEN condition THEN value END`.
pub fn when(condition: Expr, value: Expr) -> Expr {
    Expr::Case { otherwise: Box::new(Expr::null(value.ty().clone())), branches: vec![(condition, value)] }
}

/// Whether a predicate is true, which is never NULL.
pub fn is_true(predicate: Expr) -> Expr {
    Expr::Coalesce(vec![predicate, Expr::literal(false)])
}

pub fn is_not_null(value: Expr) -> Expr {
    Expr::IsNull(Box::new(value)).negated()
}

/// The disjunction of any number of predicates.
pub fn any_of(mut predicates: Vec<Expr>) -> Expr {
    match predicates.len() {
        0 => Expr::literal(false),
        1 => predicates.remove(0),
        _ => Expr::Or(predicates),
    }
}

/// The operands of an AND, or the expression itself.
pub fn conjuncts(expr: &Expr) -> &[Expr] {
    if let Expr::And(operands) = expr { operands } else { std::slice::from_ref(expr) }
}

/// The two sides of `=` or `<=>`.
pub fn equality(expr: &Expr) -> Option<(&Expr, &Expr)> {
    match expr {
        Expr::Compare { op: Comparison::Eq | Comparison::NullSafeEq, left, right } => Some((left, right)),
        _ => None,
    }
}

/// The lesser and the greater side of `<`, `<=`, `>` or `>=`.
pub fn inequality(expr: &Expr) -> Option<(&Expr, &Expr)> {
    match expr {
        Expr::Compare { op: Comparison::Lt | Comparison::LtEq, left, right } => Some((left, right)),
        Expr::Compare { op: Comparison::Gt | Comparison::GtEq, left, right } => Some((right, left)),
        _ => None,
    }
}

/// The sides of an equality that a hash join can use: one that reads nothing of `right`, and one that reads only that.
pub fn join_key<'a>(condition: &'a Expr, right: &ColumnSet) -> Option<(&'a Expr, &'a Expr)> {
    let (a, b) = equality(condition)?;
    let is_key = |(l, r): &(&Expr, &Expr)| !reads_any(l, right) && reads_any(r, right) && reads_only(r, right);
    [(a, b), (b, a)].into_iter().find(is_key)
}

/// Keeps the items whose mark, at the same position, is true.
pub fn retain_marked<T>(items: &mut Vec<T>, marks: &[bool]) {
    let mut marks = marks.iter();
    items.retain(|_| marks.next() == Some(&true));
}

/// Whether two predicates are equal, or are one comparison written both ways round.
pub fn is_same_test(a: &Expr, b: &Expr) -> bool {
    match (a, b) {
        (Expr::Compare { op, left, right }, Expr::Compare { op: other, left: other_left, right: other_right })
            if op.flipped() == *other && left == other_right =>
        {
            right == other_left
        }
        _ => a == b,
    }
}

/// The columns of an expansion that are the same in all projections, and their definitions.
pub fn common_columns(expand: &Expand) -> (ColumnSet, Substitution) {
    let (mut common, mut definitions) = (ColumnSet::new(), Substitution::default());
    for (position, column) in expand.columns.iter().enumerate() {
        let first = &expand.projections[0][position];
        if expand.projections.iter().all(|projection| projection[position] == *first) {
            common.insert(column.id);
            definitions.insert(column, first.clone());
        }
    }
    (common, definitions)
}
