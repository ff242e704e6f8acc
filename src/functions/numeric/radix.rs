//! Numbers and bytes written in bases other than ten.

use crate::error::{Result, error};
use crate::functions::Definition::Scalar;
use crate::functions::{Args, Call, Function, Kernel};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["bin"],
        params: "value",
        doc: "A BIGINT in binary digits, as two's complement if it is negative.",
        examples: &[("bin(10)", "1010")],
        definition: Scalar(digits_of::<1>),
    },
    Function {
        names: &["hex"],
        params: "value",
        doc: "A BIGINT, or the bytes of a STRING or a BINARY, in hexadecimal digits.",
        examples: &[("hex(255)", "FF"), ("hex('Az')", "417A")],
        definition: Scalar(hex),
    },
    Function {
        names: &["unhex"],
        params: "digits",
        doc: "The bytes that hexadecimal digits stand for; NULL if there is any other character.",
        examples: &[("unhex('417a')", "Az"), ("unhex('xy')", "NULL")],
        definition: Scalar(|call| {
            call.coerce(0, &Type::String)?;
            let run = |args: &Args| {
                let texts = args.strings(0);
                args.write_binaries(|row, out| Ok(unhex(texts.at(row).as_bytes(), out)))
            };
            Ok(Kernel::strict(Type::Binary, run).never_fails())
        }),
    },
    Function {
        names: &["conv"],
        params: "digits, from_base, to_base",
        doc: "Rewrites a 64-bit number from one base, 2 to 36, in another. It is unsigned unless `to_base` is negative.",
        examples: &[("conv('zz', 36, 10)", "1295"), ("conv('-ff', 16, -2)", "-11111111")],
        definition: Scalar(|call| {
            call.coerce_to(&[Type::String, Type::Int])?;
            Ok(Kernel::strict(Type::String, |args| {
                let (texts, from, to) = (args.strings(0), args.numbers(1), args.numbers(2));
                args.write_strings(|row, out| convert(texts.at(row), from.at(row), to.at(row), out))
            }))
        }),
    },
];

const DIGITS: &[u8; 36] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The mask tells the compiler that the character takes one byte.
#[inline(always)]
fn digit(value: u64) -> char {
    char::from(DIGITS[value as usize] & 0x7f)
}

fn write_digits(mut value: u64, base: u64, out: &mut String) {
    let (mut digits, mut start) = (['0'; 64], 64);
    while start == 64 || value > 0 {
        start -= 1;
        (digits[start], value) = (digit(value % base), value / base);
    }
    out.extend(&digits[start..]);
}

/// Writes a digit for every `BITS` bits.
fn digits_of<const BITS: u32>(call: &mut Call) -> Result<Kernel> {
    call.coerce(0, &Type::BigInt)?;
    let run = |args: &Args| {
        let values = args.numbers::<i64>(0);
        args.print(|row, out| {
            let value = values.at(row) as u64;
            for place in (0..=(value | 1).ilog2() / BITS).rev() {
                out.push(digit(value >> (place * BITS) & ((1 << BITS) - 1)));
            }
        })
    };
    Ok(Kernel::strict(Type::String, run).never_fails())
}

fn hex(call: &mut Call) -> Result<Kernel> {
    if call.ty(0).is_numeric() || call.ty(0) == Type::Null {
        return digits_of::<4>(call);
    }
    if call.ty(0) != Type::Binary {
        call.coerce(0, &Type::String)?;
        call.coerce(0, &Type::Binary)?;
    }
    let run = |args: &Args| {
        let values = args.binaries(0);
        args.print(|row, out| write_hex(values.at(row), out))
    };
    Ok(Kernel::strict(Type::String, run).never_fails())
}

pub fn write_hex(bytes: &[u8], out: &mut String) {
    for &byte in bytes {
        out.push(digit((byte >> 4).into()));
        out.push(digit((byte & 15).into()));
    }
}

/// Appends the bytes that hexadecimal digits stand for, or gives false. An odd digit at the start is a byte by itself.
fn unhex(digits: &[u8], out: &mut Vec<u8>) -> bool {
    let byte =
        |pair: &[u8]| pair.iter().try_fold(0, |byte, &digit| Some(byte << 4 | char::from(digit).to_digit(16)? as u8));
    digits.rchunks(2).rev().all(|pair| byte(pair).map(|byte| out.push(byte)).is_some())
}

/// Reads up to the first character that is no digit.
fn convert(text: &str, from: i32, to: i32, out: &mut String) -> Result<bool> {
    let text = text.trim_matches(' ');
    if text.is_empty() || !(2..=36).contains(&from) || !(2..=36).contains(&to.unsigned_abs()) {
        return Ok(false);
    }
    let (mut negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let mut value = digits
        .chars()
        .map_while(|digit| digit.to_digit(from as u32))
        .try_fold(0u64, |value, digit| value.checked_mul(from as u64)?.checked_add(digit.into()))
        .ok_or_else(|| error!(ARITHMETIC_OVERFLOW, "'{text}' in base {from} does not fit in 64 bits"))?;
    let has_top_bit = (value as i64) < 0;
    if to > 0 && negative {
        value = if has_top_bit { u64::MAX } else { value.wrapping_neg() };
    } else if to < 0 && has_top_bit {
        (negative, value) = (true, value.wrapping_neg());
    }
    if to < 0 && negative {
        out.push('-');
    }
    write_digits(value, to.unsigned_abs().into(), out);
    Ok(true)
}
