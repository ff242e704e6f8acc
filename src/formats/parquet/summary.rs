//! What footers prove about a whole column, so that `count`, `min` and `max` need no pages.

use super::ParquetTable;
use super::bounds::{Bound, Bounds};
use super::column::Morsel;
use super::schema::check_readable;
use crate::plan::ExactSummary;
use crate::types::{Scalar, Type};

impl ParquetTable {
    pub(super) fn summarize(&self, field: usize) -> ExactSummary {
        let groups = self.groups();
        let counts: Option<Vec<u64>> = groups.iter().map(|group| self.values_in(group, field)).collect();
        let Some(counts) = counts else { return ExactSummary::default() };
        let with_values = groups.iter().zip(&counts).filter(|(_, values)| **values > 0);
        let ranges: Option<Vec<_>> = with_values.map(|(group, _)| self.extremes_in(group, field)).collect();
        let ty = &self.fields[field].ty;
        let extremes = ranges.and_then(|ranges| match Bound::covering(&ranges) {
            Some((low, high)) => low.to_scalar(ty).zip(high.to_scalar(ty)),
            None => Some((Scalar::null(ty.clone()), Scalar::null(ty.clone()))),
        });
        ExactSummary { values: Some(counts.iter().sum()), extremes }
    }

    /// How many rows of a row group are not NULL.
    fn values_in(&self, group: &Morsel, field: usize) -> Option<u64> {
        let (member, rows) = (&self.members[group.file], group.rows.len() as u64);
        if member.layout.columns[field].is_none() {
            return Some(0);
        }
        let (column, chunk) = member.flat_chunk(group.group, field)?;
        // A scan of a column that has another type may fail, and then so must this.
        check_readable(column, &self.fields[field]).ok()?;
        match (&column.field.ty, column.is_optional) {
            (Type::Null, _) => Some(0),
            (_, true) => rows.checked_sub(chunk.statistics.nulls?),
            (_, false) => Some(rows),
        }
    }

    /// The least and greatest values of a row group, if its statistics say that they are values and not just bounds.
    fn extremes_in(&self, group: &Morsel, field: usize) -> Option<(Bound<'_>, Bound<'_>)> {
        let (member, ty) = (&self.members[group.file], &self.fields[field].ty);
        let (column, chunk) = member.flat_chunk(group.group, field)?;
        let bounds = Bounds::new(member, column, ty, chunk.statistics, group.rows.len());
        let is_value = |bound: Bound| match bound {
            // Writers give either zero the sign that makes the range wider.
            Bound::Float(value) => value != 0.0,
            Bound::Bytes(bytes) => *ty == Type::Binary || str::from_utf8(bytes).is_ok(),
            Bound::Integer(_) => true,
        };
        let is_exact = chunk.statistics.are_exact == [true; 2] && !bounds.may_have_nan;
        bounds.range.filter(|&(low, high)| is_exact && is_value(low) && is_value(high))
    }
}
