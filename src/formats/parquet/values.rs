//! The values of a dictionary or of a plain page, from which rows are picked by position.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, BinaryViewArray, BooleanArray, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::DataType;

use super::buffers::{Padded, Pool};
use super::file::damaged;
use super::kernels::gather;
use super::pages::Encoding;
use super::schema::Storage;
use super::strings;
use super::transforms::{join_streams, undo_deltas, undo_prefixes};
use crate::error::Result;
use crate::vector::{Narrow, Native, Vector, magnitude_bound, mask, simd};

const FEW_DECIMALS: usize = 4096;

/// Which values to take.
#[derive(Clone)]
pub enum Positions<'a> {
    Range(Range<usize>),
    /// The position after the last value stands for NULL, if `has_nulls`.
    Listed {
        positions: &'a [u32],
        has_nulls: bool,
    },
}

pub struct Values {
    pub count: usize,
    layout: DataType,
    slots: Slots,
    /// For a few decimals, a bound on the magnitude of their digits, which saves measuring each batch.
    bound: OnceLock<u64>,
}

enum Slots {
    /// Little-endian numbers of this many bytes.
    Numbers(Padded, usize),
    /// A view for each value and an empty one after them, and the page that they point into.
    Views(ScalarBuffer<u128>, Arc<[Buffer]>),
    /// False and true.
    Booleans,
}

impl Slots {
    fn views(views: Vec<u128>, page: Padded) -> Slots {
        Slots::Views(views.into(), [Buffer::from(page.into_bytes())].into())
    }
}

impl Values {
    pub fn booleans() -> Values {
        Values { count: 2, layout: DataType::Boolean, slots: Slots::Booleans, bound: OnceLock::new() }
    }

    /// Reads `count` values in an encoding that needs no dictionary.
    pub fn decode(
        bytes: Padded,
        count: usize,
        encoding: Encoding,
        storage: Storage,
        layout: &DataType,
        pool: &Pool,
    ) -> Result<Values> {
        let invalid = || damaged("the values of a page are invalid");
        let plain = match (encoding, storage.width().filter(|_| storage.is_word())) {
            _ if count == 0 => Some(bytes),
            (Encoding::Plain, _) => Some(bytes),
            (Encoding::Deltas, Some(4)) => undo_deltas::<4>(&bytes, count, pool).map(|parts| parts.0),
            (Encoding::Deltas, Some(8)) => undo_deltas::<8>(&bytes, count, pool).map(|parts| parts.0),
            (Encoding::SplitStreams, Some(4)) => join_streams::<4>(&bytes, count, pool),
            (Encoding::SplitStreams, Some(8)) => join_streams::<8>(&bytes, count, pool),
            (Encoding::DeltaLengths | Encoding::SharedPrefixes, _) if storage == Storage::Bytes => {
                let undo = if encoding == Encoding::DeltaLengths { undo_deltas::<4> } else { undo_prefixes };
                let (lengths, bytes) = undo(&bytes, count, pool).ok_or_else(invalid)?;
                let views = strings::packed_views(&bytes, lengths.as_chunks().0, *layout == DataType::Utf8View)?;
                return Ok(Values {
                    count,
                    layout: layout.clone(),
                    slots: Slots::views(views, bytes),
                    bound: OnceLock::new(),
                });
            }
            _ => None,
        };
        Values::plain(plain.ok_or_else(invalid)?, count, storage, layout, pool)
    }

    /// Reads `count` values in the PLAIN encoding, to be given in `layout`.
    pub fn plain(bytes: Padded, count: usize, storage: Storage, layout: &DataType, pool: &Pool) -> Result<Values> {
        if count * storage.width().unwrap_or(4) > bytes.len() {
            return Err(damaged("a page has fewer values than its header says"));
        }
        let slots = match storage {
            Storage::Number(width) => Slots::Numbers(bytes, width),
            Storage::Bytes => {
                let views = strings::plain_views(&bytes, count, *layout == DataType::Utf8View)?;
                Slots::views(views, bytes)
            }
            Storage::Boolean => return Err(damaged("a dictionary holds booleans")),
            Storage::BigEndian(width @ ..=8) => rewrite(&bytes, count, width, pool, |slot| {
                (i64::from_be_bytes(first(slot)) >> (64 - width * 8)).to_le_bytes()
            }),
            Storage::BigEndian(width) => {
                let (value, mut fits) = (|slot: &[u8]| i128::from_be_bytes(first(slot)) >> (128 - width * 8), true);
                let narrow = rewrite(&bytes, count, width, pool, |slot| {
                    fits &= i64::try_from(value(slot)).is_ok();
                    (value(slot) as i64).to_le_bytes()
                });
                if fits { narrow } else { rewrite(&bytes, count, width, pool, |slot| value(slot).to_le_bytes()) }
            }
            Storage::Int96 => rewrite(&bytes, count, 12, pool, |slot| int96_micros(first(slot)).to_le_bytes()),
            Storage::Nanoseconds => {
                rewrite(&bytes, count, 8, pool, |slot| i64::from_le_bytes(first(slot)).div_euclid(1000).to_le_bytes())
            }
            Storage::Milliseconds => {
                let mut overflows = false;
                let slots = rewrite(&bytes, count, 8, pool, |slot| {
                    let (micros, overflow) = i64::from_le_bytes(first(slot)).overflowing_mul(1000);
                    overflows |= overflow;
                    micros.to_le_bytes()
                });
                if overflows {
                    return Err(damaged("a timestamp is out of range"));
                }
                slots
            }
        };
        Ok(Values { count, layout: layout.clone(), slots, bound: OnceLock::new() })
    }

    pub fn take(&self, positions: Positions) -> Vector {
        let (layout, count) = (&self.layout, self.count as u32);
        let nulls = match positions {
            Positions::Listed { positions, has_nulls: true } => {
                Some(NullBuffer::new(mask(positions, |position| position != count)))
            }
            _ => None,
        };
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        let (bytes, width) = match &self.slots {
            Slots::Numbers(bytes, width) => (&bytes[..self.count * width], *width),
            Slots::Views(views, _) => {
                let views = match positions {
                    Positions::Range(range) => views.slice(range.start, range.len()),
                    listed => pick(views, listed, |view| view),
                };
                return Vector::Flat(self.strings(views, nulls));
            }
            Slots::Booleans => {
                let bits = match positions {
                    Positions::Range(range) => range.map(|position| position == 1).collect(),
                    Positions::Listed { positions, .. } => mask(positions, |position| position == 1),
                };
                return Vector::Flat(Arc::new(BooleanArray::new(bits, nulls)));
            }
        };
        let (fours, eights) = (bytes.as_chunks::<4>().0, bytes.as_chunks::<8>().0);
        Vector::Flat(match (layout, width) {
            (&DataType::Decimal128(precision, scale), 4 | 8) => {
                let digits = |positions| match width {
                    4 => pick(fours, positions, |slot| i32::from_le_bytes(slot).into()),
                    _ => pick(eights, positions, i64::from_le_bytes),
                };
                let values = digits(positions);
                let bound = match self.count {
                    ..=FEW_DECIMALS => {
                        *self.bound.get_or_init(|| magnitude_bound(&digits(Positions::Range(0..self.count))))
                    }
                    _ => magnitude_bound(&values),
                };
                return Vector::Narrow(Narrow { values, nulls, bound, precision, scale: scale as u8 });
            }
            (DataType::Int8, _) => {
                i8::array(pick(fours, positions, |slot| i32::from_le_bytes(slot) as i8), nulls, layout)
            }
            (DataType::Int16, _) => {
                i16::array(pick(fours, positions, |slot| i32::from_le_bytes(slot) as i16), nulls, layout)
            }
            (DataType::Float32, _) => f32::array(pick(fours, positions, f32::from_le_bytes), nulls, layout),
            (DataType::Float64, _) => f64::array(pick(eights, positions, f64::from_le_bytes), nulls, layout),
            (_, 4) => i32::array(pick(fours, positions, i32::from_le_bytes), nulls, layout),
            (_, 8) => i64::array(pick(eights, positions, i64::from_le_bytes), nulls, layout),
            _ => i128::array(pick(bytes.as_chunks().0, positions, i128::from_le_bytes), nulls, layout),
        })
    }

    /// All the values, if they are strings, and perhaps a NULL after them.
    pub fn to_dictionary(&self, with_null: bool) -> Option<ArrayRef> {
        let Slots::Views(views, _) = &self.slots else { return None };
        let nulls = with_null.then(|| (0..=self.count).map(|position| position < self.count).collect());
        Some(self.strings(views.slice(0, self.count + usize::from(with_null)), nulls))
    }

    #[expect(unsafe_code, reason = "Arrow would check each string again")]
    fn strings(&self, views: ScalarBuffer<u128>, nulls: Option<NullBuffer>) -> ArrayRef {
        let Slots::Views(_, buffers) = &self.slots else { unreachable!("only strings have views") };
        // SAFETY: these are some of the views that were made for these buffers, and checked as UTF-8 for this layout.
        unsafe {
            match self.layout {
                DataType::Utf8View => Arc::new(StringViewArray::new_unchecked(views, buffers.clone(), nulls)),
                _ => Arc::new(BinaryViewArray::new_unchecked(views, buffers.clone(), nulls)),
            }
        }
    }
}

#[inline(always)]
fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes[..N].try_into().unwrap()
}

/// Nanoseconds of the day, and then the Julian day.
fn int96_micros(bytes: [u8; 12]) -> i64 {
    const JULIAN_EPOCH: i64 = 2_440_588;
    let (nanos, day) = (i64::from_le_bytes(first(&bytes)), i32::from_le_bytes(first(&bytes[8..])));
    (i64::from(day) - JULIAN_EPOCH).wrapping_mul(86_400_000_000).wrapping_add(nanos / 1000)
}

/// Makes a number of each value. `convert` gets the value's bytes and those after it.
fn rewrite<const N: usize>(
    bytes: &Padded,
    count: usize,
    width: usize,
    pool: &Pool,
    mut convert: impl FnMut(&[u8]) -> [u8; N],
) -> Slots {
    let (bytes, mut numbers) = (bytes.with_padding(), pool.take(count * N));
    for (index, number) in numbers.as_chunks_mut().0.iter_mut().enumerate() {
        *number = convert(&bytes[index * width..]);
    }
    Slots::Numbers(numbers.freeze(), N)
}

/// A NULL gets the last slot.
#[inline(always)]
fn pick<S: Copy, T: arrow::datatypes::ArrowNativeType>(
    slots: &[S],
    positions: Positions,
    convert: impl Fn(S) -> T,
) -> ScalarBuffer<T> {
    let values = simd(
        #[inline(always)]
        || match (positions, slots.len().checked_sub(1)) {
            (Positions::Range(range), _) => slots[range].iter().map(|&slot| convert(slot)).collect(),
            (Positions::Listed { positions, has_nulls: false }, _) => gather(slots, positions, convert),
            (Positions::Listed { positions, .. }, Some(last)) => {
                let mut positions = positions.to_vec();
                positions.iter_mut().for_each(|position| *position = (last as u32).min(*position));
                gather(slots, &positions, convert)
            }
            (Positions::Listed { positions, .. }, None) => vec![T::default(); positions.len()],
        },
    );
    values.into()
}
