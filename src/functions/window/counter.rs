//! Turning cumulative counters into increments.

use std::ops::Sub;

use arrow::array::{ArrayRef, NullBufferBuilder, new_null_array};

use super::{Reach, Runs, WindowKernel};
use crate::error::{Result, bail};
use crate::functions::{Call, Definition, Function};
use crate::types::Type;
use crate::vector::{Native, Ordinals, with_native};

pub const FUNCTIONS: &[Function] = &[Function {
    names: &["counter_diff"],
    params: "value, start_time?",
    doc: "How much a counter grew since the last row where it was not NULL. NULL for the first row, and after a \
          reset, which shows as a lower value or a later `start_time`.",
    examples: &[(
        "counter_diff(c) OVER (ORDER BY i) FROM VALUES (1, 4), (2, 9), (3, 2) AS t(i, c) ORDER BY i",
        "NULL\n5\nNULL",
    )],
    definition: Definition::Window(bind),
}];

fn bind(call: &mut Call) -> Result<WindowKernel> {
    match call.ty(0) {
        Type::Null => call.coerce(0, &Type::Double)?,
        ty if ty.is_numeric() => {}
        _ => return Err(call.mismatch(0, "a number")),
    }
    if call.count() == 2 && !matches!(call.ty(1), Type::Timestamp | Type::TimestampNtz | Type::Null) {
        return Err(call.mismatch(1, "a timestamp"));
    }
    Ok(WindowKernel::new(call.ty(0), Reach::Neighbours { shift: -1, skips_nulls: true }, |input| {
        let (counters, start_times) = (input.args[0].to_array()?, input.args.get(1).and_then(Ordinals::of));
        Ok(with_native!(counters.data_type(),
            T => increments::<T>(&counters, start_times.as_ref(), input.partitions)?,
            _ => new_null_array(counters.data_type(), counters.len()))
        .into())
    }))
}

fn increments<T>(counters: &ArrayRef, start_times: Option<&Ordinals>, partitions: Runs) -> Result<ArrayRef>
where
    T: Native + Sub<Output = T>,
{
    let start_time = |row: usize| {
        let times = start_times?;
        times.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| times.values[row])
    };
    let values = T::values(counters);
    let (mut increments, mut nulls) = (vec![T::default(); values.len()], NullBufferBuilder::new(values.len()));
    for partition in partitions.iter() {
        let mut last: Option<usize> = None;
        for row in partition.map(|row| row as usize) {
            if counters.is_null(row) {
                nulls.append_null();
                continue;
            }
            if values[row] < T::default() {
                bail!(COUNTER_DIFF_NEGATIVE_COUNTER_VALUE, "a counter of `counter_diff` is negative");
            }
            let times = last.and_then(start_time).zip(start_time(row));
            if times.is_some_and(|(before, now)| now < before) {
                bail!(COUNTER_DIFF_START_TIME_DECREASED, "a start time of `counter_diff` precedes the one before it");
            }
            let restarted = times.is_some_and(|(before, now)| now > before);
            let base = last.replace(row).map(|last| values[last]).filter(|&base| !restarted && base <= values[row]);
            increments[row] = base.map_or(T::default(), |base| values[row] - base);
            nulls.append(base.is_some());
        }
    }
    Ok(T::array(increments.into(), nulls.finish(), counters.data_type()))
}
