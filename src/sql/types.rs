//! The names of types.

use super::literal::too_precise;
use super::parser::Parser;
use crate::error::{Result, bail, error};
use crate::types::IntervalField::{self, *};
use crate::types::{Field, MAX_PRECISION, Type};

const INTERVAL_FIELDS: &[(&str, IntervalField)] =
    &[("YEAR", Year), ("MONTH", Month), ("DAY", Day), ("HOUR", Hour), ("MINUTE", Minute), ("SECOND", Second)];

/// The fractional digits that TIME keeps, by default and at most.
pub const TIME_PRECISION: u8 = 6;

impl Parser<'_> {
    pub fn data_type(&mut self) -> Result<Type> {
        let start = self.peek().start;
        let ty = self.nested(Self::type_name).map_err(|error| error.at(self.since(start)))?;
        self.refuse(&["COLLATE"])?;
        Ok(ty)
    }

    fn type_name(&mut self) -> Result<Type> {
        if !self.peek().is_name() {
            return Err(self.expected("a type"));
        }
        let name = self.identifier()?.to_ascii_uppercase();
        Ok(match name.as_str() {
            "VOID" => Type::Null,
            "BOOLEAN" => Type::Boolean,
            "TINYINT" | "BYTE" => Type::TinyInt,
            "SMALLINT" | "SHORT" => Type::SmallInt,
            "INT" | "INTEGER" => Type::Int,
            "BIGINT" | "LONG" => Type::BigInt,
            "FLOAT" | "REAL" => Type::Float,
            "DOUBLE" => Type::Double,
            "DECIMAL" | "DEC" | "NUMERIC" => self.decimal_type()?,
            "STRING" => Type::String,
            "CHAR" | "CHARACTER" | "VARCHAR" if !self.at("(") => bail!(DATATYPE_MISSING_SIZE, "{name} needs a length"),
            "CHAR" | "CHARACTER" => Type::Char(self.length()?),
            "VARCHAR" => Type::Varchar(self.length()?),
            "BINARY" => Type::Binary,
            "DATE" => Type::Date,
            "TIMESTAMP" if self.eat("WITHOUT TIME ZONE") => Type::TimestampNtz,
            "TIMESTAMP" if self.eat("WITH LOCAL TIME ZONE") => Type::Timestamp,
            "TIMESTAMP" | "TIMESTAMP_LTZ" => Type::Timestamp,
            "TIMESTAMP_NTZ" => Type::TimestampNtz,
            "TIME" => self.time_type()?,
            "INTERVAL" => self.interval_type()?,
            "VARIANT" => Type::Variant,
            "STRUCT" if self.eat_any(&["<>", "< >"]) => Type::Struct([].into()),
            "ARRAY" | "MAP" | "STRUCT" => self.nested_type(&name)?,
            _ => bail!(UNSUPPORTED_DATATYPE, "there is no type {name}"),
        })
    }

    fn length(&mut self) -> Result<u32> {
        self.parenthesized(Self::integer::<i32>).map(i32::unsigned_abs)
    }

    fn decimal_type(&mut self) -> Result<Type> {
        if !self.eat("(") {
            return Ok(Type::Decimal(10, 0));
        }
        let precision: u32 = self.integer()?;
        let scale = self.after(",", Self::integer)?.unwrap_or(0);
        self.expect(")")?;
        if precision > u32::from(MAX_PRECISION) {
            return Err(too_precise(&format!("DECIMAL({precision})")));
        }
        if precision == 0 || scale > precision {
            bail!(INVALID_DECIMAL_TYPE, "a DECIMAL needs a precision of at least 1 and at least its scale");
        }
        Ok(Type::Decimal(precision as u8, scale as u8))
    }

    fn time_type(&mut self) -> Result<Type> {
        let precision = if self.at("(") { self.parenthesized(Self::integer)? } else { TIME_PRECISION };
        if precision > TIME_PRECISION {
            bail!(UNSUPPORTED_TIME_PRECISION, "TIME keeps 0 to {TIME_PRECISION} fractional digits");
        }
        self.eat("WITHOUT TIME ZONE");
        Ok(Type::Time(precision))
    }

    fn interval_type(&mut self) -> Result<Type> {
        if !INTERVAL_FIELDS.iter().any(|(word, _)| self.at(word)) {
            return Ok(Type::CalendarInterval);
        }
        let (first, last) = self.interval_fields()?;
        Ok(if last <= Month { Type::YearMonth(first, last) } else { Type::DayTime(first, last) })
    }

    /// `DAY` or `DAY TO SECOND`.
    pub fn interval_fields(&mut self) -> Result<(IntervalField, IntervalField)> {
        let field = |parser: &mut Self| parser.choose(INTERVAL_FIELDS).ok_or_else(|| parser.expected("a unit of time"));
        let first = field(self)?;
        let Some(last) = self.after("TO", field)? else { return Ok((first, first)) };
        if first >= last || (first <= Month) != (last <= Month) {
            bail!(INVALID_INTERVAL_FORMAT, "there is no interval from {first} to {last}");
        }
        Ok((first, last))
    }

    fn nested_type(&mut self, name: &str) -> Result<Type> {
        if !self.eat("<") {
            return Err(error!(INCOMPLETE_TYPE_DEFINITION, "{name} needs its parts in angle brackets"));
        }
        let ty = match name {
            "ARRAY" => Type::array(self.data_type()?),
            "MAP" => {
                let key = self.data_type()?;
                self.expect(",")?;
                Type::map(key, self.data_type()?)
            }
            _ => Type::Struct(self.list(Self::field)?.into()),
        };
        self.expect(">")?;
        Ok(ty)
    }

    /// `name [:] type [NOT NULL] [COMMENT '…']`. A type has no place for the last two.
    pub fn field(&mut self) -> Result<Field> {
        let name = self.identifier()?;
        self.eat(":");
        let ty = self.data_type()?;
        self.eat("NOT NULL");
        self.after("COMMENT", Self::string)?;
        Ok(Field::new(name, ty))
    }
}
