//! What statistics prove about the values of a column, and so about a predicate.

use std::cmp::Ordering;
use std::ops::Range;

use super::footer::Statistics;
use super::schema::{Storage, StoredColumn};
use super::{Member, julian};
use crate::plan::{ColumnId, Comparison, Expr};
use crate::types::{Scalar, Type};
use crate::vector::KeyFilter;

/// A value in the order of its type. Only values of one kind are compared.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Bound<'a> {
    Integer(i128),
    /// Never NaN.
    Float(f64),
    Bytes(&'a [u8]),
}

impl<'a> Bound<'a> {
    fn of(value: &'a Scalar) -> Option<Bound<'a>> {
        match value.ty() {
            Type::Float | Type::Double => value.as_f64().filter(|value| !value.is_nan()).map(Bound::Float),
            Type::Boolean => value.as_bool().map(|value| Bound::Integer(value.into())),
            Type::Binary => value.as_bytes().map(Bound::Bytes),
            Type::String => value.as_str().map(|text| Bound::Bytes(text.as_bytes())),
            _ => value.stored_integer().map(Bound::Integer),
        }
    }

    pub fn to_scalar(self, ty: &Type) -> Option<Scalar> {
        match (self, ty) {
            (Bound::Integer(value), Type::Boolean) => Some((value != 0).into()),
            (Bound::Integer(value), _) => Scalar::integer(ty.clone(), value),
            (Bound::Float(value), Type::Float) => Some((value as f32).into()),
            (Bound::Float(value), _) => Some(value.into()),
            (Bound::Bytes(bytes), Type::Binary) => Some(bytes.into()),
            (Bound::Bytes(bytes), Type::String) => Some(String::from_utf8_lossy(bytes).into_owned().into()),
            (Bound::Bytes(_), _) => None,
        }
    }

    /// The least range that holds all these.
    pub fn covering(ranges: &[(Bound<'a>, Bound<'a>)]) -> Option<(Bound<'a>, Bound<'a>)> {
        ranges
            .iter()
            .copied()
            .reduce(|(low, high), (from, to)| (if from < low { from } else { low }, if to > high { to } else { high }))
    }

    /// Reads a value as statistics store it.
    fn decode(bytes: &'a [u8], storage: Storage, ty: &Type) -> Option<Bound<'a>> {
        let long = || bytes.try_into().ok().map(i64::from_le_bytes);
        let float = match ty {
            Type::Float => f64::from(f32::from_le_bytes(bytes.try_into().ok()?)),
            Type::Double => f64::from_le_bytes(bytes.try_into().ok()?),
            _ => {
                return Some(Bound::Integer(match storage {
                    Storage::Bytes => return Some(Bound::Bytes(bytes)),
                    Storage::Boolean => (*bytes.first()? != 0).into(),
                    Storage::Number(4) => i32::from_le_bytes(bytes.try_into().ok()?).into(),
                    Storage::Number(_) => long()?.into(),
                    Storage::Milliseconds => i128::from(long()?) * 1000,
                    Storage::Nanoseconds => long()?.div_euclid(1000).into(),
                    Storage::BigEndian(width) if bytes.len() == width => {
                        bytes[1..].iter().fold(i128::from(bytes[0] as i8), |high, &low| high << 8 | i128::from(low))
                    }
                    Storage::BigEndian(_) | Storage::Int96 => return None,
                }));
            }
        };
        (!float.is_nan()).then_some(Bound::Float(float))
    }
}

/// What is certain about some rows of a column.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    /// No value, except NaN, is outside these. They need not be values themselves.
    pub range: Option<(Bound<'a>, Bound<'a>)>,
    pub may_have_nan: bool,
    pub may_have_nulls: bool,
    pub may_have_values: bool,
}

impl<'a> Bounds<'a> {
    pub const UNKNOWN: Bounds<'static> =
        Bounds { range: None, may_have_nan: true, may_have_nulls: true, may_have_values: true };

    /// For the numbers of some rows, of which there is at least one.
    pub fn of_row_numbers(rows: Range<usize>) -> Bounds<'static> {
        let range = Some((Bound::Integer(rows.start as i128), Bound::Integer(rows.end as i128 - 1)));
        Bounds { range, may_have_nan: false, may_have_nulls: false, may_have_values: true }
    }

    /// For a field of the table, which has type `ty`, in a row group.
    pub fn of_group(member: &'a Member, group: usize, field: usize, ty: &Type) -> Bounds<'a> {
        match member.flat_chunk(group, field) {
            Some((column, chunk)) => {
                Bounds::new(member, column, ty, chunk.statistics, member.file.footer.groups[group].rows)
            }
            None => Bounds { may_have_values: member.layout.columns[field].is_some(), ..Bounds::UNKNOWN },
        }
    }

    /// For so many rows of a column that is read as `ty`.
    pub fn new(
        member: &Member,
        column: &StoredColumn,
        ty: &Type,
        statistics: Statistics<'a>,
        rows: usize,
    ) -> Bounds<'a> {
        let range = ordered_storage(member, column, ty, statistics.is_deprecated).and_then(|storage| {
            let decode = |bytes| Bound::decode(bytes, storage, &column.field.ty);
            Some((decode(statistics.min?)?, decode(statistics.max?)?))
        });
        let is_rebased =
            |low| member.file.footer.julian.applies_to(column) && !julian::is_modern(low, &column.field.ty);
        Bounds {
            range: range.filter(|&(low, high)| low <= high && !is_rebased(low)),
            may_have_nan: ty.is_floating() && statistics.nans != Some(0),
            may_have_nulls: column.is_optional && statistics.nulls != Some(0) || column.field.ty == Type::Null,
            may_have_values: !column.is_optional || statistics.nulls != Some(rows as u64),
        }
    }

    pub fn may_have_key(&self, keys: &KeyFilter) -> bool {
        let ordinal = |value: i128| value.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        self.may_have_values
            && match self.range {
                Some((Bound::Integer(low), Bound::Integer(high))) => keys.may_overlap(ordinal(low), ordinal(high)),
                _ => true,
            }
    }

    fn compare(&self, op: Comparison, constant: &Scalar) -> Outcomes {
        let (Some(constant), true) = (Bound::of(constant), self.may_have_values) else {
            let is_null = op != Comparison::NullSafeEq && !self.may_have_values;
            return if is_null { Outcomes { true_: false, false_: false, null: true } } else { Outcomes::ANY };
        };
        let Some((low, high)) = self.range else { return Outcomes::ANY };
        // NaN is greater than any other value.
        let orders = [
            (Ordering::Less, low < constant),
            (Ordering::Equal, low <= constant && constant <= high),
            (Ordering::Greater, constant < high || self.may_have_nan),
        ];
        let may_be = |result| orders.iter().any(|&(order, is_possible)| is_possible && op.holds(order) == result);
        let is_null_safe = op == Comparison::NullSafeEq;
        Outcomes {
            true_: may_be(true),
            false_: may_be(false) || (self.may_have_nulls && is_null_safe),
            null: self.may_have_nulls && !is_null_safe,
        }
    }
}

/// How the least and greatest values of a column are stored, if they bound its values as `ty`.
fn ordered_storage(member: &Member, column: &StoredColumn, ty: &Type, is_deprecated: bool) -> Option<Storage> {
    let keeps_values = match (&column.field.ty, ty) {
        (Type::Decimal(_, stored), Type::Decimal(_, scale)) => stored == scale,
        (stored, _) => {
            stored == ty || (stored.is_integer() && ty.is_integer()) || (stored, ty) == (&Type::Float, &Type::Double)
        }
    };
    let storage = column.storage.filter(|_| keeps_values)?;
    // The deprecated fields, and files that name no order, compare bytes as signed numbers.
    let order = member.file.footer.has_typed_order(column.leaves.start);
    let is_trusted = match storage {
        Storage::Bytes | Storage::BigEndian(_) => order == Some(true) && !is_deprecated,
        _ => order != Some(false),
    };
    is_trusted.then_some(storage)
}

/// The results that a predicate may have.
#[derive(Clone, Copy)]
pub struct Outcomes {
    pub true_: bool,
    false_: bool,
    null: bool,
}

impl Outcomes {
    const ANY: Outcomes = Outcomes { true_: true, false_: true, null: true };

    pub fn of<'a>(predicate: &Expr, bounds: &dyn Fn(ColumnId) -> Bounds<'a>) -> Outcomes {
        let compare = |op, column: &Expr, constant: &Expr| {
            Some(bounds(column.as_column()?.id).compare(op, constant.as_literal()?))
        };
        let of = |operand| Outcomes::of(operand, bounds);
        let known = match predicate {
            Expr::Compare { op, left, right } => {
                compare(*op, left, right).or_else(|| compare(op.flipped(), right, left))
            }
            Expr::InList { value, list } => list
                .iter()
                .map(|item| compare(Comparison::Eq, value, item).unwrap_or(Outcomes::ANY))
                .reduce(Outcomes::or),
            Expr::And(operands) => {
                operands.iter().map(|operand| of(operand).not()).reduce(Outcomes::or).map(Outcomes::not)
            }
            Expr::Or(operands) => operands.iter().map(of).reduce(Outcomes::or),
            Expr::Not(operand) => Some(of(operand).not()),
            Expr::IsNull(operand) => operand.as_column().map(|column| {
                let bounds = bounds(column.id);
                Outcomes { true_: bounds.may_have_nulls, false_: bounds.may_have_values, null: false }
            }),
            Expr::Column(_) => compare(Comparison::Eq, predicate, &Expr::literal(true)),
            _ => None,
        };
        known.unwrap_or(Outcomes::ANY)
    }

    pub fn is_always_true(self) -> bool {
        !self.false_ && !self.null
    }

    fn not(self) -> Outcomes {
        Outcomes { true_: self.false_, false_: self.true_, ..self }
    }

    fn or(self, other: Outcomes) -> Outcomes {
        let null = (self.null || other.null) && !self.is_always_true() && !other.is_always_true();
        Outcomes { true_: self.true_ || other.true_, false_: self.false_ && other.false_, null }
    }
}
