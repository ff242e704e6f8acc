//! Casts between numbers and booleans.

use super::Cast;
use crate::error::Result;
use crate::functions::coercion::precision_and_scale;
use crate::functions::numeric::arithmetic::with_integer;
use crate::functions::numeric::decimal::{
    self, Digits, Rounding, div_rem, exact_divisor, narrow_bound, narrow_column, power, round_scaled,
};
use crate::functions::numeric::lanes;
use crate::functions::{Args, Kernel, text};
use crate::types::Type;
use crate::vector::{Native, Vector, magnitude_bound, with_native};

impl Cast {
    pub(super) fn number(self) -> Kernel {
        let to = self.to.clone();
        match (&self.from, precision_and_scale(&self.from), precision_and_scale(&to)) {
            (Type::Boolean, ..) => self.of_boolean(),
            (_, None, _) => self.of_floating(),
            (_, Some(_), _) if to == Type::Boolean => {
                let is_nonzero = |_: &Cast, args: &Args| {
                    let values = stored_integers(args)?;
                    args.map(|row| Ok(values[row] != 0))
                };
                self.strict(is_nonzero).never_fails()
            }
            (_, Some((_, scale)), None) => self.exact_to_floating(scale),
            (_, Some(from), Some(to)) if matches!(self.to, Type::Decimal(..)) => self.exact_to_decimal(from, to),
            (&Type::Decimal(_, scale), ..) => self.decimal_to_integer(scale),
            (_, Some((from_digits, _)), Some((to_digits, _))) => {
                let kernel = self.between_integers();
                if from_digits <= to_digits { kernel.never_fails() } else { kernel }
            }
        }
    }

    /// A cast between types that are stored as integers. What `convert` gives must also fit the new type's width.
    pub(super) fn stored(self, convert: impl Fn(i128) -> Option<i128> + Send + Sync + 'static) -> Kernel {
        self.strict(move |cast, args| {
            let values = stored_integers(args)?;
            cast.store(args, &|row| convert(values[row]))
        })
    }

    /// Builds a result that is stored as integers of any width.
    pub(super) fn store(&self, args: &Args, convert: &dyn Fn(usize) -> Option<i128>) -> Result<Vector> {
        with_native!(integers args.layout(),
            T => self.rows(args, |row| narrow::<T>(convert(row)?)),
            _ => unreachable!("{} is not stored as an integer", self.to))
    }

    fn of_boolean(self) -> Kernel {
        let as_tiny_int = |args: &Args| {
            let values = args.booleans(0);
            args.map(|row| Ok(i8::from(values.at(row))))
        };
        let rest = Cast { from: Type::TinyInt, ..self }.number();
        Kernel::strict(Type::TinyInt, as_tiny_int).never_fails().then(rest)
    }

    fn between_integers(self) -> Kernel {
        self.strict(|cast, args| {
            with_integer!(cast.from, S => with_integer!(cast.to, T => {
                let values = args.numbers::<S>(0);
                match values.slots().map(args.rows(), |value| (value as T, value as T as S != value)) {
                    Some(results) => Ok(args.column(results)),
                    None => cast.store(args, &|row| Some(values.at(row).into())),
                }
            }))
        })
    }

    fn decimal_to_integer(self, scale: u8) -> Kernel {
        let run = move |cast: &Cast, args: &Args| {
            if let (Some(digits), Some(divisor)) = (Digits::of(&args.vectors()[0])?, exact_divisor(0, scale))
                && let Some(result) = with_integer!(cast.to, T => {
                    let whole = move |digits| {
                        let whole = lanes::to_integer((lanes::to_double(digits) / divisor).trunc());
                        (whole as T, !lanes::is_exact(digits) | ((whole ^ (whole >> 63)) >> (T::BITS - 1) != 0))
                    };
                    digits.slots().map(args.rows(), whole).map(|values| args.column(values))
                })
            {
                return Ok(result);
            }
            let values = stored_integers(args)?;
            cast.store(args, &|row| Some(div_rem(values[row], power(scale)).0))
        };
        self.strict(run).takes_compact()
    }

    fn exact_to_decimal(self, (from_precision, from_scale): (u8, u8), (precision, scale): (u8, u8)) -> Kernel {
        // Rounding may carry into one more digit. BIGINT has 19 digits, though its DECIMAL has 20.
        let whole = from_precision - from_scale + u8::from(scale < from_scale) - u8::from(self.from == Type::BigInt);
        let kernel = self.strict(move |cast, args| {
            if let Some(more) = scale.checked_sub(from_scale).filter(|&more| more <= 18)
                && let Some(digits) = Digits::of(&args.vectors()[0])?
                && let Some(bound) = narrow_bound(u128::from(digits.bound) * power(more) as u128, precision)
            {
                let factor = power(more) as i64;
                let values = digits.slots().map(args.rows(), move |digits| (digits * factor, false));
                return Ok(narrow_column(args, values.unwrap_or_default(), bound, precision, scale));
            }
            if let Some(dropped @ 1..) = from_scale.checked_sub(scale)
                && let Some(digits) = Digits::of(&args.vectors()[0])?
                && let Some((values, bound)) = digits.shortened(dropped, Rounding::HalfUp, args.rows())
                && let Some(bound) = narrow_bound(bound.into(), precision)
            {
                return Ok(narrow_column(args, values, bound, precision, scale));
            }
            let values = stored_integers(args)?;
            cast.rows(args, |row| decimal::rescale(values[row], from_scale, precision, scale))
        });
        if whole <= precision - scale { kernel.never_fails().takes_compact() } else { kernel.takes_compact() }
    }

    fn exact_to_floating(self, scale: u8) -> Kernel {
        let to = self.to.clone();
        match (&self.from, &to) {
            (Type::Decimal(..), Type::Double) => {
                Kernel::strict(to, move |args| decimal_to_double(args, scale)).takes_compact()
            }
            // Through text, since rounding to a DOUBLE first could round twice.
            (Type::Decimal(..), _) => Kernel::unary(to, move |x: i128| text::parse_float(&format!("{x}e-{scale}"))),
            (Type::BigInt, Type::Double) => Kernel::strict(to, |args| {
                let in_lanes = |value: i64| (lanes::to_double(value), !lanes::is_exact(value));
                let values = args.numbers(0).slots().map(args.rows(), in_lanes);
                Ok(values.map_or_else(|| args.map_slots(0, |value: i64| value as f64), |values| args.column(values)))
            }),
            (from, Type::Double) => with_integer!(from, T => Kernel::total(to, |value: T| value as f64)),
            (from, _) => with_integer!(from, T => Kernel::unary(to, |value: T| value as f32)),
        }
        .never_fails()
    }

    fn of_floating(self) -> Kernel {
        let to = self.to.clone();
        match to {
            _ if self.from == Type::Float => self.through_double(Cast::of_floating),
            Type::Double => Kernel::identity(to),
            Type::Float => Kernel::total(to, |value: f64| value as f32),
            Type::Boolean => Kernel::unary(to, |value: f64| value != 0.0),
            Type::Decimal(precision, scale) => self.strict(move |cast, args| {
                let values = args.numbers::<f64>(0);
                if let Some(result) = doubles_to_narrow(args, precision, scale) {
                    return Ok(result);
                }
                // Even in ANSI mode, NaN and the infinities become NULL.
                cast.rows(args, |row| match values.at(row) {
                    value if value.is_finite() => decimal::from_double(value, precision, scale).map(Some),
                    _ => Some(None),
                })
            }),
            _ => self.strict(|cast, args| {
                let values = args.numbers::<f64>(0);
                with_integer!(cast.to, T => {
                    let limit = (T::MAX as f64).min(lanes::EXACT as f64);
                    let in_lanes = move |x: f64| (lanes::to_integer(x.trunc()) as T, x.abs() >= limit || x.is_nan());
                    match values.slots().map(args.rows(), in_lanes) {
                        Some(results) => Ok(args.column(results)),
                        None => cast.store(args, &|row| truncate(values.at(row)).map(i128::from)),
                    }
                })
            }),
        }
    }

    /// Casts a FLOAT as `rest` casts a DOUBLE.
    pub(super) fn through_double(self, rest: fn(Cast) -> Kernel) -> Kernel {
        Kernel::total(Type::Double, |value: f32| f64::from(value)).then(rest(Cast { from: Type::Double, ..self }))
    }
}

pub(super) fn narrow<T: TryFrom<i128>>(value: i128) -> Option<T> {
    value.try_into().ok()
}

/// Drops the fraction. As in Spark, 2^63 itself passes, as the largest BIGINT.
pub fn truncate(value: f64) -> Option<i64> {
    (value.abs() <= i64::MAX as f64).then_some(value as i64)
}

/// The slots of an argument that is stored as integers of any width.
pub(super) fn stored_integers(args: &Args) -> Result<Vec<i128>> {
    fn widen<T: Native + Into<i128>>(values: &[T]) -> Vec<i128> {
        values.iter().map(|&value| value.into()).collect()
    }
    let array = args.array(0)?;
    Ok(with_native!(integers array.data_type(), T => widen(T::values(&array)), _ => Vec::new()))
}

fn doubles_to_narrow(args: &Args, precision: u8, scale: u8) -> Option<Vector> {
    let (factor, limit) = (exact_divisor(0, scale)?, power(precision) as f64);
    let values = args.numbers(0).slots().map(args.rows(), move |value| {
        let (digits, too_large) = round_scaled(value, factor, Rounding::HalfUp);
        (lanes::to_integer(digits), too_large | (digits.abs() >= limit))
    })?;
    let bound = magnitude_bound(&values);
    Some(narrow_column(args, values, bound, precision, scale))
}

fn decimal_to_double(args: &Args, scale: u8) -> Result<Vector> {
    if let Some(digits) = Digits::of(&args.vectors()[0])?
        && let Some(divisor) = exact_divisor(0, scale)
        && let Some(values) =
            digits.slots().map(args.rows(), move |x| (lanes::to_double(x) / divisor, !lanes::is_exact(x)))
    {
        return Ok(args.column(values));
    }
    let values = stored_integers(args)?;
    args.map(|row| Ok(decimal::to_double(values[row], scale)))
}
