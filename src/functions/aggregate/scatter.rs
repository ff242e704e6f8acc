//! The inner loop of aggregates with small states.

use arrow::buffer::NullBuffer;

use super::Groups;
use crate::vector::{prefetch, simd};

/// Below this many groups, neighbouring rows so often share a slot that each would wait for the store before it.
pub const FEW_GROUPS: usize = 64;
/// Shorter batches are folded strictly in row order, so that small floating-point sums round as Spark's do.
const MANY_ROWS: usize = 512;
const LANES: usize = 8;
/// Slots that take more than this are not in a core's cache, so each is asked for so many rows before its turn.
const CACHED_BYTES: usize = 1 << 20;
const LOOKAHEAD: usize = 96;

/// Folds each value that is not NULL into the slot of its group, in any order. `add` may also get what the slot of a
/// NULL holds, to no effect.
#[inline]
pub fn scatter<S: Copy, V: Copy>(
    slots: &mut [S],
    (values, nulls): (&[V], Option<&NullBuffer>),
    groups: Groups,
    empty: S,
    add: impl Fn(S, V) -> S,
    combine: impl Fn(S, S) -> S,
) {
    let is_dense = groups.rows() >= MANY_ROWS && nulls.is_none_or(|nulls| nulls.null_count() * 2 < nulls.len());
    match (groups, nulls) {
        (Groups::Single(_), _) if is_dense => {
            let (blocks, rest) = values.as_chunks::<LANES>();
            let valid = nulls.map(|nulls| nulls.inner().sliced());
            let lanes = simd(
                #[inline(always)]
                || match &valid {
                    None => fold_lanes(blocks.iter().map(|block| (block, u8::MAX)), empty, &add),
                    Some(valid) => fold_lanes(blocks.iter().zip(valid.iter().copied()), empty, &add),
                },
            );
            let rest =
                (values.len() - rest.len()..).zip(rest).filter(|&(row, _)| nulls.is_none_or(|it| it.is_valid(row)));
            slots[0] = rest.map(|(_, &value)| value).fold(lanes.into_iter().fold(slots[0], combine), add);
        }
        (Groups::Single(_), Some(nulls)) => {
            slots[0] = nulls.valid_indices().fold(slots[0], |slot, row| add(slot, values[row]));
        }
        (Groups::Each(ids), _) if is_dense && slots.len() < FEW_GROUPS => {
            let with_spare_group = nulls.map(|nulls| {
                let mut ids = ids.to_vec();
                (!nulls.inner()).set_indices().for_each(|row| ids[row] = FEW_GROUPS as u32 - 1);
                ids
            });
            let (id_blocks, last_ids) = with_spare_group.as_deref().unwrap_or(ids).as_chunks::<LANES>();
            let ((blocks, rest), mut lanes) = (values.as_chunks::<LANES>(), [[empty; LANES]; FEW_GROUPS]);
            let mut add_to = |id: u32, lane: usize, value: V| {
                let slot = &mut lanes[id as usize % FEW_GROUPS][lane];
                *slot = add(*slot, value);
            };
            for (ids, block) in id_blocks.iter().zip(blocks) {
                for lane in 0..LANES {
                    add_to(ids[lane], lane, block[lane]);
                }
            }
            last_ids.iter().zip(rest).for_each(|(&id, &value)| add_to(id, 0, value));
            slots.iter_mut().zip(lanes).for_each(|(slot, lanes)| *slot = lanes.into_iter().fold(*slot, &combine));
        }
        (Groups::Each(ids), _) if size_of_val(slots) > CACHED_BYTES => groups.for_each(nulls, |row, group| {
            prefetch(slots, ids.get(row + LOOKAHEAD).map_or(group, |&later| later as usize));
            slots[group] = add(slots[group], values[row]);
        }),
        (Groups::Each(ids), None) => {
            ids.iter().zip(values).for_each(|(&id, &value)| slots[id as usize] = add(slots[id as usize], value));
        }
        _ => groups.for_each(nulls, |row, group| slots[group] = add(slots[group], values[row])),
    }
}

/// Folds the values of each block whose bits are set.
#[inline(always)]
fn fold_lanes<'a, S: Copy, V: Copy + 'a>(
    blocks: impl Iterator<Item = (&'a [V; LANES], u8)>,
    empty: S,
    add: &impl Fn(S, V) -> S,
) -> [S; LANES] {
    let mut lanes = [empty; LANES];
    for (block, valid) in blocks {
        for lane in 0..LANES {
            let is_valid = u64::from(valid) & 1 << lane != 0;
            lanes[lane] = std::hint::select_unpredictable(is_valid, add(lanes[lane], block[lane]), lanes[lane]);
        }
    }
    lanes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_agree_with_a_plain_loop() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..300 {
            let counts = [1, 5, FEW_GROUPS - 1, FEW_GROUPS, CACHED_BYTES / 8 + 1];
            let (rows, count) = (random.usize(..MANY_ROWS * 3), random.choice(counts).unwrap());
            let values: Vec<i64> = (0..rows).map(|_| random.i64(..)).collect();
            let ids: Vec<u32> = (0..rows).map(|_| random.u32(..count as u32)).collect();
            let (share, skip) = (random.u8(..), random.usize(..9));
            let nulls = NullBuffer::from_iter((0..rows + skip).map(|_| random.u8(..) >= share)).slice(skip, rows);
            let nulls = random.bool().then_some(&nulls);
            let groups = if count == 1 && random.bool() { Groups::Single(rows) } else { Groups::Each(&ids) };
            let (mut slots, mut expected) = (vec![7; count], vec![7i64; count]);
            scatter(&mut slots, (&values, nulls), groups, 0, i64::wrapping_add, i64::wrapping_add);
            groups.for_each(nulls, |row, group| expected[group] = expected[group].wrapping_add(values[row]));
            assert_eq!(slots, expected);
        }
    }
}
