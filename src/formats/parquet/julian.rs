//! Dates from Spark 2, which counted the days before 15 October 1582 by the Julian calendar.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::datatypes::{DataType, Date32Type, TimeUnit, TimestampMicrosecondType};

use super::bounds::Bound;
use super::schema::{Storage, StoredColumn};
use crate::error::Result;
use crate::types::Type;

const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// The Julian 1 March of the year 0.
const FIRST_MARCH: i64 = -719_470;
const DAY: i64 = 86_400_000_000;

/// Which columns of a file count so.
#[derive(Default)]
pub struct Julian {
    int96: bool,
    others: bool,
}

impl Julian {
    /// Takes in an entry of the footer's key-value metadata.
    pub fn note(&mut self, key: &[u8], text: &[u8]) {
        let is_older = |than: &str| key == b"org.apache.spark.version" && text < than.as_bytes();
        self.int96 |= key == b"org.apache.spark.legacyINT96" || is_older("3.1");
        self.others |= key == b"org.apache.spark.legacyDateTime" || is_older("3.0");
    }

    pub fn applies_to(&self, column: &StoredColumn) -> bool {
        let is_noted = if column.storage == Some(Storage::Int96) { self.int96 } else { self.others };
        is_noted && column.field.ty.contains(&|ty| matches!(ty, Type::Date | Type::Timestamp))
    }
}

/// Whether a value, as it is stored, means the same in both calendars.
pub fn is_modern(value: Bound, ty: &Type) -> bool {
    value >= Bound::Integer((FIRST_GREGORIAN_DAY * if *ty == Type::Date { 1 } else { DAY }).into())
}

/// What to add to a day for it to have the same year, month and day in the Gregorian calendar.
fn shift(day: i64) -> i64 {
    let year = (4 * (day - FIRST_MARCH) + 3).div_euclid(1461);
    if day < FIRST_GREGORIAN_DAY { 2 - year.div_euclid(100) + year.div_euclid(400) } else { 0 }
}

pub fn rebased(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Date32 => {
            let days = array.as_primitive::<Date32Type>();
            Arc::new(days.unary::<_, Date32Type>(|day| day.saturating_add(shift(day.into()) as i32)))
        }
        DataType::Timestamp(TimeUnit::Microsecond, zone @ Some(_)) => {
            let rebase = |micros: i64| micros.saturating_add(shift(micros.div_euclid(DAY)) * DAY);
            let instants = array.as_primitive::<TimestampMicrosecondType>();
            Arc::new(instants.unary::<_, TimestampMicrosecondType>(rebase).with_timezone_opt(zone.clone()))
        }
        layout if layout.is_nested() => {
            let data = array.to_data();
            let children = data.child_data().iter().map(|child| Ok(rebased(&make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array.clone(),
    })
}
