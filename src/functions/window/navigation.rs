//! Functions that fetch a value from another row.

use arrow::array::new_null_array;

use super::{Reach, Runs, WindowInput, WindowKernel};
use crate::error::{Result, bail};
use crate::functions::aggregate::{Kept, ignores_nulls};
use crate::functions::{Call, Definition, Function};
use crate::types::Type;
use crate::vector::Vector;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["lag"],
        params: "input, offset?, default?, ignoreNulls?",
        doc: "The value `offset` rows earlier in the partition (1 unless given), or `default` if there is no such row. \
              With IGNORE NULLS, rows where the value is NULL are not counted.",
        examples: &[("lag(x, 1, 0) OVER (ORDER BY x) FROM VALUES 5, 7, 9 AS t(x) ORDER BY x", "0\n5\n7")],
        definition: Definition::Window(|call| bind_shift(call, -1)),
    },
    Function {
        names: &["lead"],
        params: "input, offset?, default?, ignoreNulls?",
        doc: "As `lag`, for a later row.",
        examples: &[("lead(x, 2) OVER (ORDER BY x) FROM VALUES 5, 7, 9 AS t(x) ORDER BY x", "9\nNULL\nNULL")],
        definition: Definition::Window(|call| bind_shift(call, 1)),
    },
    Function {
        names: &["nth_value"],
        params: "input, offset, ignoreNulls?",
        doc: "The value in that row of the frame, counting from 1, or NULL if the frame is shorter. With IGNORE NULLS, \
              rows where the value is NULL are not counted.",
        examples: &[("nth_value(x, 2) OVER (ORDER BY x) FROM VALUES 5, 7, 9 AS t(x) ORDER BY x", "NULL\n7\n7")],
        definition: Definition::Window(bind_nth_value),
    },
];

fn offset(call: &mut Call) -> Result<i64> {
    if call.count() == 1 {
        return Ok(1);
    }
    call.coerce(1, &Type::Int)?;
    match call.require_constant(1)?.as_i64() {
        Some(offset) => Ok(offset),
        None => bail!(DATATYPE_MISMATCH, "the offset of `{}` must not be NULL", call.name),
    }
}

fn bind_shift(call: &mut Call, direction: i64) -> Result<WindowKernel> {
    let (ty, shift) = (call.ty(0), offset(call)? * direction);
    call.coerce(2, &ty)?;
    let skips_nulls = ignores_nulls(call, 3)? && shift != 0;
    let reach = Reach::Neighbours { shift, skips_nulls };
    Ok(WindowKernel::new(ty, reach, move |&WindowInput { args, partitions, .. }| {
        let default = Fallback::new(args.get(2), &args[0]);
        let slots = match args[0].nulls().filter(|_| skips_nulls) {
            Some(nulls) => shift_among(&Kept::new(nulls.inner()), partitions, shift, &default),
            None => partitions.map_rows(|rows, row| {
                let target = i64::from(row) + shift;
                if (rows.start.into()..rows.end.into()).contains(&target) { target as u32 } else { default.slot(row) }
            }),
        };
        default.fetch(&args[0], &slots)
    }))
}

fn shift_among(kept: &Kept, partitions: Runs, shift: i64, default: &Fallback) -> Vec<u32> {
    partitions.map_rows(|rows, row| {
        let target = if shift < 0 { kept.before(row) as i64 + shift } else { kept.before(row + 1) as i64 + shift - 1 };
        let is_inside = (kept.before(rows.start) as i64..kept.before(rows.end) as i64).contains(&target);
        if is_inside { kept.rows[target as usize] } else { default.slot(row) }
    })
}

fn bind_nth_value(call: &mut Call) -> Result<WindowKernel> {
    let (skipped, skips_nulls) = (offset(call)? - 1, ignores_nulls(call, 2)?);
    let Ok(skipped) = usize::try_from(skipped) else {
        bail!(DATATYPE_MISMATCH, "the offset of `nth_value` must be positive");
    };
    let reach = Reach::InFrame { skipped, skips_nulls };
    let kernel = WindowKernel::new(call.ty(0), reach, move |&WindowInput { args, frames, .. }| {
        let null = Fallback::new(None, &args[0]);
        let kept = args[0].nulls().filter(|_| skips_nulls).map(|nulls| Kept::new(nulls.inner()));
        let slots = frames.iter().map(|mut rows| match &kept {
            None => rows.nth(skipped).map(|row| row as u32),
            Some(kept) => kept.rows[kept.before(rows.start as u32)..kept.before(rows.end as u32)].get(skipped).copied(),
        });
        null.fetch(&args[0], &slots.map(|slot| slot.unwrap_or(null.slot(0))).collect::<Vec<_>>())
    });
    Ok(WindowKernel { uses_frame: true, ..kernel })
}

/// The results of rows that have no other row to fetch from. Their slots follow those of the input's values.
struct Fallback {
    values: Vector,
    first_slot: u32,
    /// Zero if one value serves all rows.
    mask: u32,
}

impl Fallback {
    fn new(default: Option<&Vector>, input: &Vector) -> Fallback {
        let (values, mask) = match default {
            None => (new_null_array(&input.data_type(), 1).into(), 0),
            Some(Vector::Constant { value, .. }) => (value.clone().into(), 0),
            Some(column) => (column.clone(), u32::MAX),
        };
        Fallback { values, first_slot: input.len() as u32, mask }
    }

    #[inline]
    fn slot(&self, row: u32) -> u32 {
        self.first_slot + (row & self.mask)
    }

    fn fetch(&self, input: &Vector, slots: &[u32]) -> Result<Vector> {
        Vector::concat(&[input, &self.values])?.take(slots)
    }
}
