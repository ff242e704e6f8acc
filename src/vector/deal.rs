//! Putting the rows of several batches in the order of their partitions, with one copy that reads them in turn.

use std::cell::OnceCell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder, GenericByteViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{BinaryViewType, ByteViewType, DataType, StringViewType};

use super::{Batch, Coded, INLINE_BYTES, Narrow, Native, Vector, with_native};
use crate::error::Result;

struct Deal {
    /// Where each row goes.
    places: Vec<u32>,
    /// Where each row comes from.
    origins: OnceCell<Vec<u32>>,
}

/// The rows of one or more batches in the order of their ids, which are below `count`, with ties as they stand. Then,
/// where the rows of each id start, and where the last end.
pub fn deal(batches: &[Batch], mut ids: Vec<u32>, count: usize) -> Result<(Batch, Vec<u32>)> {
    let mut starts = vec![0u32; count + 2];
    ids.iter().for_each(|&id| starts[id as usize + 2] += 1);
    (2..starts.len()).for_each(|id| starts[id] += starts[id - 1]);
    let next = &mut starts[1..];
    for id in &mut ids {
        let next = &mut next[*id as usize];
        (*id, *next) = (*next, *next + 1);
    }
    starts.pop();
    let deal = Deal { places: ids, origins: OnceCell::new() };
    let column = |at: usize| deal.column(&batches.iter().map(|batch| &batch.columns[at]).collect::<Vec<_>>());
    Ok((Batch::new((0..batches[0].columns.len()).map(column).collect::<Result<_>>()?, deal.places.len()), starts))
}

impl Deal {
    fn column(&self, parts: &[&Vector]) -> Result<Vector> {
        if let Some(parts) = parts.iter().map(|part| part.to_narrow()).collect::<Option<Vec<_>>>() {
            return Ok(Vector::Narrow(Narrow {
                values: self.values(parts.iter().map(|part| part.values.iter().copied())).into(),
                nulls: self.nulls(parts.iter().map(|part| (part.values.len(), part.nulls.as_ref()))),
                bound: parts.iter().map(|part| part.bound).max().unwrap_or(0),
                ..parts[0]
            }));
        }
        if parts.iter().any(|part| part.as_coded().is_some()) {
            return match Vector::concat(parts)? {
                Vector::Coded(Coded { codes, values }) => {
                    Ok(Vector::Coded(Coded { codes: self.values([codes.iter().copied()]).into(), values }))
                }
                flat => self.column(&[&flat]),
            };
        }
        let (arrays, layout) = (parts.iter().map(|part| part.to_array()), parts[0].data_type());
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let nulls = || self.nulls(arrays.iter().map(|array| (array.len(), array.nulls())));
        Ok(Vector::Flat(match &layout {
            DataType::Utf8View => self.strings::<StringViewType>(&arrays, nulls()),
            DataType::BinaryView => self.strings::<BinaryViewType>(&arrays, nulls()),
            _ => with_native!(&layout,
                T => {
                    let values = self.values(arrays.iter().map(|array| T::values(array).iter().copied()));
                    T::array(values.into(), nulls(), &layout)
                },
                _ => return Vector::concat(parts)?.take(self.origins())),
        }))
    }

    fn origins(&self) -> &[u32] {
        self.origins.get_or_init(|| self.values(std::iter::once(0..self.places.len() as u32)))
    }

    fn values<T: Copy + Default>(&self, parts: impl IntoIterator<Item = impl ExactSizeIterator<Item = T>>) -> Vec<T> {
        let (mut dealt, mut rest) = (vec![T::default(); self.places.len()], &self.places[..]);
        for part in parts {
            let places = rest.split_off(..part.len()).unwrap_or_default();
            part.zip(places).for_each(|(value, &place)| dealt[place as usize] = value);
        }
        dealt
    }

    /// Takes the length and the NULLs of each part.
    fn nulls<'a>(&self, parts: impl Iterator<Item = (usize, Option<&'a NullBuffer>)>) -> Option<NullBuffer> {
        let (mut valid, mut start) = (None, 0);
        for (rows, nulls) in parts {
            if let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) {
                let valid = valid.get_or_insert_with(|| BooleanBufferBuilder::new(self.places.len()));
                valid.append_n(self.places.len() - valid.len(), true);
                (!nulls.inner()).set_indices().for_each(|row| valid.set_bit(self.places[start + row] as usize, false));
            }
            start += rows;
        }
        valid.map(|mut valid| valid.finish().into())
    }

    #[expect(unsafe_code, reason = "Arrow would validate each string again")]
    fn strings<T: ByteViewType>(&self, arrays: &[ArrayRef], nulls: Option<NullBuffer>) -> ArrayRef {
        let mut buffers = Vec::new();
        let views = self.values(arrays.iter().map(|array| {
            let (array, earlier_buffers) = (array.as_byte_view::<T>(), (buffers.len() as u128) << 64);
            buffers.extend(array.data_buffers().iter().cloned());
            let is_long = |view: u128| view as u32 as usize > INLINE_BYTES;
            array.views().iter().map(move |&view| view + if is_long(view) { earlier_buffers } else { 0 })
        }));
        // SAFETY: each view is empty, or is a valid one whose buffer index has moved along with its buffer.
        Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views.into(), buffers.into(), nulls) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::sort_by_id;
    use crate::vector::testing::{TYPES, random_column};

    #[test]
    fn dealing_agrees_with_joining_and_gathering() {
        let mut random = fastrand::Rng::with_seed(12);
        for _ in 0..200 {
            let batch = |random: &mut fastrand::Rng| {
                let rows = random.usize(..100);
                Batch::new(TYPES.iter().map(|ty| random_column(random, ty, rows)).collect(), rows)
            };
            let batches: Vec<Batch> = (0..random.usize(1..4)).map(|_| batch(&mut random)).collect();
            let all = Batch::concat(&batches).unwrap();
            let ids: Vec<u32> = (0..all.rows).map(|_| random.u32(..5)).collect();
            let ((order, starts), dealt) = (sort_by_id(&ids, 5), deal(&batches, ids, 5).unwrap());
            let arrays = dealt.0.to_arrays().unwrap();
            arrays.iter().for_each(|array| array.to_data().validate_full().unwrap());
            assert_eq!((arrays, dealt.1), (all.take(&order).unwrap().to_arrays().unwrap(), starts));
        }
    }
}
