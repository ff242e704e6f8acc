//! Arrays of evenly spaced integers, dates or timestamps.

use arrow::datatypes::IntervalMonthDayNano;

use super::lists::element_layout;
use super::{Rows, check_elements};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::datetime::Zone;
use crate::functions::datetime::calendar::DAY;
use crate::functions::{Args, Call, Function, Kernel, cast};
use crate::types::Type;
use crate::vector::Native;

pub const FUNCTIONS: &[Function] = &[Function {
    names: &["sequence"],
    params: "start, stop, step?",
    doc: "The integers, dates or timestamps from `start` up or down to `stop`. The step is an integer or an interval; \
          by default it is 1, or one day, towards `stop`.",
    examples: &[
        ("sequence(3, 1)", "[3,2,1]"),
        ("sequence(DATE '2021-01-31', DATE '2021-03-31', INTERVAL 1 MONTH)", "[2021-01-31,2021-02-28,2021-03-31]"),
    ],
    definition: Scalar(sequence),
}];

/// How far apart elements are: for integers, `units`.
#[derive(Clone, Copy, Default)]
struct Step {
    months: i64,
    days: i64,
    /// Microseconds, if the elements are dates or timestamps.
    units: i64,
}

fn sequence(call: &mut Call) -> Result<Kernel> {
    let step = (call.count() > 2).then(|| call.ty(2));
    let is_interval = matches!(step, Some(Type::YearMonth(..) | Type::DayTime(..) | Type::CalendarInterval));
    let element = call.unify(0..if is_interval { 2 } else { call.count() })?;
    let (wide, unit) = match element {
        _ if element.is_integer() && !is_interval => (Type::BigInt, Step { units: 1, ..Step::default() }),
        Type::Date | Type::Timestamp | Type::TimestampNtz if is_interval || matches!(step, None | Some(Type::Null)) => {
            (
                if element == Type::Date { Type::TimestampNtz } else { element.clone() },
                Step { days: 1, ..Step::default() },
            )
        }
        _ => bail!(DATATYPE_MISMATCH, "`sequence` takes integers, or two dates or timestamps and an interval"),
    };
    (0..if is_interval { 2 } else { call.count() }).try_for_each(|index| call.args.cast(index, &wide))?;
    let (zone, is_date) = (call.context.config.time_zone.clone(), element == Type::Date);
    let narrow = cast::bind(&Type::array(wide.clone()), &Type::array(element), false, &call.context.config)?;
    let kernel = Kernel::strict(Type::array(wide.clone()), move |args| {
        let (zone, starts, stops, mut values) = (Zone::of(&wide, &zone), args.numbers(0), args.numbers(1), Vec::new());
        let rows = Rows::build(args, |row| {
            let (start, stop): (i64, i64) = (starts.at(row), stops.at(row));
            let sign = if start <= stop { 1 } else { -1 };
            let towards_stop = Step { months: 0, days: sign * unit.days, units: sign * unit.units };
            let step = step.as_ref().map_or(towards_stop, |ty| step_at(args, ty, row));
            if is_date && step.months == 0 && step.days == 0 {
                bail!(INVALID_PARAMETER_VALUE, "the step of a sequence of dates must be at least a day");
            }
            extend(&mut values, start, stop, step, &zone).map(|()| Some(values.len()))
        })?;
        rows.finish(i64::array(values.into(), None, element_layout(args.layout())), args.layout())
    });
    Ok(kernel.then(narrow))
}

fn step_at(args: &Args, ty: &Type, row: usize) -> Step {
    match ty {
        Type::YearMonth(..) => Step { months: args.numbers::<i32>(2).at(row).into(), ..Step::default() },
        Type::DayTime(..) => {
            let micros = args.numbers::<i64>(2).at(row);
            Step { months: 0, days: micros / DAY, units: micros % DAY }
        }
        Type::CalendarInterval => {
            let IntervalMonthDayNano { months, days, nanoseconds } = args.numbers(2).at(row);
            Step { months: months.into(), days: days.into(), units: nanoseconds / 1000 }
        }
        _ => Step { units: args.numbers::<i64>(2).at(row), ..Step::default() },
    }
}

fn extend(values: &mut Vec<i64>, start: i64, stop: i64, step: Step, zone: &Zone) -> Result<()> {
    let shortest_step = i128::from(step.months * 28 + step.days) * i128::from(DAY) + i128::from(step.units);
    let distance = i128::from(stop) - i128::from(start);
    if distance != 0 && distance.signum() != shortest_step.signum() {
        bail!(INVALID_PARAMETER_VALUE, "the step of a sequence must lead from its start to its stop");
    }
    let steps = distance.checked_div(shortest_step).unwrap_or(0);
    check_elements(values.len().saturating_add(usize::try_from(steps + 1).unwrap_or(usize::MAX)))?;
    if distance == 0 || (step.months == 0 && step.days == 0) {
        values.extend((0..=steps as i64).map(|index| start.wrapping_add(index.wrapping_mul(step.units))));
        return Ok(());
    }
    // Each element is counted from the start, so that a short month does not pull the later ones back.
    let element =
        |index: i64| zone.shift(start, index * step.months, index * step.days, index.checked_mul(step.units)?);
    let range = start.min(stop)..=start.max(stop);
    values.extend((0..steps as i64 + 2).map_while(element).take_while(|element| range.contains(element)));
    Ok(())
}
