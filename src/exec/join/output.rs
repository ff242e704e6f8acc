//! Putting a join's output columns together from its two sides.

use arrow::array::{ArrayRef, new_null_array};
use arrow::buffer::ScalarBuffer;
use hashbrown::HashMap;

use super::table::JoinTable;
use crate::error::Result;
use crate::plan::Column;
use crate::vector::{Batch, Vector};

pub struct Output {
    /// Where each column comes from, and its NULL.
    columns: Vec<(Origin, ArrayRef)>,
}

#[derive(Clone, Copy)]
enum Origin {
    Probe(usize),
    Table(usize),
    Mark,
}

/// The rows to output. A part that is missing gives NULLs.
#[derive(Default)]
pub struct Rows<'a> {
    pub count: usize,
    /// A batch, and which of its rows if not all.
    pub probe: Option<(&'a Batch, Option<&'a [u32]>)>,
    pub table: Option<(&'a JoinTable, &'a ScalarBuffer<u32>)>,
    pub mark: Option<Vector>,
}

impl Output {
    pub fn new(output: &[Column], probe: &[Column], held: &[Column]) -> Output {
        let probe = probe.iter().zip((0..).map(Origin::Probe));
        let origins: HashMap<&Column, Origin> = probe.chain(held.iter().zip((0..).map(Origin::Table))).collect();
        let column =
            |c: &Column| (origins.get(c).copied().unwrap_or(Origin::Mark), new_null_array(&c.ty.to_arrow(), 1));
        Output { columns: output.iter().map(column).collect() }
    }

    pub fn batch(&self, rows: Rows) -> Result<Batch> {
        if rows.count == 0 {
            return Ok(Batch::default());
        }
        let column = |(origin, null): &(Origin, ArrayRef)| match (*origin, rows.probe, rows.table, &rows.mark) {
            (Origin::Probe(position), Some((batch, None)), ..) => Ok(batch.columns[position].clone()),
            (Origin::Probe(position), Some((batch, Some(rows))), ..) => batch.columns[position].take(rows),
            (Origin::Table(position), _, Some((table, rows)), _) => table.fetch(position, rows),
            (Origin::Mark, _, _, Some(mark)) => Ok(mark.clone()),
            _ => Ok(Vector::Constant { value: null.clone(), rows: rows.count }),
        };
        Ok(Batch::new(self.columns.iter().map(column).collect::<Result<_>>()?, rows.count))
    }

    /// The probe rows at `rows`, which ascend and do not repeat, beside these rows of a table or beside NULLs.
    pub fn kept(&self, batch: &Batch, rows: &[u32], table: Option<(&JoinTable, &ScalarBuffer<u32>)>) -> Result<Batch> {
        let probe = Some((batch, (rows.len() < batch.rows).then_some(rows)));
        self.batch(Rows { count: rows.len(), probe, table, mark: None })
    }
}
