//! AND, OR, IN, CASE and COALESCE, whose operands are computed only for the rows that are still undecided.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use super::compile::NodeId;
use super::frame::{Frame, booleans};
use crate::error::Result;
use crate::vector::{Coded, Comparison, Vector, compare, filled, gather, is_bytes, set_rows};

/// The value of an operand, for all rows or for those listed.
struct Partial {
    value: Vector,
    rows: Option<Vec<u32>>,
}

impl Partial {
    /// The rows of the frame at which the value is `wanted`.
    fn rows_that_are(&self, wanted: bool, frame_rows: usize) -> BooleanBuffer {
        let bits = self.value.rows_that_are(wanted);
        let Some(rows) = &self.rows else { return bits };
        let mut spread = BooleanBufferBuilder::new(frame_rows);
        spread.append_n(frame_rows, false);
        bits.set_indices().for_each(|position| spread.set_bit(rows[position] as usize, true));
        spread.finish()
    }
}

impl Frame<'_> {
    /// Computes a node for at least the `needed` rows; `None` if there are none. Picking rows costs more than a
    /// harmless node does for most of them.
    fn partial(&self, id: NodeId, needed: &BooleanBuffer) -> Result<Option<Partial>> {
        Ok(match needed.count_set_bits() {
            0 => None,
            count if count == self.rows || (count * 4 > self.rows && self.node(id).is_harmless) => {
                Some(Partial { value: self.value(id)?, rows: None })
            }
            _ => {
                let rows = set_rows(needed);
                Some(Partial { value: self.value_at(id, &rows)?, rows: Some(rows) })
            }
        })
    }

    pub fn all_true(&self, predicates: &[NodeId]) -> Result<BooleanBuffer> {
        let mut passing = filled(self.rows, true);
        for &predicate in predicates {
            let Some(partial) = self.partial(predicate, &passing)? else { break };
            passing = &passing & &partial.rows_that_are(true, self.rows);
        }
        Ok(passing)
    }

    /// AND if `decisive` is false, and OR if it is true.
    pub fn connective(&self, operands: &[NodeId], decisive: bool) -> Result<Vector> {
        let (mut undecided, mut all_known) = (filled(self.rows, true), filled(self.rows, true));
        for &operand in operands {
            let Some(partial) = self.partial(operand, &undecided)? else { break };
            undecided = &undecided & &!&partial.rows_that_are(decisive, self.rows);
            if partial.value.nulls().is_some() {
                all_known = &all_known & &partial.rows_that_are(!decisive, self.rows);
            }
        }
        let decided = !&undecided;
        let known = &decided | &all_known;
        Ok(booleans(if decisive { decided } else { undecided }, Some(known)))
    }

    pub fn in_list(&self, value: &Vector, items: &[NodeId]) -> Result<Vector> {
        let (mut undecided, mut absent) = (filled(self.rows, true), filled(self.rows, true));
        for &item in items {
            let Some(Partial { value: item, rows }) = self.partial(item, &undecided)? else { break };
            let sought = rows.as_ref().map_or(Ok(value.clone()), |rows| value.take(rows))?;
            let equal = Partial { value: compare(Comparison::Eq, &sought, &item)?, rows };
            undecided = &undecided & &!&equal.rows_that_are(true, self.rows);
            absent = &absent & &equal.rows_that_are(false, self.rows);
        }
        let found = !&undecided;
        Ok(booleans(found.clone(), Some(&found | &absent)))
    }

    pub fn case(&self, operands: &[NodeId]) -> Result<Vector> {
        let (mut undecided, mut pieces) = (filled(self.rows, true), Pieces::new(self.rows));
        for pair in operands.chunks_exact(2) {
            let Some(condition) = self.partial(pair[0], &undecided)? else { break };
            let chosen = &undecided & &condition.rows_that_are(true, self.rows);
            undecided = &undecided & &!&chosen;
            let rows = set_rows(&chosen);
            if !rows.is_empty() {
                pieces.add(self.value_at(pair[1], &rows)?, &rows);
            }
        }
        let rows = set_rows(&undecided);
        if !rows.is_empty() || self.rows == 0 {
            pieces.add(self.value_at(operands[operands.len() - 1], &rows)?, &rows);
        }
        pieces.assemble()
    }

    pub fn coalesce(&self, operands: &[NodeId]) -> Result<Vector> {
        let (mut rows, mut pieces) = ((0..self.rows as u32).collect::<Vec<_>>(), Pieces::new(self.rows));
        for &operand in operands {
            let value = self.value_at(operand, &rows)?;
            let nulls = value.nulls();
            pieces.add(value, &rows);
            let Some(nulls) = nulls else { break };
            rows = gather(&rows, &set_rows(&!nulls.inner()));
        }
        pieces.assemble()
    }
}

/// The values of different rows, to be put in row order. A later piece overrides an earlier one.
struct Pieces {
    values: Vec<Vector>,
    /// For each row, its position in the values end to end. A constant takes one position.
    positions: Vec<u32>,
    length: u32,
}

impl Pieces {
    fn new(rows: usize) -> Pieces {
        Pieces { values: Vec::new(), positions: vec![0; rows], length: 0 }
    }

    fn add(&mut self, value: Vector, rows: &[u32]) {
        let step = u32::from(!matches!(value, Vector::Constant { .. }));
        (0..).zip(rows).for_each(|(index, &row)| self.positions[row as usize] = self.length + index * step);
        self.length += if step == 0 { 1 } else { rows.len() as u32 };
        self.values.push(value);
    }

    fn assemble(mut self) -> Result<Vector> {
        if self.values.len() == 1 {
            return Ok(self.values.remove(0));
        }
        let shorten =
            |value: &Vector| if let Vector::Constant { .. } = value { value.slice(0, 1) } else { value.clone() };
        let values: Vec<Vector> = self.values.iter().map(shorten).collect();
        let all = Vector::concat(&values.iter().collect::<Vec<_>>())?;
        if all.len() == values.len() && is_bytes(&all.data_type()) {
            return Ok(Vector::Coded(Coded { codes: self.positions.into(), values: all.to_array()? }));
        }
        all.take(&self.positions)
    }
}
