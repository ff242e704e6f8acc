//! The text of values that JSON and CSV write alike.

use arrow::array::{Array, ArrayRef, AsArray};
use jiff::tz::TimeZone;

use super::Formats;
use super::json::write_members;
use crate::functions::text::{self, Printer, Style};
use crate::types::Type;
use crate::vector::Native;

/// Prints the rows of `array` that are not NULL, without quotes.
pub(super) fn bare<'a>(array: &'a ArrayRef, ty: &'a Type, formats: &'a Formats) -> Printer<'a> {
    match *ty {
        Type::Date | Type::YearMonth(..) => {
            let (values, temporal) = (i32::values(array), formats.of(ty));
            Box::new(move |row, out| temporal.write(values[row].into(), out))
        }
        Type::Timestamp | Type::TimestampNtz | Type::Time(_) | Type::DayTime(..) => {
            let (values, temporal) = (i64::values(array), formats.of(ty));
            Box::new(move |row, out| temporal.write(values[row], out))
        }
        Type::Decimal(_, scale) if scale > 6 => {
            let values = i128::values(array);
            Box::new(move |row, out| write_java_decimal(values[row], scale, out))
        }
        _ => text::printer(array, ty, Style::Cast, formats.time_zone()),
    }
}

/// Java's `BigDecimal` takes an exponent for magnitudes below 0.000001.
fn write_java_decimal(digits: i128, scale: u8, out: &mut String) {
    let places = digits.unsigned_abs().checked_ilog10().unwrap_or(0) as u8;
    if scale <= places + 6 {
        return text::write_decimal(digits, scale, out);
    }
    text::write_decimal(digits, places, out);
    out.push_str("E-");
    text::write_integer((scale - places).into(), out);
}

/// Prints values as Spark stores them, which shows in JSON keys and in `%s`: a date as its days, a struct as `[1,a]`.
pub fn as_stored<'a>(array: &'a ArrayRef, ty: &'a Type) -> Printer<'a> {
    static UTC: TimeZone = TimeZone::UTC;
    let print: Printer = match ty {
        Type::Date | Type::YearMonth(..) => {
            Box::new(|row, out| text::write_integer(i32::values(array)[row].into(), out))
        }
        Type::Timestamp | Type::TimestampNtz | Type::Time(_) | Type::DayTime(..) => {
            Box::new(|row, out| text::write_integer(i64::values(array)[row], out))
        }
        Type::Array(element) => {
            let lists = array.as_list::<i32>();
            let (offsets, element) = (lists.value_offsets(), as_stored(lists.values(), element));
            Box::new(move |row, out| {
                write_members(['[', ']'], offsets[row] as usize..offsets[row + 1] as usize, &element, out)
            })
        }
        Type::Struct(fields) => {
            let columns = array.as_struct().columns().iter().zip(fields.iter());
            let fields: Vec<_> = columns.map(|(column, field)| as_stored(column, &field.ty)).collect();
            Box::new(move |row, out| write_members(['[', ']'], fields.iter(), |field, out| field(row, out), out))
        }
        _ => text::printer(array, ty, Style::Cast, &UTC),
    };
    Box::new(move |row, out| if array.is_null(row) { out.push_str("null") } else { print(row, out) })
}
