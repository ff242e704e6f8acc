//! The inner loop of aggregates with small states.

use arrow::buffer::NullBuffer;

use super::Groups;
use crate::vector::simd;

/// Up to this many groups, neighbouring rows so often share a slot that each would wait for the store before it.
pub const FEW_GROUPS: usize = 64;
/// Shorter batches are folded strictly in row order, so that small floating-point sums round as Spark's do.
const MANY_ROWS: usize = 512;

/// Folds each value that is not NULL into the slot of its group, in any order.
#[inline]
pub fn scatter<S: Copy, V: Copy>(
    slots: &mut [S],
    (values, nulls): (&[V], Option<&NullBuffer>),
    groups: Groups,
    empty: S,
    add: impl Fn(S, V) -> S,
    combine: impl Fn(S, S) -> S,
) {
    match (groups, nulls) {
        (Groups::Single(rows), None) if rows >= MANY_ROWS => {
            let (blocks, rest) = values.as_chunks::<8>();
            let lanes = simd(
                #[inline(always)]
                || {
                    let mut lanes = [empty; 8];
                    for block in blocks {
                        for lane in 0..8 {
                            lanes[lane] = add(lanes[lane], block[lane]);
                        }
                    }
                    lanes
                },
            );
            slots[0] = rest.iter().copied().fold(lanes.into_iter().fold(slots[0], combine), add);
        }
        (Groups::Single(_), Some(nulls)) => {
            slots[0] = nulls.valid_indices().fold(slots[0], |slot, row| add(slot, values[row]));
        }
        (Groups::Each(ids), None) if slots.len() <= FEW_GROUPS && ids.len() >= MANY_ROWS => {
            let ((id_blocks, last_ids), (blocks, rest)) = (ids.as_chunks::<4>(), values.as_chunks::<4>());
            let mut lanes = [[empty; FEW_GROUPS]; 4];
            for (ids, block) in id_blocks.iter().zip(blocks) {
                for lane in 0..4 {
                    let slot = &mut lanes[lane][ids[lane] as usize % FEW_GROUPS];
                    *slot = add(*slot, block[lane]);
                }
            }
            for (group, slot) in slots.iter_mut().enumerate() {
                *slot = lanes.iter().fold(*slot, |slot, lane| combine(slot, lane[group]));
            }
            last_ids.iter().zip(rest).for_each(|(&id, &value)| slots[id as usize] = add(slots[id as usize], value));
        }
        (Groups::Each(ids), None) => {
            ids.iter().zip(values).for_each(|(&id, &value)| slots[id as usize] = add(slots[id as usize], value));
        }
        _ => groups.for_each(nulls, |row, group| slots[group] = add(slots[group], values[row])),
    }
}
