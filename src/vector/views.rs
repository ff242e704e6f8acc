//! Strings, and values of any other wide type, as bytes.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryViewArray, ListArray, MapArray, StructArray, make_array,
};
use arrow::buffer::{Buffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::DataType;
use hashbrown::HashMap;

use super::gather::as_lists;
use super::{Coded, Vector, comparable_rows, take};
use crate::error::{Result, bail};
use crate::runtime::exceeded_batch_limit;

/// The longest string that lies in its view.
pub const INLINE_BYTES: usize = 12;

/// Rows that repeat a string no longer than this do not grow much when it is written out for each.
const SHORT_BYTES: usize = 64;

pub fn is_bytes(layout: &DataType) -> bool {
    matches!(layout, DataType::Utf8View | DataType::BinaryView)
}

/// The bytes of a string and all that follow them where it lies, so that it can be moved in whole vectors.
#[inline(always)]
pub fn bytes_onward<'a>(views: &'a ScalarBuffer<u128>, buffers: &'a [Buffer], row: usize) -> &'a [u8] {
    let (view, inline) = (views[row], views.inner());
    let is_inline = view as u32 as usize <= INLINE_BYTES;
    let buffer = buffers.get(select_unpredictable(is_inline, 0, (view >> 64) as u32 as usize)).unwrap_or(inline);
    &select_unpredictable(is_inline, inline, buffer)
        [select_unpredictable(is_inline, row * 16 + 4, (view >> 96) as usize)..]
}

/// Bytes that are equal and ordered as the values are, with the same NULLs. Those of strings are not copied.
pub fn comparable_bytes(array: &ArrayRef) -> Result<BinaryViewArray> {
    Ok(match array.data_type() {
        DataType::Utf8View => array.as_string_view().clone().to_binary_view(),
        DataType::BinaryView => array.as_binary_view().clone(),
        _ => {
            let rows = comparable_rows(std::slice::from_ref(array))?;
            let nulls = array.logical_nulls();
            let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            rows.iter().enumerate().map(|(row, bytes)| is_valid(row).then(|| bytes.data())).collect()
        }
    })
}

/// Copies strings out of buffers that they use little of, so that keeping a few rows does not keep whole pages.
pub fn release_unused_bytes(array: &ArrayRef) -> ArrayRef {
    let is_sparse = |used: usize| used * 2 < array.get_buffer_memory_size().saturating_sub(array.len() * 16);
    match array.data_type() {
        DataType::Utf8View if is_sparse(array.as_string_view().total_buffer_bytes_used()) => {
            Arc::new(array.as_string_view().gc())
        }
        DataType::BinaryView if is_sparse(array.as_binary_view().total_buffer_bytes_used()) => {
            Arc::new(array.as_binary_view().gc())
        }
        DataType::List(_) | DataType::Struct(_) | DataType::Map(..) => release_in_children(array),
        _ => array.clone(),
    }
}

fn release_in_children(array: &ArrayRef) -> ArrayRef {
    // A slice of lists has the elements of all the others, and taking its rows leaves those out.
    let trimmed = |offsets: &OffsetBuffer<i32>, elements: usize| {
        let is_sparse = (offsets[offsets.len() - 1] - offsets[0]) as usize * 2 < elements;
        let all = || (0..array.len() as u32).collect::<Vec<_>>();
        is_sparse.then(|| take(array, &all()).ok()).flatten().unwrap_or_else(|| array.clone())
    };
    let release = |entries: &StructArray| {
        let columns = entries.columns().iter().map(release_unused_bytes).collect();
        StructArray::try_new_with_length(entries.fields().clone(), columns, entries.nulls().cloned(), entries.len())
            .unwrap_or_else(|_| entries.clone())
    };
    match array.data_type() {
        DataType::List(_) => {
            let lists = trimmed(array.as_list::<i32>().offsets(), array.as_list::<i32>().values().len());
            let (field, offsets, values, nulls) = lists.as_list::<i32>().clone().into_parts();
            Arc::new(ListArray::new(field, offsets, release_unused_bytes(&values), nulls))
        }
        DataType::Map(..) => {
            let maps = trimmed(array.as_map().offsets(), array.as_map().entries().len());
            let (field, offsets, entries, nulls, is_sorted) = maps.as_map().clone().into_parts();
            Arc::new(MapArray::new(field, offsets, release(&entries), nulls, is_sorted))
        }
        _ => Arc::new(release(array.as_struct())),
    }
}

/// The same values without the bytes of any other strings, so that holding a few does not hold their whole pages.
pub fn detach(array: ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        // Rows that share their bytes would each get a copy.
        layout if is_bytes(layout) && leaf_bytes(&array, 0..array.len()) > array.get_buffer_memory_size() => array,
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        DataType::List(_) | DataType::Struct(_) | DataType::Map(..) => {
            let data = array.to_data();
            let children = data.child_data().iter().map(|child| Ok(detach(make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array,
    })
}

fn views_of(array: &dyn Array) -> Option<&[u128]> {
    let strings = array.as_string_view_opt().map(|strings| &strings.views()[..]);
    strings.or_else(|| array.as_binary_view_opt().map(|binaries| &binaries.views()[..]))
}

fn length(view: &u128) -> usize {
    *view as u32 as usize
}

fn leaf_bytes(array: &dyn Array, rows: Range<usize>) -> usize {
    match views_of(array) {
        Some(views) => views[rows].iter().map(length).sum(),
        None => rows.len() * array.data_type().primitive_width().unwrap_or(1),
    }
}

/// Adds up a measure of the values that are not nested, at any depth of these rows.
fn sum_of_leaves(array: &dyn Array, rows: Range<usize>, measure: fn(&dyn Array, Range<usize>) -> usize) -> usize {
    if let Some((offsets, elements)) = as_lists(array) {
        return sum_of_leaves(elements, offsets[rows.start] as usize..offsets[rows.end] as usize, measure);
    }
    match array.as_struct_opt() {
        Some(fields) => fields.columns().iter().map(|field| sum_of_leaves(field, rows.clone(), measure)).sum(),
        None => measure(array, rows),
    }
}

/// The size of each buffer, by its address, since an array may list one many times.
fn add_buffers(data: &ArrayData, sizes: &mut HashMap<usize, usize>) {
    sizes.extend(data.buffers().iter().map(|buffer| (buffer.as_ptr().addr(), buffer.len())));
    data.child_data().iter().for_each(|child| add_buffers(child, sizes));
}

/// Refuses rows that are to be written out together, if they repeat the same strings until those take too much.
pub(super) fn check_repeated_strings(array: &dyn Array, rows: Range<usize>) -> Result<()> {
    let (bytes, mut sizes) = (sum_of_leaves(array, rows, leaf_bytes), HashMap::new());
    let Some(limit) = exceeded_batch_limit(bytes) else { return Ok(()) };
    add_buffers(&array.to_data(), &mut sizes);
    if bytes / 2 > sizes.values().sum::<usize>() {
        bail!(EXCEED_LIMIT_LENGTH, "repeated strings of {bytes} bytes are longer than the limit of {limit}");
    }
    Ok(())
}

/// Any number of rows and elements can share the bytes of one string, so a column can stand for far more than it holds.
impl Vector {
    /// About how many bytes the values take once each has its own.
    pub fn written_bytes(&self) -> usize {
        match self {
            Vector::Flat(array) => sum_of_leaves(array, 0..array.len(), leaf_bytes),
            Vector::Constant { value, rows } => sum_of_leaves(value, 0..1, leaf_bytes).saturating_mul(*rows),
            Vector::Coded(Coded { codes, values })
                if let Some(views) = views_of(values)
                    && (views.len() > codes.len() || views.iter().any(|view| length(view) > SHORT_BYTES)) =>
            {
                codes.iter().map(|&code| length(&views[code as usize])).sum()
            }
            _ => self.bytes(),
        }
    }

    /// How many values that are not nested it holds, at any depth.
    pub fn leaves(&self) -> usize {
        let Vector::Flat(array) = self else { return self.len() };
        sum_of_leaves(array, 0..array.len(), |_, rows| rows.len())
    }

    /// Refuses a nested value that could never be printed, compared or stored, since it repeats long strings.
    pub fn check_each_value(&self) -> Result<()> {
        match self {
            Vector::Flat(array) if exceeded_batch_limit(self.written_bytes()).is_some() => {
                (0..array.len()).try_for_each(|row| check_repeated_strings(array, row..row + 1))
            }
            _ => Ok(()),
        }
    }
}
