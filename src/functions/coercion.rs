//! Which casts Spark inserts by itself, in ANSI mode.

use crate::types::{Field, MAX_PRECISION, Scalar, Type};

/// Whether an argument of type `from` is accepted for a parameter of type `to`.
pub fn casts_implicitly(from: &Type, to: &Type) -> bool {
    (from.is_string() && is_atomic(to) && *to != Type::Variant) || assignable(from, to)
}

/// Whether INSERT may put a value of type `from` in a column of type `to`.
pub fn assignable(from: &Type, to: &Type) -> bool {
    use Type::*;
    match (from, to) {
        (Null, _) => true,
        (Date | Timestamp | TimestampNtz, Date | Timestamp | TimestampNtz) => true,
        (Time(_), Time(_)) | (YearMonth(..), YearMonth(..)) | (DayTime(..), DayTime(..)) => true,
        (Array(from), Array(to)) => assignable(from, to),
        (Map(from_key, from), Map(to_key, to)) => assignable(from_key, to_key) && assignable(from, to),
        (Struct(from), Struct(to)) => all_fields(from, to, assignable),
        _ => from == to || (from.is_numeric() && to.is_numeric()) || (!from.is_nested() && to.is_string()),
    }
}

/// The least type that holds all of `types`: that of a CASE, a UNION column or `array(…)`. VOID for no types.
pub fn common_type(types: &[Type]) -> Option<Type> {
    types.iter().try_fold(Type::Null, |common, ty| wider(&common, ty))
}

/// The type in which `=` and `<` compare two operands. Each has its value beside it if it is written as a literal.
pub fn comparison_type(left: (&Type, Option<&Scalar>), right: (&Type, Option<&Scalar>)) -> Option<Type> {
    let beside = |(ty, literal): (&Type, Option<&Scalar>), other: &Type| match other {
        Type::Decimal(..) => decimal_operand(ty, literal).unwrap_or_else(|| ty.clone()),
        _ => ty.clone(),
    };
    let (left, right) = (beside(left, right.0), beside(right, left.0));
    if left.is_nested() {
        tightest(&left, &right).or_else(|| same_shape(&left, &right).then_some(left))
    } else {
        wider(&left, &right)
    }
}

/// The DECIMAL that an exact number becomes beside another DECIMAL. A literal takes only the digits that it has.
pub fn decimal_operand(ty: &Type, literal: Option<&Scalar>) -> Option<Type> {
    match literal.and_then(Scalar::as_i64) {
        Some(value) if *ty != Type::TinyInt => {
            Some(Type::Decimal(value.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1, 0))
        }
        _ => precision_and_scale(ty).map(|(precision, scale)| Type::Decimal(precision, scale)),
    }
}

/// Those of the DECIMAL that holds every value of an integer or decimal type.
pub fn precision_and_scale(ty: &Type) -> Option<(u8, u8)> {
    match *ty {
        Type::TinyInt => Some((3, 0)),
        Type::SmallInt => Some((5, 0)),
        Type::Int => Some((10, 0)),
        Type::BigInt => Some((20, 0)),
        Type::Decimal(precision, scale) => Some((precision, scale)),
        _ => None,
    }
}

fn is_atomic(ty: &Type) -> bool {
    !ty.is_nested() && !matches!(ty, Type::Null | Type::CalendarInterval)
}

pub(super) fn all_fields(left: &[Field], right: &[Field], test: impl Fn(&Type, &Type) -> bool) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(left, right)| test(&left.ty, &right.ty))
}

/// Whether two types differ at most in the names of fields.
fn same_shape(left: &Type, right: &Type) -> bool {
    match (left, right) {
        (Type::Array(left), Type::Array(right)) => same_shape(left, right),
        (Type::Struct(left), Type::Struct(right)) => all_fields(left, right, same_shape),
        _ => left == right,
    }
}

fn wider(left: &Type, right: &Type) -> Option<Type> {
    if left.is_nested() && right.is_nested() {
        return merge_nested(left, right, wider);
    }
    tightest(left, right)
        .or_else(|| wider_decimal(left, right))
        .or_else(|| beside_string(left, right))
        .or_else(|| beside_string(right, left))
}

/// The common type that needs no text parsed and no new DECIMAL.
fn tightest(left: &Type, right: &Type) -> Option<Type> {
    use Type::*;
    let digits = |ty| precision_and_scale(ty).map(|(precision, scale)| precision - scale);
    Some(match (left, right) {
        _ if left.is_string() && right.is_string() => String,
        _ if left == right => left.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (decimal @ Decimal(..), integer) | (integer, decimal @ Decimal(..)) => {
            (integer.is_integer() && digits(decimal) >= digits(integer)).then(|| decimal.clone())?
        }
        _ if left.is_integer() && right.is_integer() => std::cmp::max_by_key(left, right, |ty| digits(*ty)).clone(),
        // Not FLOAT, which would lose digits of an integer.
        _ if left.is_numeric() && right.is_numeric() => Double,
        (Timestamp, Date | TimestampNtz) | (Date | TimestampNtz, Timestamp) => Timestamp,
        (Date, TimestampNtz) | (TimestampNtz, Date) => TimestampNtz,
        (Time(left), Time(right)) => Time(*left.max(right)),
        (YearMonth(a, b), YearMonth(c, d)) => YearMonth(*a.min(c), *b.max(d)),
        (DayTime(a, b), DayTime(c, d)) => DayTime(*a.min(c), *b.max(d)),
        _ => merge_nested(left, right, tightest)?,
    })
}

/// Where 38 digits cannot hold both, the fraction gives way.
fn wider_decimal(left: &Type, right: &Type) -> Option<Type> {
    let (Some((p1, s1)), Some((p2, s2))) = (precision_and_scale(left), precision_and_scale(right)) else {
        return (left.is_numeric() && right.is_numeric()).then_some(Type::Double);
    };
    let whole = (p1 - s1).max(p2 - s2);
    let scale = s1.max(s2).min(MAX_PRECISION - whole);
    Some(Type::Decimal(whole + scale, scale))
}

fn beside_string(string: &Type, other: &Type) -> Option<Type> {
    match other {
        _ if !string.is_string() => None,
        _ if other.is_integer() => Some(Type::BigInt),
        _ if other.is_numeric() => Some(Type::Double),
        Type::YearMonth(..) | Type::DayTime(..) | Type::Variant => None,
        _ => is_atomic(other).then(|| other.clone()),
    }
}

fn merge_nested(left: &Type, right: &Type, merge: fn(&Type, &Type) -> Option<Type>) -> Option<Type> {
    match (left, right) {
        (Type::Array(left), Type::Array(right)) => merge(left, right).map(Type::array),
        (Type::Map(left_key, left), Type::Map(right_key, right)) => {
            let key = merge(left_key, right_key)?;
            let keeps_keys = !may_become_null(left_key, &key) && !may_become_null(right_key, &key);
            keeps_keys.then_some(Type::map(key, merge(left, right)?))
        }
        (Type::Struct(left), Type::Struct(right)) if left.len() == right.len() => {
            let fields = left.iter().zip(right.iter()).map(|(left, right)| {
                let ty = merge(&left.ty, &right.ty)?;
                (left.name.to_lowercase() == right.name.to_lowercase()).then(|| Field::new(&left.name, ty))
            });
            fields.collect::<Option<_>>().map(Type::Struct)
        }
        _ => None,
    }
}

/// Whether Spark fears that a cast gives NULL, which the key of a map must not be.
fn may_become_null(from: &Type, to: &Type) -> bool {
    match (precision_and_scale(from), to) {
        _ if from == to => false,
        (Some((p1, s1)), &Type::Decimal(p2, s2)) => p2 - s2 < p1 - s1 + u8::from(s2 < s1),
        _ => from.is_string() && !to.is_string() && *to != Type::Binary,
    }
}
