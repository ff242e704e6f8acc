//! What one task computes: a physical plan whose leaves are parts of tables, and blocks of earlier stages.

use std::iter::Sum;
use std::ops::Add;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Block;
use crate::formats::Part;
use crate::physical::{Aggregate, FilterId, Operator, Plan};
use crate::plan::{Column, Expr};

#[derive(Serialize, Deserialize)]
pub struct Work {
    pub step: Step,
    pub inputs: Vec<Arc<Work>>,
    pub output: Vec<Column>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Step {
    Run(Operator),
    /// Gives the keys, and the state of each aggregate in place of its result.
    PartialAggregate(Aggregate),
    /// Takes what a partial aggregate gives.
    FinalAggregate(Aggregate),
    Scan(Box<Scan>),
    Read(Read),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Scan {
    pub part: Part,
    pub columns: Vec<(usize, Column)>,
    pub filters: Vec<Expr>,
    pub runtime_filters: Vec<(FilterId, Column)>,
    pub size: Size,
    /// The scan of the whole table, which keeps a warehouse's files for as long as it is held.
    #[serde(skip)]
    pub whole: Option<Arc<Plan>>,
}

/// These positions among the columns of some blocks.
#[derive(Clone, Serialize, Deserialize)]
pub struct Read {
    /// `None` for rows that the driver holds.
    pub stage: Option<usize>,
    pub blocks: Vec<Stored>,
    pub columns: Vec<Column>,
    pub positions: Vec<usize>,
}

/// A block as a plan names it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    /// Unique in a query.
    pub id: usize,
    #[serde(skip)]
    pub size: Size,
    #[serde(skip)]
    pub block: Option<Block>,
}

/// That of blocks is measured, and that of a scan estimated.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Size {
    pub rows: f64,
    pub bytes: f64,
}

impl Size {
    /// A guess for so many rows of these columns.
    pub fn of_rows(rows: f64, columns: &[Column]) -> Size {
        let width = |column: &Column| column.ty.to_arrow().primitive_width().map_or(24, |width| width.min(8));
        Size { rows, bytes: rows * columns.iter().map(width).sum::<usize>() as f64 }
    }

    pub fn scaled(self, factor: f64) -> Size {
        Size { rows: self.rows * factor, bytes: self.bytes * factor }
    }
}

impl Add for Size {
    type Output = Size;

    fn add(self, other: Size) -> Size {
        Size { rows: self.rows + other.rows, bytes: self.bytes + other.bytes }
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Size>>(sizes: I) -> Size {
        sizes.fold(Size::default(), Size::add)
    }
}

impl Work {
    pub fn new(step: Step, inputs: impl IntoIterator<Item = Arc<Work>>, output: &[Column]) -> Arc<Work> {
        Arc::new(Work { step, inputs: inputs.into_iter().collect(), output: output.to_vec() })
    }

    /// Visits each step before its inputs.
    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(&'a Step)) {
        visit(&self.step);
        self.inputs.iter().for_each(|input| input.visit(visit));
    }

    /// That of what its leaves read.
    pub fn size(&self) -> Size {
        match &self.step {
            Step::Scan(scan) => scan.size,
            Step::Read(read) => read.blocks.iter().map(|stored| stored.size).sum(),
            Step::Run(Operator::Values(rows)) => Size::of_rows(rows.len() as f64, &self.output),
            _ => self.inputs.iter().map(|input| input.size()).sum(),
        }
    }

    /// Whether any number of tasks could compute it, each with the same rows and with little more work than reading.
    pub fn is_repeatable(&self) -> bool {
        let steady = |exprs: &[Expr]| exprs.iter().all(Expr::is_deterministic);
        let is_repeatable = match &self.step {
            Step::Read(_) | Step::FinalAggregate(_) | Step::Run(Operator::Union) => true,
            Step::Scan(scan) => steady(&scan.filters),
            Step::Run(Operator::Project(exprs) | Operator::Filter(exprs)) => steady(exprs),
            Step::Run(Operator::Values(rows)) => rows.iter().all(|row| steady(row)),
            Step::Run(Operator::Join(join)) => {
                !join.condition.keys.is_empty() && join.membership.is_none() && steady(&join.condition.residual)
            }
            _ => false,
        };
        is_repeatable && self.inputs.iter().all(|input| input.is_repeatable())
    }

    /// Whether it only passes on rows that are stored in columns, which is quicker to do again than to keep them.
    pub fn is_cheap(&self) -> bool {
        let is_cheap = match &self.step {
            Step::Read(_) | Step::Run(Operator::Union) => true,
            Step::Scan(scan) => scan.part.is_columnar() && scan.filters.is_empty(),
            Step::Run(Operator::Project(exprs)) => exprs.iter().all(|expr| expr.as_column().is_some()),
            _ => false,
        };
        is_cheap && self.inputs.iter().all(|input| input.is_cheap())
    }

    /// The runtime filters that its scans could use, and that none of its own joins makes.
    pub fn wanted_filters(&self) -> Vec<FilterId> {
        let (mut wanted, mut made) = (Vec::new(), Vec::new());
        self.visit(&mut |step| match step {
            Step::Scan(scan) => wanted.extend(scan.runtime_filters.iter().map(|(id, _)| *id)),
            Step::Run(Operator::Join(join)) => made.extend(join.filters.iter().map(|filter| filter.id)),
            _ => {}
        });
        wanted.retain(|id| !made.contains(id));
        wanted
    }
}
