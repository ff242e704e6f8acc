//! The clock, which stands still during a statement.

use super::{Zone, zone_name};
use crate::error::{Error, Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::cast::truncate_time;
use crate::functions::{Call, Function, Kernel};
use crate::types::{self, Type};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["current_timestamp", "now"],
        params: "",
        doc: "The instant at which the statement started.",
        examples: &[("now() = current_timestamp()", "true")],
        definition: Scalar(|call| constant(Type::Timestamp, call.context.now)),
    },
    Function {
        names: &["localtimestamp"],
        params: "",
        doc: "What the session's wall clock showed when the statement started, as a TIMESTAMP_NTZ.",
        examples: &[("localtimestamp() = now()", "true")],
        definition: Scalar(|call| constant(Type::TimestampNtz, call.context.now + zone(call).offset(call.context.now))),
    },
    Function {
        names: &["current_date", "curdate"],
        params: "",
        doc: "The date in the session time zone when the statement started.",
        examples: &[("current_date() = date(now())", "true")],
        definition: Scalar(|call| constant(Type::Date, zone(call).split(call.context.now).0.into())),
    },
    Function {
        names: &["current_time"],
        params: "precision=6",
        doc: "The time of day in the session time zone when the statement started, with up to six fractional digits.",
        examples: &[("hour(current_time()) = hour(now())", "true")],
        definition: Scalar(|call| {
            call.coerce(0, &Type::Int)?;
            let Some(precision @ 0..=6) = call.require_constant(0)?.as_i64() else {
                bail!(DATATYPE_MISMATCH, "the precision of `current_time` must be from 0 to 6");
            };
            let nanos = zone(call).split(call.context.now).1 * 1000;
            constant(Type::Time(precision as u8), truncate_time(nanos, precision as u8))
        }),
    },
    Function {
        names: &["current_timezone"],
        params: "",
        doc: "The name of the session time zone.",
        examples: &[("current_timezone()", "UTC")],
        definition: Scalar(|call| Ok(Kernel::constant(zone_name(&call.context.config.time_zone).into()))),
    },
];

fn zone(call: &Call) -> Zone {
    Zone::new(&call.context.config.time_zone)
}

pub(super) fn constant(ty: Type, stored: i64) -> Result<Kernel> {
    let value = types::Scalar::integer(ty, stored.into()).ok_or_else(|| Error::internal("the clock is out of range"));
    value.map(Kernel::constant)
}
