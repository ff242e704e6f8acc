//! `CAST` and `TRY_CAST`.

mod datetime;
mod functions;
mod nested;
mod numbers;
mod strings;

use jiff::tz::TimeZone;

pub(super) use datetime::truncate_time;
pub(super) use functions::FUNCTIONS;
pub(super) use numbers::truncate;

use super::args::OnFailure;
use super::semistructured::variant;
use super::text::{self, Style};
use super::{Args, Kernel, Output};
use crate::config::Config;
use crate::error::{Error, Result, error};
use crate::types::{Scalar, Type};
use crate::vector::Vector;

/// The kernel of a cast, or the error that Spark's analyzer gives if there is no such cast. A cast to CHAR or VARCHAR,
/// at any depth, checks and pads as INSERT does; `CAST(… AS CHAR(n))` is a cast to STRING.
pub fn bind(from: &Type, to: &Type, null_on_failure: bool, config: &Config) -> Result<Kernel> {
    bind_in(from, to, null_on_failure, &config.time_zone)
}

pub(super) fn bind_in(from: &Type, to: &Type, null_on_failure: bool, zone: &TimeZone) -> Result<Kernel> {
    let on_failure = if null_on_failure { OnFailure::Null } else { OnFailure::Raise };
    let cast = Cast { from: from.clone(), to: to.clone(), on_failure, zone: zone.clone() };
    cast.kernel().ok_or_else(|| {
        if let (Type::Time(_), Type::Timestamp | Type::TimestampNtz) = (from, to) {
            return Error::unsupported("a cast of a TIME to today's timestamp, which `make_timestamp` can do,");
        }
        let [from, to] = [from, to].map(|ty| ty.to_string().to_uppercase());
        error!(DATATYPE_MISMATCH, "there is no cast from {from} to {to}")
    })
}

/// Casts one value.
pub fn scalar(value: &Scalar, to: &Type, config: &Config) -> Result<Scalar> {
    let result = bind(value.ty(), to, false, config)?.apply(vec![value.array().clone().into()], 1)?;
    Ok(Scalar::at(to.clone(), &result.to_array()?, 0))
}

#[derive(Clone)]
struct Cast {
    from: Type,
    to: Type,
    on_failure: OnFailure,
    zone: TimeZone,
}

impl Cast {
    fn kernel(self) -> Option<Kernel> {
        match (&self.from, &self.to) {
            (from, to) if from == to => Some(Kernel::identity(self.to)),
            (Type::Null, _) => Some(Kernel::null(self.to)),
            (_, &(Type::Char(length) | Type::Varchar(length))) => {
                Some(self.between(&self.from, &Type::String)?.then(self.limit_length(length as usize)))
            }
            (Type::Variant, _) | (_, Type::Variant) => variant::cast(&self.from, &self.to, self.on_failure, &self.zone),
            (_, Type::String) => Some(self.print()),
            (from, _) if from.is_string() => self.parse(),
            (from, _) if from.is_nested() => self.nested(),
            (from, to) if is_number(from) && is_number(to) => Some(self.number()),
            _ => self.datetime(),
        }
    }

    /// The same kind of cast between other types.
    fn between(&self, from: &Type, to: &Type) -> Option<Kernel> {
        Cast { from: from.clone(), to: to.clone(), ..self.clone() }.kernel()
    }

    fn strict(self, run: impl Fn(&Cast, &Args) -> Result<Vector> + Send + Sync + 'static) -> Kernel {
        let (to, on_failure) = (self.to.clone(), self.on_failure);
        Kernel::strict(to, move |args| run(&self, args)).failing(on_failure)
    }

    /// Converts each live row; `None` is a value that the new type cannot hold.
    #[inline]
    fn rows<R: Output>(&self, args: &Args, convert: impl FnMut(usize) -> Option<R>) -> Result<Vector> {
        args.try_map(self.on_failure, convert, |row| self.error(args, row))
    }

    #[cold]
    fn error(&self, args: &Args, row: usize) -> Error {
        let mut value = String::new();
        if let Ok(array) = args.vectors()[0].slice(row, 1).to_array() {
            text::printer(&array, &self.from, Style::Cast, &self.zone)(0, &mut value);
        }
        let [from, to] = [&self.from, &self.to].map(|ty| ty.to_string().to_uppercase());
        let too_large = format!("the {from} {value} does not fit in {to}; `try_cast` gives NULL");
        match &self.to {
            Type::Decimal(..) if !self.from.is_string() || value.trim().parse().is_ok_and(f64::is_finite) => {
                Error::new("NUMERIC_VALUE_OUT_OF_RANGE", too_large)
            }
            _ if !self.from.is_string() => Error::new("CAST_OVERFLOW", too_large),
            Type::YearMonth(..) | Type::DayTime(..) => error!(INVALID_INTERVAL_FORMAT, "'{value}' is not a valid {to}"),
            _ => error!(CAST_INVALID_INPUT, "'{value}' is not a valid {to}; `try_cast` gives NULL"),
        }
    }
}

fn is_number(ty: &Type) -> bool {
    ty.is_numeric() || *ty == Type::Boolean
}
