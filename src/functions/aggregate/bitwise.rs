//! Combining the bits of integers and of bitmaps.

use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::datatypes::DataType;

use super::scatter::scatter;
use super::summary::{self, Summary};
use super::{Accumulator, Aggregator, Frames, Groups, arguments};
use crate::error::{Result, bail};
use crate::functions::{Call, Definition, Function};
use crate::types::Type;
use crate::vector::{Ordinals, Vector};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["bit_and"],
        params: "expr",
        doc: "The bits that all the integers have; NULL if there are none.",
        examples: &[("bit_and(x) FROM VALUES 6, NULL, 12 AS t(x)", "4")],
        definition: Definition::Aggregate(|call| Ok(bind(call, !0, |a, b| a & b)?.ignoring_duplicates())),
    },
    Function {
        names: &["bit_or"],
        params: "expr",
        doc: "The bits that any of the integers has; NULL if there are none.",
        examples: &[("bit_or(x) FROM VALUES 6, NULL, 12 AS t(x)", "14")],
        definition: Definition::Aggregate(|call| Ok(bind(call, 0, |a, b| a | b)?.ignoring_duplicates())),
    },
    Function {
        names: &["bit_xor"],
        params: "expr",
        doc: "The bits that an odd number of the integers have; NULL if there are none.",
        examples: &[("bit_xor(x) FROM VALUES 6, NULL, 12 AS t(x)", "10")],
        definition: Definition::Aggregate(|call| bind(call, 0, |a, b| a ^ b)),
    },
    Function {
        names: &["bitmap_construct_agg"],
        params: "position",
        doc: "A bitmap of 4,096 bytes with a bit set at each position, as `bitmap_bit_position` gives them.",
        examples: &[("hex(substr(bitmap_construct_agg(x), 1, 2)) FROM VALUES 0, 2, 9 AS t(x)", "0502")],
        definition: Definition::Aggregate(|call| call.coerce(0, &Type::BigInt).map(|()| bitmaps(false))),
    },
    Function {
        names: &["bitmap_or_agg"],
        params: "bitmap",
        doc: "The union of bitmaps.",
        examples: &[("hex(substr(bitmap_or_agg(x), 1, 2)) FROM VALUES X'06', X'0C' AS t(x)", "0E00")],
        definition: Definition::Aggregate(|call| bind_bitmaps(call, false)),
    },
    Function {
        names: &["bitmap_and_agg"],
        params: "bitmap",
        doc: "The intersection of bitmaps; all ones if there are none.",
        examples: &[("hex(substr(bitmap_and_agg(x), 1, 2)) FROM VALUES X'06', X'0C' AS t(x)", "0400")],
        definition: Definition::Aggregate(|call| bind_bitmaps(call, true)),
    },
];

fn bind<F>(call: &mut Call, neutral: i64, operator: F) -> Result<Aggregator>
where
    F: Fn(i64, i64) -> i64 + Copy + Send + Sync + 'static,
{
    match call.ty(0) {
        Type::Null => call.coerce(0, &Type::Int)?,
        ty if ty.is_integer() => {}
        _ => return Err(call.mismatch(0, "an integer")),
    }
    let layout = call.ty(0).to_arrow();
    Ok(Aggregator::new(call.ty(0), move || Bits { slots: Vec::new(), neutral, operator, layout: layout.clone() }))
}

struct Bits<F> {
    /// The bits of each group, and whether it has had a value.
    slots: Vec<(i64, bool)>,
    neutral: i64,
    operator: F,
    layout: DataType,
}

impl<F: Fn(i64, i64) -> i64 + Copy + Send + Sync> Bits<F> {
    fn combiner(&self) -> impl Fn((i64, bool), (i64, bool)) -> (i64, bool) + Copy + Sync + use<F> {
        let operator = self.operator;
        move |a, b| (operator(a.0, b.0), a.1 | b.1)
    }
}

impl<F: Fn(i64, i64) -> i64 + Copy + Send + Sync> Accumulator for Bits<F> {
    fn grow(&mut self, groups: usize) {
        self.slots.resize(groups.max(self.slots.len()), (self.neutral, false));
    }

    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        let (Ordinals { values, nulls }, combine) = (arguments::ordinals(&args[0])?, self.combiner());
        let add = |slot, value| combine(slot, (value, true));
        scatter(&mut self.slots, (&values, nulls.as_ref()), groups, (self.neutral, false), add, combine);
        Ok(())
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        self.update(&[states.clone().into()], groups)
    }

    fn update_frames(&mut self, args: &[Vector], frames: Frames) -> Result<bool> {
        let Ordinals { values, nulls } = arguments::ordinals(&args[0])?;
        self.slots = frames.fold(nulls.as_ref(), (self.neutral, false), |row| (values[row], true), self.combiner());
        Ok(true)
    }

    fn export(&mut self) -> Result<ArrayRef> {
        self.finish()?.to_array()
    }

    fn finish(&mut self) -> Result<Vector> {
        let slots = mem::take(&mut self.slots);
        let nulls = Some(BooleanBuffer::collect_bool(slots.len(), |group| slots[group].1).into());
        Ok(Ordinals { values: slots.iter().map(|slot| slot.0).collect(), nulls }.into_vector(&self.layout))
    }

    fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<(i64, bool)>()
    }
}

const BITMAP_BYTES: usize = 4096;

fn bind_bitmaps(call: &mut Call, intersects: bool) -> Result<Aggregator> {
    if call.ty(0) == Type::Binary { Ok(bitmaps(intersects)) } else { Err(call.mismatch(0, "BINARY")) }
}

fn bitmaps(intersects: bool) -> Aggregator {
    let finish = |groups: Vec<Bitmap>| -> Result<ArrayRef> {
        Ok(Arc::new(BinaryViewArray::from_iter_values(groups.into_iter().map(|mut bitmap| bitmap.filled().to_vec()))))
    };
    summary::aggregator(Type::Binary, Bitmap { bytes: Vec::new(), intersects }, finish).ignoring_duplicates()
}

#[derive(Clone)]
struct Bitmap {
    /// Empty until it is first used.
    bytes: Vec<u8>,
    intersects: bool,
}

enum BitmapInput {
    Positions(ScalarBuffer<i64>),
    Bitmaps(BinaryViewArray),
}

impl Bitmap {
    fn filled(&mut self) -> &mut [u8] {
        self.bytes.resize(BITMAP_BYTES, if self.intersects { !0 } else { 0 });
        &mut self.bytes
    }
}

impl Summary for Bitmap {
    type Column = BitmapInput;

    fn read(argument: &Vector) -> Result<BitmapInput> {
        Ok(match Ordinals::of(argument) {
            Some(positions) => BitmapInput::Positions(positions.values),
            None => BitmapInput::Bitmaps(argument.to_array()?.as_binary_view().clone()),
        })
    }

    fn add(&mut self, column: &BitmapInput, row: usize) -> Result<()> {
        let position = match column {
            BitmapInput::Bitmaps(bitmaps) => return self.merge(bitmaps.value(row)),
            BitmapInput::Positions(positions) => positions[row],
        };
        match usize::try_from(position).ok().and_then(|position| self.filled().get_mut(position / 8)) {
            Some(byte) => *byte |= 1 << (position % 8),
            None => bail!(INVALID_BITMAP_POSITION, "{position} is outside a bitmap of {} bits", BITMAP_BYTES * 8),
        }
        Ok(())
    }

    /// A short bitmap counts as padded with zeros.
    fn merge(&mut self, other: &[u8]) -> Result<()> {
        let intersects = self.intersects;
        let (shared, rest) = self.filled().split_at_mut(other.len().min(BITMAP_BYTES));
        shared
            .iter_mut()
            .zip(other)
            .for_each(|(byte, other)| *byte = if intersects { *byte & other } else { *byte | other });
        if intersects {
            rest.fill(0);
        }
        Ok(())
    }

    fn export(mut self, state: &mut Vec<u8>) {
        let bytes = self.filled();
        state.extend(&bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]);
    }

    fn bytes(&self) -> usize {
        self.bytes.capacity()
    }
}
