//! Dates and times to and from text, by a pattern.

use super::calendar::SECOND;
use super::epoch::instants_of_units;
use super::{Pattern, Zone, current, session_zone};
use crate::error::{Result, bail, error};
use crate::functions::Definition::Scalar;
use crate::functions::args::OnFailure::{self, Null, Raise};
use crate::functions::strings::Pattern as Compiled;
use crate::functions::{Args, Call, Function, Kernel, Output, cast};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["date_format"],
        params: "timestamp, pattern",
        doc: "Writes a date, a timestamp or a time by a Java pattern.",
        examples: &[(
            "date_format(TIMESTAMP '2024-03-09 17:05:00', 'EEE d MMM yyyy, h:mm a')",
            "Sat 9 Mar 2024, 5:05 PM",
        )],
        definition: Scalar(date_format),
    },
    Function {
        names: &["from_unixtime"],
        params: "seconds, pattern='yyyy-MM-dd HH:mm:ss'",
        doc: "Writes the instant so many seconds after 1970-01-01 00:00:00 UTC, in the session time zone.",
        examples: &[("from_unixtime(86399)", "1970-01-01 23:59:59")],
        definition: Scalar(|call| {
            call.coerce_to(&[Type::BigInt, Type::String])?;
            Ok(write_instants(call).after(0, instants_of_units(SECOND)))
        }),
    },
    Function {
        names: &["to_date"],
        params: "text, pattern?",
        doc: "Reads a DATE by a Java pattern, or else as a cast does.",
        examples: &[("to_date('9/3/2024', 'd/M/y')", "2024-03-09")],
        definition: Scalar(|call| read(call, Type::Date, Raise)),
    },
    Function {
        names: &["try_to_date"],
        params: "text, pattern?",
        doc: "As `to_date`, but NULL for text that does not match.",
        examples: &[("try_to_date('2023-02-29')", "NULL")],
        definition: Scalar(|call| read(call, Type::Date, Null)),
    },
    Function {
        names: &["to_timestamp", "to_timestamp_ltz"],
        params: "text, pattern?",
        doc: "Reads a TIMESTAMP by a Java pattern, or else as a cast does.",
        examples: &[("to_timestamp('09/Mar/2024:17:05:00 +0100', 'dd/MMM/yyyy:HH:mm:ss Z')", "2024-03-09 16:05:00")],
        definition: Scalar(|call| read(call, Type::Timestamp, Raise)),
    },
    Function {
        names: &["try_to_timestamp"],
        params: "text, pattern?",
        doc: "As `to_timestamp`, but NULL for text that does not match.",
        examples: &[("try_to_timestamp('25:00', 'HH:mm')", "NULL")],
        definition: Scalar(|call| read(call, Type::Timestamp, Null)),
    },
    Function {
        names: &["to_timestamp_ntz"],
        params: "text, pattern?",
        doc: "Reads a TIMESTAMP_NTZ by a Java pattern, or else as a cast does. A zone in the text is ignored.",
        examples: &[("to_timestamp_ntz('2024-03-09 17:05:00+09:00')", "2024-03-09 17:05:00")],
        definition: Scalar(|call| read(call, Type::TimestampNtz, Raise)),
    },
    Function {
        names: &["to_time"],
        params: "text, pattern?",
        doc: "Reads a TIME by a Java pattern, or else as a cast does.",
        examples: &[("to_time('5.30 pm', 'h.mm a')", "17:30:00")],
        definition: Scalar(|call| read(call, Type::Time(6), Raise)),
    },
    Function {
        names: &["try_to_time"],
        params: "text, pattern?",
        doc: "As `to_time`, but NULL for text that does not match.",
        examples: &[("try_to_time('noon')", "NULL")],
        definition: Scalar(|call| read(call, Type::Time(6), Null)),
    },
    Function {
        names: &["to_unix_timestamp"],
        params: "time, pattern='yyyy-MM-dd HH:mm:ss'",
        doc: "The seconds since 1970-01-01 00:00:00 UTC of a date, a timestamp, or text that is read by a Java pattern.",
        examples: &[("to_unix_timestamp('1970-01-02', 'yyyy-MM-dd')", "86400")],
        definition: Scalar(unix_timestamp),
    },
    Function {
        names: &["unix_timestamp"],
        params: "time?, pattern?",
        doc: "As `to_unix_timestamp`; without arguments, the seconds at which the statement started.",
        examples: &[("unix_timestamp('1970-01-01 00:01:00')", "60")],
        definition: Scalar(unix_timestamp),
    },
];

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

pub fn date_format(call: &mut Call) -> Result<Kernel> {
    call.coerce(1, &Type::String)?;
    match call.ty(0) {
        Type::Time(_) => Ok(write_times(call)),
        _ => call.coerce(0, &Type::Timestamp).map(|()| write_instants(call)),
    }
}

fn write_instants(call: &Call) -> Kernel {
    let (zone, pattern) = (session_zone(call), Compiled::new(call, 1, Pattern::for_writing));
    let may_fail = pattern.constant().is_none();
    let kernel = Kernel::strict(Type::String, move |args| {
        let (zone, instants, mut patterns) = (Zone::new(&zone), args.numbers::<i64>(0), pattern.reader(args));
        let by_column = |pattern: &Pattern| pattern.write_instants(instants.slots(), &zone, args.rows());
        if let Some((texts, width)) = pattern.constant().and_then(by_column) {
            return args.map(|row| Ok(&texts[row * width..][..width]));
        }
        args.write_strings(|row, out| {
            patterns.at(row)?.write_timestamp(instants.at(row), &zone, out);
            Ok(true)
        })
    });
    if may_fail { kernel } else { kernel.never_fails() }
}

fn write_times(call: &Call) -> Kernel {
    let pattern = Compiled::new(call, 1, |text| match Pattern::for_writing(text)? {
        pattern if pattern.fits_time() => Ok(pattern),
        _ => bail!(INVALID_PARAMETER_VALUE, "the pattern '{text}' shows more than a TIME has"),
    });
    Kernel::strict(Type::String, move |args| {
        let (times, mut patterns) = (args.numbers::<i64>(0), pattern.reader(args));
        args.write_strings(|row, out| {
            patterns.at(row)?.write_time(times.at(row), out);
            Ok(true)
        })
    })
}

fn is_date_or_timestamp(ty: &Type) -> bool {
    matches!(ty, Type::Date | Type::Timestamp | Type::TimestampNtz)
}

fn read(call: &mut Call, ty: Type, on_failure: OnFailure) -> Result<Kernel> {
    let from = call.ty(0);
    let needs_no_text = match ty {
        Type::Time(_) if !from.is_string() && from != Type::Null => return Err(call.mismatch(0, "STRING")),
        Type::Timestamp if call.count() == 1 && from.is_numeric() => true,
        _ => is_date_or_timestamp(&from),
    };
    if !needs_no_text {
        call.coerce(0, &Type::String)?;
    }
    call.coerce(1, &Type::String)?;
    if needs_no_text || call.count() == 1 {
        if on_failure == Null {
            return cast::bind(&call.ty(0), &ty, true, &call.context.config);
        }
        // As a cast of the argument, it knows words such as 'today', and the optimizer can see through it.
        return call.args.cast(0, &ty).map(|()| Kernel::identity(ty));
    }
    match ty {
        Type::Date => {
            parse(call, ty, on_failure, |pattern, text, zone| Some(zone.split(pattern.parse_timestamp(text, zone)?).0))
        }
        Type::TimestampNtz => parse(call, ty, on_failure, |pattern, text, _| pattern.parse_timestamp_ntz(text)),
        Type::Time(_) => parse(call, ty, on_failure, |pattern, text, _| pattern.parse_time(text)),
        _ => parse(call, ty, on_failure, Pattern::parse_timestamp),
    }
}

fn parse<R: Output + 'static>(
    call: &Call,
    ty: Type,
    on_failure: OnFailure,
    read: fn(&Pattern, &str, &Zone) -> Option<R>,
) -> Result<Kernel> {
    let compile = |text: &str| Ok((Pattern::for_parsing(text)?, text.to_owned()));
    let (zone, pattern) = (session_zone(call), Compiled::or_default(call, 1, DEFAULT_PATTERN, compile)?);
    let is_valid = pattern.constant().is_some();
    let kernel = Kernel::strict(ty, move |args: &Args| {
        let (zone, texts, mut patterns) = (Zone::new(&zone), args.strings(0), pattern.reader(args));
        args.map(|row| {
            let ((pattern, shown), text) = (patterns.at(row)?, texts.at(row));
            match read(pattern, text, &zone) {
                None if on_failure == Raise => {
                    Err(error!(CANNOT_PARSE_TIMESTAMP, "'{text}' is no valid time of the form '{shown}'"))
                }
                result => Ok(result),
            }
        })
    });
    Ok(if is_valid { kernel.failing(on_failure) } else { kernel })
}

fn unix_timestamp(call: &mut Call) -> Result<Kernel> {
    if call.count() == 0 {
        return current::constant(Type::BigInt, call.context.now / SECOND);
    }
    call.coerce(1, &Type::String)?;
    match call.ty(0) {
        Type::String | Type::Null => {
            call.coerce(0, &Type::String)?;
            return parse(call, Type::BigInt, Raise, |pattern, text, zone| {
                Some(pattern.parse_timestamp(text, zone)? / SECOND)
            });
        }
        Type::Date => call.coerce(0, &Type::Timestamp)?,
        Type::Timestamp | Type::TimestampNtz => (),
        _ => return Err(call.mismatch(0, "STRING, DATE or a timestamp")),
    }
    Ok(Kernel::total(Type::BigInt, |micros: i64| micros / SECOND))
}
