//! Where the columns of a plan come from, and which of them carry event time.

use hashbrown::HashMap;

use crate::config::Config;
use crate::functions::collections::extract;
use crate::functions::conditional::fixed_microseconds;
use crate::plan::{Bound, Column, ColumnId, Expr, Plan, list};

/// A longer origin is replaced by its checksum, or a chain of projections could double it at each step.
const LONGEST_ORIGIN: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// An event time that a watermark follows.
    Instant,
    /// A tumbling or sliding window of this length in microseconds, which is over such a time if it `closes`.
    Window { length: i64, closes: bool },
    /// A session over such a time.
    Session,
}

#[derive(Default)]
pub struct Lineage {
    /// What computed columns stand for, in the names of the sources' columns.
    origins: HashMap<ColumnId, String>,
    timings: HashMap<ColumnId, Timing>,
}

impl Lineage {
    pub fn set(&mut self, column: &Column, timing: Timing) {
        self.timings.insert(column.id, timing);
    }

    pub fn forget_timing(&mut self, column: &Column) {
        self.timings.remove(&column.id);
    }

    /// Takes in the columns that a node defines.
    pub fn learn(&mut self, node: &Plan, config: &Config) {
        match node {
            Plan::Project(project) => {
                project.columns.iter().for_each(|it| self.define(&it.column, std::slice::from_ref(&it.expr)))
            }
            Plan::Scan(scan) => {
                let names =
                    scan.columns.iter().filter_map(|(field, column)| Some((column, scan.table.fields().get(*field)?)));
                self.origins.extend(names.map(|(column, field)| (column.id, field.name.to_lowercase())));
            }
            Plan::Expand(expand) => {
                for (position, column) in expand.columns.iter().enumerate() {
                    self.define(column, &Vec::from_iter(expand.projections.iter().map(|row| row[position].clone())));
                }
            }
            Plan::Union(union) => {
                for (position, column) in union.columns.iter().enumerate() {
                    self.define(
                        column,
                        &Vec::from_iter(union.branches.iter().map(|it| it.columns[position].clone().into())),
                    );
                }
            }
            Plan::Generate(generate) if &*generate.function.name == "time_windows" => {
                let (args, window) = (&generate.args, &generate.columns[0]);
                let constants =
                    args[1..].iter().map(|arg| fixed_microseconds(crate::eval::constant(arg).ok()?, config).ok()?);
                let Some(lengths) = constants.collect::<Option<Vec<i64>>>() else { return };
                self.name(window, format!("window({}, {})", self.describe(&args[0]), list(&lengths)));
                self.set(
                    window,
                    Timing::Window { length: lengths[0], closes: self.timing(&args[0]) == Some(Timing::Instant) },
                );
            }
            Plan::Generate(generate) => {
                let call = format!("{}({})", generate.function.name, self.describe_all(&generate.args));
                (0..)
                    .zip(&generate.columns)
                    .for_each(|(position, column)| self.name(column, format!("{call}[{position}]")));
            }
            _ => {}
        }
    }

    /// Notes that each row of `column` comes from one of `sources`.
    pub fn define(&mut self, column: &Column, sources: &[Expr]) {
        self.name(column, self.describe_all(sources));
        let mut timings = sources.iter().map(|source| self.timing(source));
        let first = timings.next().flatten();
        if let Some(timing) = first.filter(|_| timings.all(|other| other == first)) {
            self.set(column, timing);
        }
    }

    pub fn name(&mut self, column: &Column, origin: String) {
        let is_long = origin.len() > LONGEST_ORIGIN;
        self.origins
            .insert(column.id, if is_long { format!("<{:08x}>", crc32fast::hash(origin.as_bytes())) } else { origin });
    }

    /// An expression as a text that is the same in each run, whatever its columns are called on the way.
    pub fn describe(&self, expr: &Expr) -> String {
        let mut expr = expr.clone();
        self.anonymize(&mut expr);
        expr.to_string().replace(&ColumnId(0).to_string(), "")
    }

    pub fn describe_all<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> String {
        Vec::from_iter(exprs.into_iter().map(|expr| self.describe(expr))).join(", ")
    }

    fn anonymize(&self, expr: &mut Expr) {
        let rename = |column: &mut Column| {
            column.name = self.origins.get(&column.id).map_or(column.name.clone(), |origin| origin.as_str().into());
            column.id = ColumnId(0);
        };
        match expr {
            Expr::Column(column) => rename(column),
            Expr::Lambda { parameters, .. } => parameters.iter_mut().for_each(rename),
            Expr::Subquery(subquery) => subquery.id = ColumnId(0),
            _ => {}
        }
        expr.children_mut().into_iter().for_each(|child| self.anonymize(child));
    }

    pub fn timing(&self, expr: &Expr) -> Option<Timing> {
        match expr {
            Expr::Column(column) => self.timings.get(&column.id).copied(),
            // This is `window_time`.
            Expr::Call { function, args } if &*function.name == "-" => {
                let [end @ Expr::Call { args: window, .. }, step] = &args[..] else { return None };
                let closes =
                    matches!(self.timing(window.first()?)?, Timing::Window { closes: true, .. } | Timing::Session);
                let is_last_instant =
                    closes && *end == bound(&window[0], END) && step.as_literal()?.stored_integer() == Some(1);
                is_last_instant.then_some(Timing::Instant)
            }
            _ => None,
        }
    }

    /// The event time after which no more rows have this key.
    pub fn closes_at(&self, key: &Expr) -> Option<Expr> {
        match self.timing(key)? {
            Timing::Instant => Some(key.clone()),
            Timing::Window { closes: false, .. } => None,
            Timing::Window { .. } | Timing::Session => Some(bound(key, END)),
        }
    }
}

pub const START: usize = 0;
pub const END: usize = 1;

/// The start or the end of a window.
pub fn bound(window: &Expr, field: usize) -> Expr {
    let function = Bound::new("getfield", extract(window.ty(), field));
    Expr::Call { function, args: vec![window.clone(), Expr::literal(field as i32)] }
}
