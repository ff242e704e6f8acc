//! Numbers to and from text, by a format.

use super::decimal_format::DecimalFormat;
use super::radix::write_hex;
use super::rounding::decimal_argument;
use super::template::Template;
use crate::error::{Result, bail, error};
use crate::functions::Definition::Scalar;
use crate::functions::args::OnFailure;
use crate::functions::strings::{Pattern, write_base64};
use crate::functions::{Args, Call, Function, Kernel, coercion, datetime, text};
use crate::types::{MAX_PRECISION, Type};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["format_number"],
        params: "number, format",
        doc: "Writes a number with thousands separators and so many decimal places, or by a pattern of Java's \
              `DecimalFormat`. A half rounds to even.",
        examples: &[("format_number(1234567.891, 2)", "1,234,567.89"), ("format_number(0.256, '0.0%')", "25.6%")],
        definition: Scalar(format_number),
    },
    Function {
        names: &["to_char", "to_varchar"],
        params: "value, format",
        doc: "Writes a number by a format as `to_number` takes, a date or a time as `date_format` does, or bytes as \
              'hex', 'base64' or 'utf-8'.",
        examples: &[("to_char(-1234.5, '9,999.00MI')", "1,234.50-"), ("to_char(X'CAFE', 'hex')", "CAFE")],
        definition: Scalar(to_char),
    },
    Function {
        names: &["to_number"],
        params: "text, format",
        doc: "Reads a DECIMAL by a constant format: `9` is a digit, `0` starts a group that must be full, `,` or `G` \
              separates groups, `.` or `D` is the point, `$` is itself, `S` or `MI` is a sign, and a final `PR` puts \
              negative numbers in angle brackets.",
        examples: &[("to_number('-$1,250.5', 'S$9,999.99')", "-1250.50")],
        definition: Scalar(|call| to_number(call, OnFailure::Raise)),
    },
    Function {
        names: &["try_to_number"],
        params: "text, format",
        doc: "As `to_number`, but NULL for text that does not match.",
        examples: &[("try_to_number('12', '000')", "NULL")],
        definition: Scalar(|call| to_number(call, OnFailure::Null)),
    },
];

/// Java shows no more decimal places.
const MOST_PLACES: usize = 340;

fn format_number(call: &mut Call) -> Result<Kernel> {
    let scale = match call.ty(0) {
        ty if ty.is_numeric() || ty == Type::Null => coercion::precision_and_scale(&ty).map(|(_, scale)| scale),
        _ => return Err(call.mismatch(0, "a number")),
    };
    call.coerce(0, &scale.map_or(Type::Double, |scale| Type::Decimal(MAX_PRECISION, scale)))?;
    let pattern = match call.ty(1) {
        Type::String => Some(Pattern::new(call, 1, DecimalFormat::new)),
        Type::Int | Type::Null => call.coerce(1, &Type::Int).map(|()| None)?,
        _ => return Err(call.mismatch(1, "INT or STRING")),
    };
    Ok(Kernel::strict(Type::String, move |args| {
        let write: &dyn Fn(&DecimalFormat, usize, &mut String) = match scale {
            Some(scale) => {
                let values = args.numbers(0);
                &move |format, row, out| format.write_exact(values.at(row), scale, out)
            }
            None => {
                let values = args.numbers(0);
                &move |format, row, out| format.write_double(values.at(row), out)
            }
        };
        if let Some(pattern) = &pattern {
            let mut formats = pattern.reader(args);
            return args.write_strings(|row, out| formats.at(row).map(|format| write(format, row, out)).map(|()| true));
        }
        let (places, mut latest) = (args.numbers::<i32>(1), (0, DecimalFormat::with_places(0)));
        args.write_strings(|row, out| {
            let Ok(places) = usize::try_from(places.at(row)) else { return Ok(false) };
            if places != latest.0 {
                latest = (places, DecimalFormat::with_places(places.min(MOST_PLACES)));
            }
            write(&latest.1, row, out);
            Ok(true)
        })
    }))
}

fn constant_template(call: &mut Call) -> Result<Option<Template>> {
    call.coerce(1, &Type::String)?;
    call.require_constant(1)?.as_str().map(Template::new).transpose()
}

fn to_char(call: &mut Call) -> Result<Kernel> {
    match call.ty(0) {
        Type::Date | Type::Timestamp | Type::TimestampNtz | Type::Time(_) => return datetime::date_format(call),
        Type::Binary => return bytes_to_char(call),
        _ => (),
    }
    let (_, scale) = decimal_argument(call, 0)?;
    let Some(template) = constant_template(call)? else { return Ok(Kernel::null(Type::String)) };
    let run = move |args: &Args| {
        let (values, mut plain) = (args.numbers(0), String::new());
        args.print(|row, out| {
            plain.clear();
            text::write_decimal(values.at(row), scale, &mut plain);
            template.write(&plain, out);
        })
    };
    Ok(Kernel::strict(Type::String, run).never_fails())
}

fn bytes_to_char(call: &mut Call) -> Result<Kernel> {
    call.coerce(1, &Type::String)?;
    let format = call.require_constant(1)?.as_str().map(|format| format.trim().to_lowercase());
    let write: fn(&[u8], &mut String) -> bool = match format.as_deref() {
        Some("hex") => |bytes, out| {
            write_hex(bytes, out);
            true
        },
        Some("base64") => |bytes, out| {
            write_base64(bytes, out);
            true
        },
        Some("utf-8") => |bytes, out| str::from_utf8(bytes).map(|text| out.push_str(text)).is_ok(),
        _ => bail!(INVALID_PARAMETER_VALUE, "the format of a BINARY must be 'base64', 'hex' or 'utf-8'"),
    };
    Ok(Kernel::strict(Type::String, move |args| {
        let values = args.binaries(0);
        args.write_strings(|row, out| match write(values.at(row), out) {
            true => Ok(true),
            false => Err(error!(MALFORMED_CHARACTER_CODING, "the bytes are not valid UTF-8")),
        })
    }))
}

fn to_number(call: &mut Call, on_failure: OnFailure) -> Result<Kernel> {
    call.coerce(0, &Type::String)?;
    let Some(template) = constant_template(call)? else { return Ok(Kernel::null(Type::Decimal(10, 0))) };
    let ty = template.ty();
    let run = move |args: &Args| {
        let (texts, formats) = (args.strings(0), args.strings(1));
        args.try_map(
            on_failure,
            |row| template.parse(texts.at(row)),
            |row| error!(INVALID_FORMAT, "'{}' does not match the format '{}'", texts.at(row), formats.at(row)),
        )
    };
    Ok(Kernel::strict(ty, run).failing(on_failure))
}
