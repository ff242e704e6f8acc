//! Spark's SQL types and single values of them.

mod layout;
mod scalar;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use scalar::Scalar;

/// The most digits that a DECIMAL holds.
pub const MAX_PRECISION: u8 = 38;

/// A SQL type. Every type admits NULL.
///
/// ```
/// use zeolite::{Field, Type};
///
/// let prices = zeolite::Session::new().sql("SELECT array(1.50) AS prices")?;
/// assert_eq!(prices.schema(), [Field::new("prices", Type::array(Type::Decimal(3, 2)))]);
/// # Ok::<(), zeolite::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Type {
    /// The type of a bare `NULL`, which Spark calls VOID.
    Null,
    /// True or false.
    Boolean,
    /// An 8-bit integer.
    TinyInt,
    /// A 16-bit integer.
    SmallInt,
    /// A 32-bit integer.
    Int,
    /// A 64-bit integer.
    BigInt,
    /// A 32-bit floating-point number.
    Float,
    /// A 64-bit floating-point number.
    Double,
    /// An exact number with a precision and a scale.
    Decimal(u8, u8),
    /// UTF-8 text.
    String,
    /// Text padded to a length. Only declared columns have it: expressions see STRING.
    Char(u32),
    /// Text up to a length. Only declared columns have it: expressions see STRING.
    Varchar(u32),
    /// Bytes.
    Binary,
    /// Days since 1970-01-01.
    Date,
    /// An instant, in microseconds since 1970 UTC, shown in the session time zone.
    Timestamp,
    /// A wall-clock date and time, in microseconds.
    TimestampNtz,
    /// Nanoseconds since midnight, kept to this many fractional digits.
    Time(u8),
    /// Months, shown from the first field to the last.
    YearMonth(IntervalField, IntervalField),
    /// Microseconds, shown from the first field to the last.
    DayTime(IntervalField, IntervalField),
    /// Months, days and a time, each counted apart.
    CalendarInterval,
    /// A list of elements of one type.
    Array(Arc<Type>),
    /// Distinct keys, each with a value.
    Map(Arc<Type>, Arc<Type>),
    /// Named fields.
    Struct(Arc<[Field]>),
    /// A self-describing, semi-structured value.
    Variant,
}

/// A unit that bounds an interval type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum IntervalField {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// A column of a table, or a field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    /// The name as it was written; lookups ignore its case.
    pub name: String,
    /// The type of the values.
    pub ty: Type,
}

impl Field {
    /// Makes a field.
    pub fn new(name: impl Into<String>, ty: Type) -> Field {
        Field { name: name.into(), ty }
    }
}

impl Type {
    /// `INTERVAL YEAR TO MONTH`.
    pub const YEAR_MONTH: Type = Type::YearMonth(IntervalField::Year, IntervalField::Month);
    /// `INTERVAL DAY TO SECOND`.
    pub const DAY_TIME: Type = Type::DayTime(IntervalField::Day, IntervalField::Second);

    /// `ARRAY<element>`.
    pub fn array(element: Type) -> Type {
        Type::Array(Arc::new(element))
    }

    /// `MAP<key, value>`.
    pub fn map(key: Type, value: Type) -> Type {
        Type::Map(Arc::new(key), Arc::new(value))
    }

    /// Whether this is TINYINT, SMALLINT, INT or BIGINT.
    pub fn is_integer(&self) -> bool {
        matches!(self, Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt)
    }

    /// Whether this is FLOAT or DOUBLE.
    pub fn is_floating(&self) -> bool {
        matches!(self, Type::Float | Type::Double)
    }

    /// Whether this is an integer, floating-point or decimal type.
    pub fn is_numeric(&self) -> bool {
        self.is_integer() || self.is_floating() || matches!(self, Type::Decimal(..))
    }

    /// Whether this is STRING, CHAR or VARCHAR.
    pub fn is_string(&self) -> bool {
        matches!(self, Type::String | Type::Char(_) | Type::Varchar(_))
    }

    /// Whether this is an array, a map or a struct.
    pub fn is_nested(&self) -> bool {
        matches!(self, Type::Array(_) | Type::Map(..) | Type::Struct(_))
    }

    /// Whether `test` holds for this type or for one nested in it.
    pub(crate) fn contains(&self, test: &dyn Fn(&Type) -> bool) -> bool {
        test(self)
            || match self {
                Type::Array(element) => element.contains(test),
                Type::Map(key, value) => key.contains(test) || value.contains(test),
                Type::Struct(fields) => fields.iter().any(|field| field.ty.contains(test)),
                _ => false,
            }
    }

    /// Whether values can be sorted and compared with `<`.
    pub(crate) fn is_orderable(&self) -> bool {
        !self.contains(&|ty| matches!(ty, Type::Map(..) | Type::CalendarInterval | Type::Variant))
    }
}

impl fmt::Display for IntervalField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["year", "month", "day", "hour", "minute", "second"][*self as usize])
    }
}

/// The name that Spark's `typeof` and `DESCRIBE` print.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Null => f.write_str("void"),
            Type::Boolean => f.write_str("boolean"),
            Type::TinyInt => f.write_str("tinyint"),
            Type::SmallInt => f.write_str("smallint"),
            Type::Int => f.write_str("int"),
            Type::BigInt => f.write_str("bigint"),
            Type::Float => f.write_str("float"),
            Type::Double => f.write_str("double"),
            Type::Decimal(precision, scale) => write!(f, "decimal({precision},{scale})"),
            Type::String => f.write_str("string"),
            Type::Char(length) => write!(f, "char({length})"),
            Type::Varchar(length) => write!(f, "varchar({length})"),
            Type::Binary => f.write_str("binary"),
            Type::Date => f.write_str("date"),
            Type::Timestamp => f.write_str("timestamp"),
            Type::TimestampNtz => f.write_str("timestamp_ntz"),
            Type::Time(precision) => write!(f, "time({precision})"),
            Type::YearMonth(first, last) | Type::DayTime(first, last) if first == last => write!(f, "interval {first}"),
            Type::YearMonth(first, last) | Type::DayTime(first, last) => write!(f, "interval {first} to {last}"),
            Type::CalendarInterval => f.write_str("interval"),
            Type::Array(element) => write!(f, "array<{element}>"),
            Type::Map(key, value) => write!(f, "map<{key},{value}>"),
            Type::Struct(fields) => {
                let fields: Vec<_> = fields.iter().map(|field| format!("{}:{}", field.name, field.ty)).collect();
                write!(f, "struct<{}>", fields.join(","))
            }
            Type::Variant => f.write_str("variant"),
        }
    }
}
