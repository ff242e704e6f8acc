//! Spark's hashes of values, bit for bit.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::IntervalMonthDayNano;
use twox_hash::XxHash64;

use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::{Args, Call, Function, Kernel};
use crate::types::Type;
use crate::vector::{Native, simd};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["hash"],
        params: "value, more...",
        doc: "The 32-bit Murmur3 hash of the values, the same as Spark's.",
        examples: &[("hash('abcde')", "814637928"), ("hash(NULL)", "42")],
        definition: Scalar(|call| bind::<Murmur3>(call, Type::Int)),
    },
    Function {
        names: &["xxhash64"],
        params: "value, more...",
        doc: "The 64-bit xxHash of the values, the same as Spark's.",
        examples: &[("xxhash64(1.5F, 1Y, 'abc', CAST(-1.28 AS DECIMAL(30, 2)))", "4597821197007865614")],
        definition: Scalar(|call| bind::<Xx>(call, Type::BigInt)),
    },
];

const SEED: u8 = 42;

/// Each value's hash is the seed of the next.
trait Algorithm: 'static {
    type Hash: Native + From<u8>;

    fn bytes(bytes: &[u8], seed: Self::Hash) -> Self::Hash;

    #[inline(always)]
    fn int(value: i32, seed: Self::Hash) -> Self::Hash {
        Self::bytes(&value.to_le_bytes(), seed)
    }

    #[inline(always)]
    fn long(value: i64, seed: Self::Hash) -> Self::Hash {
        Self::bytes(&value.to_le_bytes(), seed)
    }
}

struct Murmur3;

impl Algorithm for Murmur3 {
    type Hash = i32;

    #[inline(always)]
    fn bytes(bytes: &[u8], seed: i32) -> i32 {
        murmur3(bytes, seed)
    }
}

/// Spark's variant, which mixes in each of the last bytes as a word of its own.
#[inline(always)]
pub fn murmur3(bytes: &[u8], seed: i32) -> i32 {
    let mix = |hash: u32, word: u32| {
        let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    };
    let (words, rest) = bytes.as_chunks();
    let hash = words.iter().fold(seed as u32, |hash, &word| mix(hash, u32::from_le_bytes(word)));
    let hash = rest.iter().fold(hash, |hash, &byte| mix(hash, byte as i8 as u32)) ^ bytes.len() as u32;
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    (hash ^ (hash >> 16)) as i32
}

struct Xx;

impl Algorithm for Xx {
    type Hash = i64;

    #[inline(always)]
    fn bytes(bytes: &[u8], seed: i64) -> i64 {
        XxHash64::oneshot(seed as u64, bytes) as i64
    }
}

fn bind<A: Algorithm>(call: &mut Call, ty: Type) -> Result<Kernel> {
    let types = call.types();
    if types.iter().any(|ty| ty.contains(&|part| matches!(part, Type::Map(..) | Type::Variant))) {
        bail!(
            DATATYPE_MISMATCH,
            "`{}` cannot take a MAP or a VARIANT, as equal ones could hash differently",
            call.name
        );
    }
    let run = move |args: &Args| {
        let mut hashes = vec![A::Hash::from(SEED); args.rows()];
        for (index, ty) in types.iter().enumerate() {
            add_column::<A>(&args.array(index)?, ty, &mut hashes);
        }
        Ok(args.column(hashes))
    };
    Ok(Kernel::lenient(ty, run).never_fails())
}

/// The `xxhash64` of each value, of any type.
pub fn xxhash64(array: &ArrayRef, ty: &Type) -> Vec<i64> {
    let mut hashes = vec![SEED.into(); array.len()];
    add_column::<Xx>(array, ty, &mut hashes);
    hashes
}

fn add_column<A: Algorithm>(array: &ArrayRef, ty: &Type, hashes: &mut [A::Hash]) {
    #[inline(always)]
    fn vectorized<T: Native, H: Copy>(array: &ArrayRef, hashes: &mut [H], add: impl Fn(T, H) -> H) {
        let pairs = hashes.iter_mut().zip(T::values(array));
        simd(
            #[inline(always)]
            || pairs.for_each(|(hash, &value)| *hash = add(value, *hash)),
        );
    }
    match (ty, array.null_count()) {
        (Type::Int | Type::Date, 0) => vectorized(array, hashes, A::int),
        (Type::BigInt | Type::Timestamp, 0) => vectorized(array, hashes, A::long),
        _ => {
            let add = hasher::<A>(array, ty);
            hashes.iter_mut().enumerate().for_each(|(row, hash)| *hash = add(row, *hash));
        }
    }
}

/// Gives the hash of a row for a seed. A NULL leaves the seed as it is.
type Hasher<'a, H> = Box<dyn Fn(usize, H) -> H + 'a>;

fn hasher<'a, A: Algorithm>(array: &'a ArrayRef, ty: &Type) -> Hasher<'a, A::Hash> {
    fn slots<'a, T: Native, H>(array: &'a ArrayRef, add: impl Fn(T, H) -> H + 'a) -> Hasher<'a, H> {
        let values = T::values(array);
        Box::new(move |row, seed| add(values[row], seed))
    }
    let add: Hasher<A::Hash> = match ty {
        Type::Boolean => Box::new(|row, seed| A::int(array.as_boolean().value(row).into(), seed)),
        Type::TinyInt => slots(array, |value: i8, seed| A::int(value.into(), seed)),
        Type::SmallInt => slots(array, |value: i16, seed| A::int(value.into(), seed)),
        Type::Int | Type::Date | Type::YearMonth(..) => slots(array, A::int),
        Type::BigInt | Type::Timestamp | Type::TimestampNtz | Type::Time(_) | Type::DayTime(..) => {
            slots(array, A::long)
        }
        // Adding zero turns -0.0 into 0.0.
        Type::Float => {
            slots(array, |x: f32, seed| A::int(if x.is_nan() { f32::NAN } else { x + 0.0 }.to_bits() as i32, seed))
        }
        Type::Double => {
            slots(array, |x: f64, seed| A::long(if x.is_nan() { f64::NAN } else { x + 0.0 }.to_bits() as i64, seed))
        }
        Type::Decimal(..=18, _) => slots(array, |digits: i128, seed| A::long(digits as i64, seed)),
        Type::Decimal(..) => slots(array, |digits: i128, seed| {
            let repeated_sign_bytes = ((digits ^ (digits >> 127)).leading_zeros() - 1) / 8;
            A::bytes(&digits.to_be_bytes()[repeated_sign_bytes as usize..], seed)
        }),
        Type::CalendarInterval => slots(array, |interval: IntervalMonthDayNano, seed| {
            A::int(interval.months, A::int(interval.days, A::long(interval.nanoseconds / 1000, seed)))
        }),
        Type::String | Type::Char(_) | Type::Varchar(_) => {
            let values = array.as_string_view();
            Box::new(|row, seed| A::bytes(values.value(row).as_bytes(), seed))
        }
        Type::Binary | Type::Variant => {
            let values = array.as_binary_view();
            Box::new(|row, seed| A::bytes(values.value(row), seed))
        }
        Type::Array(element) => {
            let list = array.as_list::<i32>();
            let (offsets, add) = (list.value_offsets(), hasher::<A>(list.values(), element));
            Box::new(move |row, seed| (offsets[row]..offsets[row + 1]).fold(seed, |seed, at| add(at as usize, seed)))
        }
        Type::Struct(fields) => {
            let columns = array.as_struct().columns().iter().zip(fields.iter());
            let parts: Vec<_> = columns.map(|(column, field)| hasher::<A>(column, &field.ty)).collect();
            Box::new(move |row, seed| parts.iter().fold(seed, |seed, add| add(row, seed)))
        }
        Type::Map(key, value) => {
            let map = array.as_map();
            let (offsets, key, value) =
                (map.value_offsets(), hasher::<A>(map.keys(), key), hasher::<A>(map.values(), value));
            let add = move |seed, at: i32| value(at as usize, key(at as usize, seed));
            Box::new(move |row, seed| (offsets[row]..offsets[row + 1]).fold(seed, &add))
        }
        Type::Null => Box::new(|_, seed| seed),
    };
    match array.nulls() {
        Some(nulls) => Box::new(move |row, seed| if nulls.is_null(row) { seed } else { add(row, seed) }),
        None => add,
    }
}
