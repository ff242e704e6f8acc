//! The least and the greatest value, and the boolean aggregates that amount to them.

use std::mem;

use arrow::array::ArrayRef;
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::DataType;

use super::pick::{self, Rule};
use super::scatter::scatter;
use super::{Accumulator, Aggregator, Frames, Groups, arguments};
use crate::error::Result;
use crate::functions::{Call, Definition, Function};
use crate::types::Type;
use crate::vector::{Ordinals, Vector, float_ordinal, has_ordinals, simd};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["min"],
        params: "expr",
        doc: "The least value that is not NULL.",
        examples: &[("min(x) FROM VALUES 'pear', NULL, 'fig' AS t(x)", "fig")],
        definition: Definition::Aggregate(|call| bind(call, Rule::Least)),
    },
    Function {
        names: &["max"],
        params: "expr",
        doc: "The greatest value. NaN is above all numbers.",
        examples: &[("max(x) FROM VALUES 3, NULL, 8 AS t(x)", "8")],
        definition: Definition::Aggregate(|call| bind(call, Rule::Greatest)),
    },
    Function {
        names: &["bool_and", "every"],
        params: "expr",
        doc: "Whether all the values that are not NULL are true; NULL if there are none.",
        examples: &[("bool_and(x > 0) FROM VALUES 3, NULL, 0 AS t(x)", "false")],
        definition: Definition::Aggregate(|call| call.coerce(0, &Type::Boolean).and_then(|()| bind(call, Rule::Least))),
    },
    Function {
        names: &["bool_or", "any", "some"],
        params: "expr",
        doc: "Whether any value is true; NULL if all are NULL.",
        examples: &[("bool_or(x > 0) FROM VALUES 3, NULL, 0 AS t(x)", "true")],
        definition: Definition::Aggregate(|call| {
            call.coerce(0, &Type::Boolean).and_then(|()| bind(call, Rule::Greatest))
        }),
    },
];

fn bind(call: &mut Call, rule: Rule) -> Result<Aggregator> {
    let layout = arguments::orderable(call, 0)?.to_arrow();
    if !has_ordinals(&layout) {
        return Ok(pick::aggregator(call.types(), rule, true).ignoring_duplicates());
    }
    let flip = if rule == Rule::Least { 0 } else { !0 };
    let create = move || Extreme { least: Vec::new(), saw_empty: Vec::new(), flip, layout: layout.clone() };
    Ok(Aggregator::new(call.ty(0), create).ignoring_duplicates())
}

/// Unlike a key's ordinals, these keep -0.0 apart from 0.0, so that the result is one of the values.
fn ordinals(column: &Vector) -> Result<ScalarBuffer<i64>> {
    let ordinal = |value: f64| float_ordinal(value) - i64::from(value.to_bits() == (-0.0f64).to_bits());
    if !column.data_type().is_floating() {
        return Ok(arguments::ordinals(column)?.values);
    }
    let doubles = arguments::to_doubles(column)?;
    let mut ordinals = vec![0; doubles.len()];
    simd(
        #[inline(always)]
        || ordinals.iter_mut().zip(doubles.values()).for_each(|(slot, &value)| *slot = ordinal(value)),
    );
    Ok(ordinals.into())
}

/// The slot of a group without values.
const EMPTY: i64 = i64::MAX;

struct Extreme {
    /// The least ordinal of each group, after `flip`.
    least: Vec<i64>,
    /// The groups that have had [`EMPTY`] itself as a value. It is so rare that this usually has no entries.
    saw_empty: Vec<bool>,
    /// All ones for a maximum, since inverting the bits reverses the order.
    flip: i64,
    layout: DataType,
}

impl Extreme {
    fn holds_empty(&self, values: &[i64]) -> bool {
        let empty = EMPTY ^ self.flip;
        let reaches_it = self.layout.primitive_width() == Some(size_of::<i64>()) && !self.layout.is_floating();
        reaches_it
            && simd(
                #[inline(always)]
                || values.iter().fold(false, |found, &value| found | (value == empty)),
            )
    }
}

impl Accumulator for Extreme {
    fn grow(&mut self, groups: usize) {
        self.least.resize(groups.max(self.least.len()), EMPTY);
    }

    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        let (values, nulls, flip) = (ordinals(&args[0])?, args[0].nulls(), self.flip);
        let add = |least: i64, value: i64| least.min(value ^ flip);
        scatter(&mut self.least, (&values, nulls.as_ref()), groups, EMPTY, add, i64::min);
        if self.holds_empty(&values) {
            self.saw_empty.resize(self.least.len(), false);
            groups.for_each(nulls.as_ref(), |_, group| self.saw_empty[group] = true);
        }
        Ok(())
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        self.update(&[states.clone().into()], groups)
    }

    fn update_frames(&mut self, args: &[Vector], frames: Frames) -> Result<bool> {
        let (values, nulls, flip) = (&ordinals(&args[0])?[..], args[0].nulls(), self.flip);
        self.least = frames.fold(nulls.as_ref(), EMPTY, |row| values[row] ^ flip, i64::min);
        if self.holds_empty(values) {
            self.saw_empty = frames.fold(nulls.as_ref(), false, |_| true, |a, b| a | b);
        }
        Ok(true)
    }

    fn export(&mut self) -> Result<ArrayRef> {
        self.finish()?.to_array()
    }

    fn finish(&mut self) -> Result<Vector> {
        let (mut least, saw_empty) = (mem::take(&mut self.least), mem::take(&mut self.saw_empty));
        let seen = |group: usize| least[group] != EMPTY || saw_empty.get(group) == Some(&true);
        let nulls = NullBuffer::new(BooleanBuffer::collect_bool(least.len(), seen));
        least.iter_mut().for_each(|ordinal| *ordinal ^= self.flip);
        // The slots of NULLs count toward the bound of a narrow decimal.
        (!nulls.inner()).set_indices().for_each(|group| least[group] = 0);
        let nulls = (nulls.null_count() > 0).then_some(nulls);
        Ok(Ordinals { values: least.into(), nulls }.into_vector(&self.layout))
    }

    fn bytes(&self) -> usize {
        self.least.capacity() * size_of::<i64>() + self.saw_empty.capacity()
    }
}
