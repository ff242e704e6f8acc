//! Counting rows.

use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array};
use arrow::buffer::NullBuffer;

use super::frames::counts_before;
use super::scatter::scatter;
use super::{Accumulator, Aggregator, Frames, Groups};
use crate::error::Result;
use crate::functions::{Definition, Function};
use crate::types::Type;
use crate::vector::{Native, Vector, simd};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["count"],
        params: "expr...",
        doc: "Counts the rows in which no argument is NULL; `count(*)` counts all rows.",
        examples: &[("count(*), count(x) FROM VALUES 4, NULL, 4 AS t(x)", "3\t2")],
        definition: Definition::Aggregate(|_| Ok(Aggregator::new(Type::BigInt, Count::default))),
    },
    Function {
        names: &["count_if"],
        params: "condition",
        doc: "Counts the rows for which the condition is true.",
        examples: &[("count_if(x > 3) FROM VALUES 4, NULL, 2 AS t(x)", "1")],
        definition: Definition::Aggregate(|call| {
            call.coerce(0, &Type::Boolean)?;
            Ok(Aggregator::new(Type::BigInt, Count::default).preparing(|args| {
                let is_true = args[0].rows_that_are(true);
                Ok(vec![Vector::Flat(Arc::new(BooleanArray::new(is_true.clone(), Some(is_true.into()))))])
            }))
        }),
    },
];

/// Marks as NULL the rows in which any argument is.
pub fn any_nulls(args: &[Vector]) -> Option<NullBuffer> {
    args.iter().fold(None, |nulls, arg| NullBuffer::union(nulls.as_ref(), arg.nulls().as_ref()))
}

#[derive(Default)]
pub struct Count(Vec<i64>);

/// Counts for up to eight groups in the bytes of a word, which needs no stores and so is done many rows at a time.
fn count_in_bytes(counts: &mut [i64], ids: &[u32]) {
    // The most rows that fill whole SIMD loops and cannot overflow a byte.
    const BLOCK: usize = 240;
    simd(
        #[inline(always)]
        || {
            for block in ids.chunks(BLOCK) {
                let packed: u64 = block.iter().map(|&id| 1u64.wrapping_shl(id * 8)).sum();
                counts.iter_mut().zip(packed.to_le_bytes()).for_each(|(count, added)| *count += i64::from(added));
            }
        },
    );
}

impl Accumulator for Count {
    fn grow(&mut self, groups: usize) {
        self.0.resize(groups.max(self.0.len()), 0);
    }

    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        match (groups, any_nulls(args)) {
            (Groups::Single(rows), nulls) => self.0[0] += (rows - nulls.map_or(0, |nulls| nulls.null_count())) as i64,
            (Groups::Each(ids), None) if self.0.len() <= size_of::<u64>() => count_in_bytes(&mut self.0, ids),
            (_, nulls) => {
                let rows = vec![(); groups.rows()];
                scatter(&mut self.0, (&rows, nulls.as_ref()), groups, 0, |count, ()| count + 1, |a, b| a + b);
            }
        }
        Ok(())
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        let (counts, added) = (&mut self.0[..], &i64::values(states)[..]);
        groups.for_each(None, |row, group| counts[group] += added[row]);
        Ok(())
    }

    fn update_frames(&mut self, args: &[Vector], frames: Frames) -> Result<bool> {
        self.0 = match any_nulls(args) {
            None => frames.iter().map(|rows| rows.len() as i64).collect(),
            Some(nulls) => {
                let before = counts_before(nulls.inner());
                frames.iter().map(|rows| (before[rows.end] - before[rows.start]).into()).collect()
            }
        };
        Ok(true)
    }

    fn export(&mut self) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from(mem::take(&mut self.0))))
    }

    fn finish(&mut self) -> Result<Vector> {
        self.export().map(Vector::Flat)
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<i64>()
    }
}
