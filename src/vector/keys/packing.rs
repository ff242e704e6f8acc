//! Fitting the integers of a key's columns into few bits.

use arrow::buffer::BooleanBuffer;

use crate::vector::{Ordinals, mask, simd};

/// Where each column lies in the words of a packed key.
pub struct Packing {
    fields: Vec<Field>,
    /// How many words a key takes.
    width: usize,
}

/// A value is stored as its distance from `base` in `bits` bits, followed by a bit for NULL if it is `nullable`.
#[derive(Clone, Copy, Default)]
struct Field {
    base: i64,
    bits: u32,
    nullable: bool,
    value_at: Place,
    null_at: Place,
}

#[derive(Clone, Copy, Default)]
struct Place {
    word: usize,
    shift: u32,
}

/// Packed keys, as a column for each word.
pub type Words = Vec<Vec<u64>>;

impl Field {
    fn largest(&self) -> u64 {
        u64::MAX.unbounded_shr(64 - self.bits)
    }

    /// Takes more bits, with the new room on both sides of the old range.
    fn widen(&mut self, bits: u32) {
        let old = self.largest();
        self.bits = bits.min(64);
        self.base = self.base.wrapping_sub(((self.largest() - old) / 2) as i64);
    }
}

impl Packing {
    /// A packing for all of `known` and `incoming`. A column that outgrew `previous` gets at least twice the room, so
    /// that repacking is rare.
    pub fn fitting(known: &[Ordinals], incoming: &[Ordinals], previous: Option<Packing>) -> Packing {
        let field = |(column, (known, incoming)): (usize, (&Ordinals, &Ordinals))| {
            let ranges = [known.range(), incoming.range()].into_iter().flatten();
            let (low, high) = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
            let bits = 64 - high.abs_diff(low).leading_zeros();
            let nullable = known.nulls.is_some() || incoming.nulls.is_some();
            let mut field = Field { base: low, bits, nullable, ..Field::default() };
            field.base = low.wrapping_sub(((field.largest() - high.abs_diff(low)) / 2) as i64);
            if let Some(old) = previous.as_ref().map(|packing| packing.fields[column])
                && [low, high].iter().any(|value| value.wrapping_sub(old.base) as u64 > old.largest())
            {
                field.widen(bits.max(old.bits + 1));
            }
            field
        };
        let mut packing = Packing { fields: known.iter().zip(incoming).enumerate().map(field).collect(), width: 1 };
        packing.place();
        packing
    }

    fn place(&mut self) {
        let mut next = Place::default();
        let mut take = |bits: u32| {
            if next.shift + bits > 64 {
                next = Place { word: next.word + 1, shift: 0 };
            }
            next.shift += bits;
            Place { shift: (next.shift - bits) % 64, ..next }
        };
        for field in &mut self.fields {
            field.value_at = take(field.bits);
            field.null_at = take(field.nullable.into());
        }
        self.width = next.word + 1;
    }

    pub fn bits(&self) -> u32 {
        self.fields.iter().map(|field| field.bits + u32::from(field.nullable)).sum()
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Shares out the unused bits of each word, which cost a hash table nothing.
    pub fn use_spare_bits(&mut self) {
        let (mut spare, mut sharers) = (vec![64; self.width], vec![0; self.width]);
        for field in &self.fields {
            spare[field.value_at.word] -= field.bits;
            spare[field.null_at.word] -= u32::from(field.nullable);
            sharers[field.value_at.word] += 1;
        }
        for field in &mut self.fields {
            field.widen(field.bits + spare[field.value_at.word] / sharers[field.value_at.word]);
        }
        self.place();
    }

    /// The packed keys, and which rows do not fit, if any. The words of those are in range but mean nothing.
    pub fn pack(&self, columns: &[Ordinals]) -> (Words, Option<BooleanBuffer>) {
        let mut words = vec![Vec::new(); self.width];
        let mut outside: Option<BooleanBuffer> = None;
        let mut exclude = |rows: BooleanBuffer| outside = Some(outside.take().map_or(rows.clone(), |old| &old | &rows));
        for (field, column) in self.fields.iter().zip(columns) {
            let null_rows = column.nulls.as_ref().map(|nulls| !nulls.inner());
            let zeroed = null_rows.as_ref().map(|rows| {
                let mut values = column.values.to_vec();
                rows.set_indices().for_each(|row| values[row] = field.base);
                values
            });
            let values = zeroed.as_deref().unwrap_or(&column.values);
            let (base, largest) = (field.base, field.largest());
            if add_field(&mut words[field.value_at.word], values, base, largest, field.value_at.shift) > largest {
                exclude(mask(values, |value| value.wrapping_sub(base) as u64 > largest));
            }
            let null_word = &mut words[field.null_at.word];
            null_word.resize(values.len(), 0);
            match null_rows {
                Some(rows) if field.nullable => {
                    rows.set_indices().for_each(|row| null_word[row] |= 1 << field.null_at.shift)
                }
                Some(rows) => exclude(rows),
                None => {}
            }
        }
        (words, outside)
    }
}

/// Puts the distances of `values` from `base` in `words`, and gives the OR of those distances.
fn add_field(words: &mut Vec<u64>, values: &[i64], base: i64, largest: u64, shift: u32) -> u64 {
    simd(
        #[inline(always)]
        || {
            let mut seen = 0;
            words.resize(values.len(), 0);
            for (word, value) in words.iter_mut().zip(values) {
                let distance = value.wrapping_sub(base) as u64;
                seen |= distance;
                *word |= (distance & largest) << shift;
            }
            seen
        },
    )
}
