//! Which columns of a plan determine which others, given that some columns of its tables are keys.

use super::proofs::Key;
use crate::optimizer::columns::{ColumnSet, equality, ids_of, join_key, output_ids};
use crate::optimizer::driver::Env;
use crate::plan::{Column, ColumnId, Expr, Join, JoinKind, Named, Plan};
use crate::types::Type;

/// The rows of each relation have an id of their own, which stands for a column that numbers them.
pub struct Dependencies<'a> {
    all: Vec<Dependency<'a>>,
    /// No two of the plan's rows agree on all of these.
    row: ColumnSet,
}

/// Rows that agree on `from` agree on `to`, if these are keys.
struct Dependency<'a> {
    from: Vec<ColumnId>,
    to: Vec<ColumnId>,
    keys: Vec<Key<'a>>,
}

fn list<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Vec<ColumnId> {
    columns.into_iter().map(|column| column.id).collect()
}

/// Floating-point numbers can be equal without being the same.
fn exact_column(expr: &Expr) -> Option<&Column> {
    match expr {
        Expr::Cast { input, to, kernel } if to.is_integer() && input.ty().is_integer() && &*kernel.name == "cast" => {
            exact_column(input)
        }
        _ => expr.as_column().filter(|column| !column.ty.contains(&Type::is_floating)),
    }
}

/// The keys from which it follows that no left row of a join has two matches.
pub fn matches_once<'a>(join: &'a Join, env: &Env) -> Option<Vec<Key<'a>>> {
    let own = output_ids(&join.right);
    let keys = join.conditions.iter().filter_map(|condition| exact_column(join_key(condition, &own)?.1));
    join.conditions.iter().all(Expr::is_deterministic).then_some(())?;
    Dependencies::of(&join.right, env).tell_rows_apart(&ids_of(keys), env)
}

impl<'a> Dependencies<'a> {
    pub fn of(plan: &'a Plan, env: &Env) -> Dependencies<'a> {
        let mut dependencies = Dependencies { all: Vec::new(), row: ColumnSet::new() };
        dependencies.row = dependencies.learn(plan, env).into_iter().collect();
        dependencies
    }

    fn add(&mut self, from: Vec<ColumnId>, to: Vec<ColumnId>) {
        self.all.push(Dependency { from, to, keys: Vec::new() });
    }

    /// Adds what holds for a plan, and gives the ids that tell its rows apart.
    fn learn(&mut self, plan: &'a Plan, env: &Env) -> Vec<ColumnId> {
        let row = match plan {
            Plan::Scan(scan) => {
                let row = vec![env.ids.next()];
                for (field, column) in &scan.columns {
                    let keys = vec![Key { table: &scan.table, field: *field }];
                    self.all.push(Dependency { from: vec![column.id], to: row.clone(), keys });
                }
                self.learn_tests(&scan.filters);
                row
            }
            Plan::Filter(filter) => {
                self.learn_tests(&filter.predicates);
                self.learn(&filter.input, env)
            }
            Plan::Project(project) => {
                self.learn_definitions(&project.columns);
                self.learn(&project.input, env)
            }
            // What holds for all rows holds for one row of each group.
            Plan::Aggregate(aggregate) => {
                self.learn(&aggregate.input, env);
                self.learn_definitions(&aggregate.keys);
                list(aggregate.keys.iter().map(|key| &key.column))
            }
            Plan::Join(join) => match join.kind {
                JoinKind::Inner => {
                    self.learn_tests(&join.conditions);
                    [self.learn(&join.left, env), self.learn(&join.right, env)].concat()
                }
                JoinKind::Left => {
                    let (own, matched) = (output_ids(&join.right), env.ids.next());
                    let tested = join.conditions.iter().flat_map(Expr::columns).filter(|c| !own.contains(&c.id));
                    let tested: Vec<Column> = tested.collect();
                    if let Some(keys) = matches_once(join, env) {
                        self.all.push(Dependency { from: list(&tested), to: vec![matched], keys });
                    }
                    self.add(vec![matched], own.into_iter().collect());
                    [self.learn(&join.left, env), vec![matched]].concat()
                }
                JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) | JoinKind::Single => self.learn(&join.left, env),
                JoinKind::Right | JoinKind::Full => vec![env.ids.next()],
            },
            Plan::Window(_) | Plan::Sort(_) | Plan::Limit(_) | Plan::Hint(_) | Plan::With(_) => {
                self.learn(plan.inputs().pop().expect("these have an input"), env)
            }
            _ => vec![env.ids.next()],
        };
        self.add(row.clone(), list(plan.defined_columns()));
        row
    }

    fn learn_tests(&mut self, predicates: &[Expr]) {
        for (a, b) in predicates.iter().filter_map(equality).flat_map(|(a, b)| [(a, b), (b, a)]) {
            if let Some(column) = exact_column(a).filter(|_| b.is_deterministic()) {
                self.add(list(&b.columns()), vec![column.id]);
            }
        }
    }

    fn learn_definitions(&mut self, definitions: &[Named]) {
        for Named { column, expr } in definitions.iter().filter(|named| named.expr.is_deterministic()) {
            self.add(list(&expr.columns()), vec![column.id]);
            if let Some(source) = exact_column(expr) {
                self.add(vec![column.id], vec![source.id]);
            }
        }
    }

    /// The keys from which it follows that no two rows agree on `known`.
    pub fn tell_rows_apart(&self, known: &ColumnSet, env: &Env) -> Option<Vec<Key<'a>>> {
        self.determine(known, &self.row, env)
    }

    /// The keys from which it follows that `known` determine `wanted`. None of them can be spared.
    pub fn determine(&self, known: &ColumnSet, wanted: &ColumnSet, env: &Env) -> Option<Vec<Key<'a>>> {
        let mut keys = self.derive(known, wanted, &|key| env.proofs.may_hold(key))?;
        keys.sort_by(|a, b| a.cost().total_cmp(&b.cost()));
        for position in (0..keys.len()).rev() {
            let spared = keys.remove(position);
            if self.derive(known, wanted, &|key| keys.iter().any(|other| other.id() == key.id())).is_none() {
                keys.insert(position, spared);
            }
        }
        Some(keys)
    }

    /// Follows dependencies until `wanted` is known, and gives the keys that it used on the way.
    fn derive(&self, known: &ColumnSet, wanted: &ColumnSet, holds: &dyn Fn(Key) -> bool) -> Option<Vec<Key<'a>>> {
        let (mut known, mut open, mut keys) = (known.clone(), self.all.iter().collect::<Vec<_>>(), Vec::new());
        while !wanted.is_subset(&known) {
            let is_ready = |dependency: &mut &Dependency| dependency.from.iter().all(|id| known.contains(id));
            let mut ready: Vec<_> = open.extract_if(.., is_ready).collect();
            if ready.is_empty() {
                return None;
            }
            // Asking about a key takes time, and integers are the quickest to prove.
            ready.sort_by_key(|next| next.keys.iter().map(|key| 1 + u8::from(!key.is_integer())).max());
            for next in ready {
                if !next.to.iter().all(|id| known.contains(id)) && next.keys.iter().all(|&key| holds(key)) {
                    known.extend(next.to.iter().copied());
                    keys.extend(&next.keys);
                }
            }
        }
        Some(keys)
    }
}
