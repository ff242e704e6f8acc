//! Random values, from the generator that Spark uses, so that a seed gives the sequence of its first partition.

use parking_lot::Mutex;

use super::hash::murmur3;
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::{Args, Call, Function, Kernel, cast, coercion};
use crate::types::Type;
use crate::vector::Vector;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["rand", "random"],
        params: "seed?",
        doc: "A random DOUBLE from 0 up to 1.",
        examples: &[("rand(1)", "0.6363787615254752")],
        definition: Scalar(|call| doubles(call, 0, |random| random.double())),
    },
    Function {
        names: &["randn"],
        params: "seed?",
        doc: "A random DOUBLE from the standard normal distribution.",
        examples: &[("randn(0)", "1.6034991609278433")],
        definition: Scalar(|call| doubles(call, 0, |random| random.normal())),
    },
    Function {
        names: &["uniform"],
        params: "min, max, seed?",
        doc: "A random number between two constants, of the wider of their types.",
        examples: &[("uniform(10, 20, 0)", "17")],
        definition: Scalar(uniform),
    },
    Function {
        names: &["randstr"],
        params: "length, seed?",
        doc: "A random string of so many digits and ASCII letters.",
        examples: &[("randstr(4, 3)", "nurJ")],
        definition: Scalar(random_string),
    },
    Function {
        names: &["uuid"],
        params: "seed?",
        doc: "A random UUID of version 4, as 36 characters.",
        examples: &[("length(uuid())", "36")],
        definition: Scalar(|call| kernel(call, 0, Type::String, |random, args| args.print(|_, out| random.uuid(out)))),
    },
];

const LONGEST_STRING: i64 = 1 << 20;

struct XorShift {
    state: u64,
    /// Normal values come in pairs.
    spare_normal: Option<f64>,
}

impl XorShift {
    fn new(seed: i64) -> XorShift {
        let low = murmur3(&seed.to_be_bytes(), 0x3c07_4a61);
        let high = murmur3(&seed.to_be_bytes(), low);
        XorShift { state: u64::from(high as u32) << 32 | u64::from(low as u32), spare_normal: None }
    }

    #[inline]
    fn bits(&mut self, count: u32) -> u64 {
        self.state ^= self.state << 21;
        self.state ^= self.state >> 35;
        self.state ^= self.state << 4;
        self.state & (u64::MAX >> (64 - count))
    }

    #[inline]
    fn double(&mut self) -> f64 {
        ((self.bits(26) << 27) + self.bits(27)) as i64 as f64 / (1u64 << 53) as f64
    }

    /// By Marsaglia's polar method.
    fn normal(&mut self) -> f64 {
        if let Some(spare) = self.spare_normal.take() {
            return spare;
        }
        loop {
            let (x, y) = (2.0 * self.double() - 1.0, 2.0 * self.double() - 1.0);
            let square = x * x + y * y;
            if square > 0.0 && square < 1.0 {
                let factor = (-2.0 * libm::log(square) / square).sqrt();
                self.spare_normal = Some(y * factor);
                return x * factor;
            }
        }
    }

    fn uuid(&mut self, out: &mut String) {
        let mut bytes = (u128::from(self.bits(64)) << 64 | u128::from(self.bits(64))).to_be_bytes();
        (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
        let mut text = [b'-'; 36];
        for (byte, at) in bytes.into_iter().zip([0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34]) {
            text[at..at + 2]
                .copy_from_slice(&[byte >> 4, byte & 15].map(|nibble| b"0123456789abcdef"[usize::from(nibble)]));
        }
        out.push_str(str::from_utf8(&text).unwrap_or_default());
    }
}

/// A kernel that draws from one sequence if it has a seed, and otherwise from a new one for each batch.
fn kernel(
    call: &Call,
    seed: usize,
    ty: Type,
    draw: impl Fn(&mut XorShift, &Args) -> Result<Vector> + Send + Sync + 'static,
) -> Result<Kernel> {
    let given = match call.types().get(seed) {
        None => None,
        Some(Type::Null | Type::Int | Type::BigInt) => Some(call.require_constant(seed)?.as_i64().unwrap_or(0)),
        Some(_) => return Err(call.mismatch(seed, "INT or BIGINT")),
    };
    let shared = call.context.seed(given).map(|seed| Mutex::new(XorShift::new(seed)));
    let run = move |args: &Args| match &shared {
        Some(random) => draw(&mut random.lock(), args),
        None => draw(&mut XorShift::new(fastrand::i64(..)), args),
    };
    Ok(Kernel::lenient(ty, run).never_fails().nondeterministic())
}

fn doubles(call: &Call, seed: usize, draw: impl Fn(&mut XorShift) -> f64 + Send + Sync + 'static) -> Result<Kernel> {
    kernel(call, seed, Type::Double, move |random, args| {
        Ok(args.column((0..args.rows()).map(|_| draw(random)).collect()))
    })
}

fn uniform(call: &mut Call) -> Result<Kernel> {
    let bound = |index| match call.ty(index) {
        ty if ty.is_numeric() || ty == Type::Null => Ok(call.require_constant(index)?.as_f64()),
        _ => Err(call.mismatch(index, "a number")),
    };
    let (min, max, types) = (bound(0)?, bound(1)?, &call.types()[..2]);
    let ty = match coercion::common_type(types) {
        Some(Type::Double) if !types.contains(&Type::Double) => Type::Float,
        common => common.unwrap_or(Type::Double),
    };
    let (Some(min), Some(max)) = (min, max) else { return Ok(Kernel::null(ty)) };
    let draws = doubles(call, 2, move |random| min + (max - min) * random.double())?;
    Ok(draws.then(cast::bind(&Type::Double, &ty, false, &call.context.config)?))
}

fn random_string(call: &mut Call) -> Result<Kernel> {
    const ALPHABET: &[u8; 62] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    call.coerce(0, &Type::Int)?;
    let length = call.require_constant(0)?.as_i64().unwrap_or(0);
    if !(0..=LONGEST_STRING).contains(&length) {
        bail!(INVALID_PARAMETER_VALUE, "the length of `randstr` must be from 0 to {LONGEST_STRING}, but is {length}");
    }
    kernel(call, 1, Type::String, move |random, args| {
        let mut letter = || char::from(ALPHABET[(random.bits(32) as i32 % 62).unsigned_abs() as usize]);
        args.print(|_, out| out.extend((0..length).map(|_| letter())))
    })
}
