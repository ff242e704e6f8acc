//! Exact totals of integers, intervals and decimal digits, kept in 64 bits for as long as that is provably safe.

use std::mem;
use std::ops::Range;

use arrow::array::AsArray;
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::DataType;

use super::frames::{counts_before, running_totals};
use super::scatter::{FEW_GROUPS, scatter};
use super::{Frames, Groups};
use crate::error::Result;
use crate::vector::{Narrow, Native, Ordinals, Vector, magnitude_bound};

/// A total that passed 128 bits. It stays so, and fits no SQL type.
const OVERFLOWED: i128 = i128::MIN;
/// The largest magnitude that a slot holds.
const ROOM: u128 = (1 << 62) - 1;

/// A total for each group, which is the sum of its parts in `slots` and `carried`.
#[derive(Default)]
pub struct Totals {
    /// Twice the total, plus one if the group has had a value: a single store records both.
    slots: Vec<i64>,
    /// No total in `slots` has a larger magnitude.
    weight: u128,
    /// Empty until the slots first run out of room.
    carried: Vec<i128>,
}

/// The numbers in a column, in the narrowest form that holds them.
pub enum Digits {
    Narrow { values: ScalarBuffer<i64>, bound: u64 },
    Wide(ScalarBuffer<i128>),
}

impl Digits {
    pub fn of(vector: &Vector) -> Result<Digits> {
        if let Vector::Narrow(narrow) = vector {
            return Ok(Digits::Narrow { values: narrow.values.clone(), bound: narrow.bound });
        }
        if let Some(Ordinals { values, .. }) = Ordinals::of(vector) {
            return Ok(Digits::Narrow { bound: magnitude_bound(&values), values });
        }
        let array = vector.to_array()?;
        Ok(match Narrow::from_wide(array.as_primitive()) {
            Some(Narrow { values, bound, .. }) => Digits::Narrow { values, bound },
            None => Digits::Wide(i128::values(&array).clone()),
        })
    }

    #[inline]
    pub fn at(&self, row: usize) -> i128 {
        match self {
            Digits::Narrow { values, .. } => values[row].into(),
            Digits::Wide(values) => values[row],
        }
    }
}

#[inline]
fn add_value(slot: i64, value: i64) -> i64 {
    (slot + value * 2) | 1
}

#[inline]
fn add_slots(left: i64, right: i64) -> i64 {
    (left + (right & !1)) | (right & 1)
}

#[inline]
fn add_wide(left: i128, right: i128) -> i128 {
    if left == OVERFLOWED || right == OVERFLOWED { OVERFLOWED } else { left.checked_add(right).unwrap_or(OVERFLOWED) }
}

impl Totals {
    pub fn grow(&mut self, groups: usize) {
        self.slots.resize(groups.max(self.slots.len()), 0);
    }

    pub fn add(&mut self, vector: &Vector, groups: Groups) -> Result<()> {
        let (digits, nulls) = (Digits::of(vector)?, vector.nulls());
        if let Digits::Narrow { values, bound } = &digits
            && self.make_room(u128::from(*bound) * values.len() as u128, values.len())
        {
            self.add_to_slots((values, nulls.as_ref()), groups);
            return Ok(());
        }
        self.carried.resize(self.slots.len(), 0);
        groups.for_each(nulls.as_ref(), |row, group| {
            self.carried[group] = add_wide(self.carried[group], digits.at(row));
            self.slots[group] |= 1;
        });
        Ok(())
    }

    fn add_to_slots(&mut self, values: (&[i64], Option<&NullBuffer>), groups: Groups) {
        if self.slots.len() > FEW_GROUPS || self.slots.iter().any(|slot| slot & 1 == 0) {
            return scatter(&mut self.slots, values, groups, 0, add_value, add_slots);
        }
        // Every group has had a value, so a row costs a bare addition.
        let sums = &mut [0; FEW_GROUPS][..self.slots.len()];
        scatter(sums, values, groups, 0, |a, b| a + b, |a, b| a + b);
        self.slots.iter_mut().zip(sums).for_each(|(slot, sum)| *slot += *sum * 2);
    }

    /// Whether the slots can take `weight` more. They are emptied if that costs little beside a batch of `rows`.
    fn make_room(&mut self, weight: u128, rows: usize) -> bool {
        if self.weight + weight > ROOM {
            if weight > ROOM || self.slots.len() > rows {
                return false;
            }
            self.carry();
        }
        self.weight += weight;
        true
    }

    fn carry(&mut self) {
        self.carried.resize(self.slots.len(), 0);
        for (slot, carried) in self.slots.iter_mut().zip(&mut self.carried) {
            *carried = add_wide(*carried, (*slot >> 1).into());
            *slot &= 1;
        }
        self.weight = 0;
    }

    /// Replaces the groups by one for each frame.
    pub fn add_frames(&mut self, vector: &Vector, frames: Frames) -> Result<()> {
        let (digits, nulls) = (Digits::of(vector)?, vector.nulls());
        if let Digits::Narrow { values, bound } = &digits
            && let weight @ ..=ROOM = u128::from(*bound) * frames.widest().max(1) as u128
        {
            // Running totals may wrap around, since the difference of two does not.
            let present = nulls.as_ref().map(|nulls| counts_before(nulls.inner()));
            let count =
                |rows: Range<usize>| present.as_ref().map_or(rows.len(), |it| (it[rows.end] - it[rows.start]) as usize);
            let addends = values.iter().enumerate().map(|(row, &value)| value * count(row..row + 1) as i64);
            let totals = running_totals(addends, i64::wrapping_add);
            let slot =
                |rows: Range<usize>| totals[rows.end].wrapping_sub(totals[rows.start]) * 2 + i64::from(count(rows) > 0);
            self.slots = frames.iter().map(slot).collect();
            self.weight = weight;
        } else {
            self.slots = frames.fold(nulls.as_ref(), 0, |_| 1, add_slots);
            self.carried = frames.fold(nulls.as_ref(), 0, |row| digits.at(row), add_wide);
        }
        Ok(())
    }

    /// The totals as decimals, whether or not they fit the precision: `Narrow` if they can be, else `Flat`. That of a
    /// group without values is NULL. No groups remain.
    pub fn take(&mut self, precision: u8, scale: u8) -> Vector {
        if !self.carried.is_empty() {
            self.carry();
        }
        let Totals { mut slots, carried, .. } = mem::take(self);
        let all_seen = slots.iter().fold(1, |all, slot| all & slot) == 1;
        let seen = || NullBuffer::new(BooleanBuffer::collect_bool(slots.len(), |group| slots[group] & 1 == 1));
        let nulls = (!all_seen).then(seen);
        if carried.is_empty() {
            slots.iter_mut().for_each(|slot| *slot >>= 1);
            return Vector::Narrow(Narrow::new(slots.into(), nulls, precision, scale));
        }
        let wide = i128::array(carried.into(), nulls, &DataType::Decimal128(precision, scale as i8));
        Narrow::from_wide(wide.as_primitive()).map_or(Vector::Flat(wide), Vector::Narrow)
    }

    pub fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<i64>() + self.carried.capacity() * size_of::<i128>()
    }
}
