//! The text of values that JSON and CSV write alike.

use arrow::array::ArrayRef;

use super::Formats;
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
