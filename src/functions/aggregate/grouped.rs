//! Rows laid out group after group.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int32Array};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;

use super::{Groups, state};
use crate::error::{Result, bail};
use crate::functions::collections::{Lists, Rows, has_room};
use crate::vector::{Native, Vector, sort_order, with_native};

/// The groups of some rows.
pub enum Owners {
    Each(Vec<u32>),
    /// Groups, each with how many consecutive rows it has.
    Runs(Vec<(u32, u32)>),
}

/// Rows in the order in which they came.
pub struct Chunk {
    pub columns: Vec<Vector>,
    pub owners: Owners,
}

impl Chunk {
    /// The rows of `columns`, or only those at `rows`.
    pub fn new(columns: &[Vector], groups: Groups, rows: Option<&[u32]>) -> Result<Chunk> {
        let owners = match (groups, rows) {
            (Groups::Single(all), _) => Owners::Runs(vec![(0, rows.map_or(all, <[u32]>::len) as u32)]),
            (Groups::Each(ids), None) => Owners::Each(ids.to_vec()),
            (Groups::Each(ids), Some(rows)) => Owners::Each(crate::vector::gather(ids, rows)),
        };
        let column = |column: &Vector| rows.map_or_else(|| Ok(column.clone()), |rows| column.take(rows));
        Ok(Chunk { columns: columns.iter().map(column).collect::<Result<_>>()?, owners })
    }

    /// The rows in what [`Grouped::export`] made.
    pub fn import(states: &ArrayRef, groups: Groups) -> Chunk {
        let lists = Lists::flat(states);
        let runs: Vec<_> = (0..states.len()).map(|row| (groups.of_row(row), lists.range(row).len() as u32)).collect();
        let first = if runs.is_empty() { 0 } else { lists.range(0).start };
        let rows = lists.values.slice(first, runs.iter().map(|run| run.1 as usize).sum());
        Chunk {
            columns: rows.as_struct().columns().iter().cloned().map(Vector::Flat).collect(),
            owners: Owners::Runs(runs),
        }
    }

    pub fn rows(&self) -> usize {
        self.columns[0].len()
    }

    /// The group of each row.
    pub fn groups(&self) -> Vec<u32> {
        match &self.owners {
            Owners::Each(ids) => ids.clone(),
            Owners::Runs(runs) => runs.iter().flat_map(|&(id, rows)| std::iter::repeat_n(id, rows as usize)).collect(),
        }
    }

    pub fn bytes(&self) -> usize {
        let owners = match &self.owners {
            Owners::Each(ids) => size_of_val(&ids[..]),
            Owners::Runs(runs) => size_of_val(&runs[..]),
        };
        owners + self.columns.iter().map(Vector::bytes).sum::<usize>()
    }

    /// Copies a value for each row to the next free place of the row's group.
    fn deal<T: Copy>(&self, mut values: &[T], next: &mut [u32], target: &mut [T]) {
        match &self.owners {
            Owners::Each(ids) => {
                for (&id, &value) in ids.iter().zip(values) {
                    let place = &mut next[id as usize];
                    target[*place as usize] = value;
                    *place += 1;
                }
            }
            Owners::Runs(runs) => {
                for &(id, rows) in runs {
                    let (place, (run, rest)) = (&mut next[id as usize], values.split_at(rows as usize));
                    target[*place as usize..][..run.len()].copy_from_slice(run);
                    (*place, values) = (*place + rows, rest);
                }
            }
        }
    }
}

pub struct Grouped {
    /// Where each group starts, and then the number of rows.
    offsets: Vec<u32>,
    pub columns: Vec<ArrayRef>,
}

impl Grouped {
    /// A stable counting sort of the rows of `chunks`, whose columns have these layouts.
    pub fn new(chunks: &[Chunk], groups: usize, layouts: &[DataType]) -> Result<Grouped> {
        let count = chunks.iter().map(Chunk::rows).sum();
        if !has_room(count) {
            bail!(
                OUT_OF_MEMORY,
                "an aggregate cannot arrange {count} values at once; --memory-limit or zeolite.memoryLimit allows one \
                 for each 32 bytes, up to 2^27"
            );
        }
        let mut offsets = vec![0; groups + 1];
        for chunk in chunks {
            match &chunk.owners {
                Owners::Each(ids) => ids.iter().for_each(|&id| offsets[id as usize + 1] += 1),
                Owners::Runs(runs) => runs.iter().for_each(|&(id, rows)| offsets[id as usize + 1] += rows),
            }
        }
        (0..groups).for_each(|group| offsets[group + 1] += offsets[group]);
        let mut grouped = Grouped { offsets, columns: Vec::new() };
        for (index, layout) in layouts.iter().enumerate() {
            grouped.columns.push(grouped.arrange(chunks, index, layout)?);
        }
        Ok(grouped)
    }

    /// One group of all the rows.
    pub fn lone(chunk: &Chunk) -> Result<Grouped> {
        let columns = chunk.columns.iter().map(Vector::to_array).collect::<Result<_>>()?;
        Ok(Grouped { offsets: vec![0, chunk.rows() as u32], columns })
    }

    fn arrange(&self, chunks: &[Chunk], index: usize, layout: &DataType) -> Result<ArrayRef> {
        let arrays = chunks.iter().map(|chunk| chunk.columns[index].to_array()).collect::<Result<Vec<_>>>()?;
        let (mut next, rows) = (self.offsets.clone(), self.offsets[self.len()] as usize);
        if arrays.iter().all(|array| array.null_count() == 0) {
            with_native!(layout, T => {
                let mut values = vec![T::default(); rows];
                chunks.iter().zip(&arrays).for_each(|(chunk, array)| chunk.deal(T::values(array), &mut next, &mut values));
                return Ok(T::array(values.into(), None, layout));
            }, _ => {});
        }
        let (mut order, mut first) = (vec![0; rows], 0);
        for chunk in chunks {
            let numbers: Vec<u32> = (first..first + chunk.rows() as u32).collect();
            chunk.deal(&numbers, &mut next, &mut order);
            first += chunk.rows() as u32;
        }
        crate::vector::take(&crate::vector::concat(&arrays, layout)?, &order)
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn rows_of(&self, group: usize) -> Range<usize> {
        self.offsets[group] as usize..self.offsets[group + 1] as usize
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.len()).map(|group| self.rows_of(group))
    }

    /// Sorts each group by its last columns, one for each of `order`, and keeps its first `limit` rows.
    pub fn sorted(self, order: &[SortOptions], limit: usize) -> Result<Grouped> {
        let owners = (0..).zip(self.iter()).flat_map(|(group, rows)| std::iter::repeat_n(group, rows.len()));
        let owners: ArrayRef = Arc::new(Int32Array::from_iter_values(owners.collect::<Vec<i32>>()));
        let keys = self.columns[self.columns.len() - order.len()..].iter().zip(order.iter().copied());
        let keys = [(&owners, SortOptions::default())].into_iter().chain(keys);
        let sorted =
            sort_order(&keys.map(|(key, options)| (key.clone().into(), options)).collect::<Vec<_>>(), owners.len())?;
        let (mut offsets, mut kept) = (vec![0], Vec::new());
        for rows in self.iter() {
            kept.extend(sorted[rows].iter().take(limit));
            offsets.push(kept.len() as u32);
        }
        let columns = self.columns.iter().map(|column| crate::vector::take(column, &kept)).collect::<Result<_>>()?;
        Ok(Grouped { offsets, columns })
    }

    pub fn into_chunk(self) -> Result<Chunk> {
        let runs = (0..).zip(self.iter()).map(|(group, rows)| (group, rows.len() as u32)).collect();
        let columns = self.columns.into_iter().map(|column| crate::vector::detach(column).map(Vector::Flat));
        Ok(Chunk { columns: columns.collect::<Result<_>>()?, owners: Owners::Runs(runs) })
    }

    /// For each group an array of its `values`. That of a group without rows is NULL unless `keeps_empty`.
    pub fn arrays(&self, values: ArrayRef, keeps_empty: bool) -> Result<ArrayRef> {
        let end =
            |group| Ok(Some(self.rows_of(group)).filter(|rows| keeps_empty || !rows.is_empty()).map(|rows| rows.end));
        let layout = DataType::new_list(values.data_type().clone(), true);
        Rows::from_ends(self.len(), end)?.into_array(values, &layout)
    }

    pub fn export(self) -> Result<ArrayRef> {
        self.arrays(state::record(self.columns.clone(), None)?, true)
    }
}
