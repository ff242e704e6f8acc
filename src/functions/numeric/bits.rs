//! Integers as rows of bits.

use super::arithmetic::with_integer;
use super::operators::wrong_operands;
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::{Args, Call, Function, Kernel};
use crate::types::Type;
use crate::vector::{Native, Vector};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["&"],
        params: "left, right",
        doc: "The bits that are set in both integers.",
        examples: &[("12 & 10", "8")],
        definition: Scalar(|call| logic(call, true, false)),
    },
    Function {
        names: &["|"],
        params: "left, right",
        doc: "The bits that are set in either integer.",
        examples: &[("12 | 10", "14")],
        definition: Scalar(|call| logic(call, true, true)),
    },
    Function {
        names: &["^"],
        params: "left, right",
        doc: "The bits that are set in one integer but not the other.",
        examples: &[("12 ^ 10", "6")],
        definition: Scalar(|call| logic(call, false, true)),
    },
    Function {
        names: &["~"],
        params: "value",
        doc: "Flips every bit of an integer.",
        examples: &[("~5", "-6")],
        definition: Scalar(|call| {
            let ty = integer_argument(call, 0)?;
            Ok(with_integer!(ty, T => Kernel::unary(ty, |value: T| !value)))
        }),
    },
    Function {
        names: &["shiftleft", "<<"],
        params: "value, bits",
        doc: "Shifts an INT or a BIGINT left. The distance is taken modulo the width.",
        examples: &[("3 << 4", "48")],
        definition: Scalar(|call| shift(call, i32::wrapping_shl, i64::wrapping_shl)),
    },
    Function {
        names: &["shiftright", ">>"],
        params: "value, bits",
        doc: "Shifts an INT or a BIGINT right, keeping its sign.",
        examples: &[("-48 >> 4", "-3")],
        definition: Scalar(|call| shift(call, i32::wrapping_shr, i64::wrapping_shr)),
    },
    Function {
        names: &["shiftrightunsigned", ">>>"],
        params: "value, bits",
        doc: "Shifts an INT or a BIGINT right, filling with zeros.",
        examples: &[("-1 >>> 28", "15")],
        definition: Scalar(|call| {
            shift(call, |x, bits| (x as u32).wrapping_shr(bits) as i32, |x, bits| (x as u64).wrapping_shr(bits) as i64)
        }),
    },
    Function {
        names: &["bit_count"],
        params: "value",
        doc: "How many bits are set in a BOOLEAN, or in an integer seen as a BIGINT.",
        examples: &[("bit_count(13)", "3"), ("bit_count(-1)", "64")],
        definition: Scalar(|call| {
            if call.ty(0) != Type::Boolean {
                integer_argument(call, 0)?;
            }
            call.args.cast(0, &Type::BigInt)?;
            Ok(Kernel::total(Type::Int, |value: i64| value.count_ones() as i32))
        }),
    },
    Function {
        names: &["bit_get", "getbit"],
        params: "value, position",
        doc: "The bit of an integer at a position, where 0 is the lowest.",
        examples: &[("bit_get(6, 2)", "1")],
        definition: Scalar(bit_get),
    },
    Function {
        names: &["bitmap_bucket_number"],
        params: "value",
        doc: "Which of the bitmaps of `bitmap_construct_agg` holds an integer.",
        examples: &[("bitmap_bucket_number(40000)", "2")],
        definition: Scalar(|call| {
            call.coerce(0, &Type::BigInt)?;
            Ok(Kernel::unary(Type::BigInt, |n: i64| if n > 0 { 1 + (n - 1) / BITMAP_BITS } else { n / BITMAP_BITS }))
        }),
    },
    Function {
        names: &["bitmap_bit_position"],
        params: "value",
        doc: "The position of an integer in the bitmap that holds it.",
        examples: &[("bitmap_bit_position(40000)", "7231")],
        definition: Scalar(|call| {
            call.coerce(0, &Type::BigInt)?;
            Ok(Kernel::unary(Type::BigInt, |n: i64| if n > 0 { (n - 1) % BITMAP_BITS } else { -(n % BITMAP_BITS) }))
        }),
    },
    Function {
        names: &["bitmap_count"],
        params: "bitmap",
        doc: "How many bits are set in a BINARY.",
        examples: &[("bitmap_count(X'0F01')", "5")],
        definition: Scalar(|call| {
            if call.ty(0) != Type::Binary {
                return Err(call.mismatch(0, "BINARY"));
            }
            let run = |args: &Args| {
                let bitmaps = args.binaries(0);
                args.map(|row| Ok(bitmaps.at(row).iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>()))
            };
            Ok(Kernel::strict(Type::BigInt, run).never_fails())
        }),
    },
];

const BITMAP_BITS: i64 = 32_768;

/// Checks that an argument is an integer of any width, and gives its type.
pub fn integer_argument(call: &mut Call, index: usize) -> Result<Type> {
    match call.ty(index) {
        ty if ty.is_integer() => Ok(ty),
        Type::Null => call.coerce(index, &Type::Int).map(|()| Type::Int),
        _ => Err(call.mismatch(index, "an integer")),
    }
}

/// Keeps the bits that are set in `both` operands, those that are set in just `one`, or all of these.
fn logic(call: &mut Call, both: bool, one: bool) -> Result<Kernel> {
    call.unify(0..2).map_err(|_| wrong_operands(call))?;
    integer_argument(call, 1)?;
    let ty = integer_argument(call, 0)?;
    Ok(with_integer!(ty, T => {
        let (both, one) = (-T::from(both), -T::from(one));
        Kernel::strict(ty, move |args| Ok(combine(args, move |a: T, b: T| (a & b & both) | ((a ^ b) & one))))
    })
    .never_fails())
}

fn shift(
    call: &mut Call,
    of_int: impl Fn(i32, u32) -> i32 + Copy + Send + Sync + 'static,
    of_bigint: impl Fn(i64, u32) -> i64 + Copy + Send + Sync + 'static,
) -> Result<Kernel> {
    call.coerce(1, &Type::Int)?;
    let kernel = if call.ty(0) == Type::BigInt {
        Kernel::strict(Type::BigInt, move |args| Ok(combine(args, move |x, bits: i32| of_bigint(x, bits as u32))))
    } else {
        call.coerce(0, &Type::Int)?;
        Kernel::strict(Type::Int, move |args| Ok(combine(args, move |x, bits: i32| of_int(x, bits as u32))))
    };
    Ok(kernel.never_fails())
}

fn combine<A: Native, B: Native>(args: &Args, compute: impl Fn(A, B) -> A + Copy) -> Vector {
    let (left, right) = (args.numbers::<A>(0).slots(), args.numbers::<B>(1).slots());
    args.column(left.zip(right, args.rows(), move |a, b| (compute(a, b), false)).unwrap_or_default())
}

fn bit_get(call: &mut Call) -> Result<Kernel> {
    let width = with_integer!(integer_argument(call, 0)?, T => T::BITS as i32);
    call.coerce_to(&[Type::BigInt, Type::Int])?;
    Ok(Kernel::binary(Type::TinyInt, move |value: i64, position: i32| {
        if !(0..width).contains(&position) {
            bail!(INVALID_PARAMETER_VALUE, "the position of a bit must be from 0 to {}, but is {position}", width - 1);
        }
        Ok((value >> position & 1) as i8)
    }))
}
