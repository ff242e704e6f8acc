//! Spans of time to group rows by.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StructArray};
use arrow::datatypes::DataType;

use crate::config::Config;
use crate::error::{Result, bail, error};
use crate::functions::Definition::{Generator as Generates, Macro, Syntax};
use crate::functions::generator::Generated;
use crate::functions::{self, Call, Function, Generator};
use crate::types::{Field, Scalar, Type};
use crate::vector::Native;

/// How many windows one instant may fall in.
const MOST_OVERLAPS: i64 = 100_000;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["window"],
        params: "timeColumn, windowDuration, slideDuration?, startTime?",
        doc: "The span of time that a row falls in, as a struct of `start` and `end` that the query can also call \
              `window`. A span starts every `slideDuration`, counted from `startTime` after 1970 UTC. Where spans \
              overlap, the row is repeated for each; where its time is NULL, it is dropped.",
        examples: &[(
            "window.start, count(*) FROM VALUES '2024-03-01 10:07', '2024-03-01 10:09' t(at) \
             GROUP BY window(at, '5 minutes')",
            "2024-03-01 10:05:00\t2",
        )],
        definition: Syntax,
    },
    Function {
        names: &["session_window"],
        params: "timeColumn, gapDuration",
        doc: "In GROUP BY, gathers the rows of a group that follow each other within `gapDuration`. It is a struct of \
              `start` and `end` that the query can also call `session_window`.",
        examples: &[(
            "session_window.end, count(*) FROM VALUES '2024-03-01 10:07', '2024-03-01 10:11' t(at) \
             GROUP BY session_window(at, '5 minutes')",
            "2024-03-01 10:16:00\t2",
        )],
        definition: Syntax,
    },
    Function {
        names: &["window_time"],
        params: "span",
        doc: "The last microsecond of a span made by `window` or `session_window`.",
        examples: &[("window_time(window(TIMESTAMP '2024-03-01 10:07', '1 hour'))", "2024-03-01 10:59:59.999999")],
        definition: Macro("span.`end` - INTERVAL '0.000001' SECOND"),
    },
    Function {
        names: &["time_windows"],
        params: "time, duration, slide?, offset?",
        doc: "",
        examples: &[],
        definition: Generates(time_windows),
    },
];

fn time_windows(call: &mut Call) -> Result<Generator> {
    if call.ty(0) != Type::TimestampNtz {
        call.coerce(0, &Type::Timestamp)?;
    }
    let duration = microseconds(call, 1)?;
    let slide = if call.count() > 2 { microseconds(call, 2)? } else { duration };
    let offset = if call.count() > 3 { microseconds(call, 3)? } else { 0 };
    if slide <= 0 || slide > duration || offset.unsigned_abs() >= slide.unsigned_abs() {
        bail!(
            DATATYPE_MISMATCH,
            "a window's slide must be positive, at most its duration, and more than its start time"
        );
    }
    if duration / slide > MOST_OVERLAPS {
        bail!(DATATYPE_MISMATCH, "a window's duration can be at most {MOST_OVERLAPS} times its slide");
    }
    let ty = Type::Struct(["start", "end"].map(|name| Field::new(name, call.ty(0))).into());
    let DataType::Struct(fields) = ty.to_arrow() else { unreachable!("a struct is stored as one") };
    Ok(Generator::new(vec![Field::new("window", ty)], move |args, _| {
        let (mut owners, mut starts, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        let too_far = || error!(ARITHMETIC_OVERFLOW, "a window reaches past the range of TIMESTAMP");
        for (row, &time) in i64::values(&args[0]).iter().enumerate().filter(|&(row, _)| args[0].is_valid(row)) {
            let since_latest = (i128::from(time) - i128::from(offset)).rem_euclid(slide.into()) as i64;
            for elapsed in (since_latest..duration).step_by(slide as usize) {
                owners.push(row as u32);
                starts.push(time.checked_sub(elapsed).ok_or_else(too_far)?);
                ends.push(time.checked_add(duration - elapsed).ok_or_else(too_far)?);
            }
        }
        let bounds = [starts, ends].map(|times| i64::array(times.into(), None, args[0].data_type()));
        let spans: ArrayRef = Arc::new(StructArray::try_new(fields.clone(), bounds.into(), None)?);
        Ok(Generated { owners, columns: vec![spans] })
    }))
}

/// A constant interval of a fixed length, or its text.
fn microseconds(call: &Call, index: usize) -> Result<i64> {
    fixed_microseconds(call.require_constant(index)?, &call.context.config)?.ok_or_else(|| {
        error!(CANNOT_PARSE_INTERVAL, "the lengths of a window must be intervals without months or years")
    })
}

/// The length of an interval or its text; `None` if it has months or years.
pub fn fixed_microseconds(mut value: Scalar, config: &Config) -> Result<Option<i64>> {
    const MICROS_PER_DAY: i64 = 86_400_000_000;
    if value.ty().is_string() {
        value = functions::cast::scalar(&value, &Type::CalendarInterval, config)?;
    }
    Ok(match value.ty() {
        Type::CalendarInterval if !value.is_null() => {
            let interval = arrow::datatypes::IntervalMonthDayNano::values(value.array())[0];
            let days = i64::from(interval.days).checked_mul(MICROS_PER_DAY).filter(|_| interval.months == 0);
            days.and_then(|days| days.checked_add(interval.nanoseconds / 1000))
        }
        Type::DayTime(..) => value.stored_integer().map(|micros| micros as i64),
        _ => value.as_i64(),
    })
}
