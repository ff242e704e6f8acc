//! Reading and building columns of arrays and maps.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;

use crate::error::{Error, Result, bail};
use crate::functions::Args;
use crate::runtime::exceeded_batch_limit;
use crate::vector::{self, Comparison, KeyTable, Vector};

/// Refuses arrays that would have too many elements in one batch, before any memory is spent on them.
pub fn check_elements(count: usize) -> Result<()> {
    if let Some(limit) = exceeded_batch_limit(count.saturating_mul(size_of::<u64>())) {
        let limit = limit / size_of::<u64>();
        bail!(COLLECTION_SIZE_LIMIT_EXCEEDED, "{count} elements are more than the limit of {limit} for a batch");
    }
    Ok(())
}

/// Whether [`check_elements`] accepts so many.
#[inline]
pub fn has_room(count: usize) -> bool {
    exceeded_batch_limit(count * size_of::<u64>()).is_none()
}

/// The elements of several arguments, end to end. Each may be the same large array.
fn concat_elements(arrays: &[ArrayRef], element: &DataType) -> Result<ArrayRef> {
    if arrays.len() > 1 {
        check_elements(arrays.iter().map(|array| Vector::Flat(array.clone()).leaves()).sum())?;
    }
    vector::concat(arrays, element)
}

/// A column of arrays, or of maps seen as arrays of entries. A constant is held once.
pub struct Lists {
    /// Begins with 0.
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
    /// Zero for a constant, so that every row reads list 0.
    mask: usize,
    /// The elements of all rows, end to end.
    pub values: ArrayRef,
}

/// The array behind a plain vector, and the mask that turns a row into a slot of it.
fn stored(vector: &Vector) -> (&ArrayRef, usize) {
    match vector {
        Vector::Flat(array) => (array, usize::MAX),
        Vector::Constant { value, .. } => (value, 0),
        _ => unreachable!("kernels on collections take plain vectors"),
    }
}

impl Lists {
    pub fn of(args: &Args, index: usize) -> Lists {
        Lists::new(&args.vectors()[index])
    }

    pub fn new(vector: &Vector) -> Lists {
        let (array, mask) = stored(vector);
        Lists { mask, ..Lists::flat(array) }
    }

    pub fn flat(array: &ArrayRef) -> Lists {
        let (offsets, values): (_, &dyn Array) = match array.as_map_opt() {
            Some(maps) => (maps.offsets(), maps.entries()),
            None => (array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
        };
        let (first, last) = (offsets[0], offsets[array.len()]);
        let values = values.slice(first as usize, (last - first) as usize);
        Lists { offsets: offsets.clone().subtract(first), nulls: array.nulls().cloned(), mask: usize::MAX, values }
    }

    /// Sees each value of any column, NULL or not, as a list of one.
    pub fn singletons(vector: &Vector) -> Lists {
        let (array, mask) = stored(vector);
        Lists { offsets: OffsetBuffer::from_repeated_length(1, array.len()), nulls: None, mask, values: array.clone() }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row & self.mask))
    }

    /// The slots in `values` of a row's elements: none for a NULL.
    #[inline]
    pub fn range(&self, row: usize) -> Range<usize> {
        let start = self.offsets[row & self.mask] as usize;
        start..if self.is_null(row) { start } else { self.offsets[(row & self.mask) + 1] as usize }
    }

    /// The number of elements of each of `rows` rows, which is arbitrary for a NULL.
    pub fn lengths(&self, rows: usize) -> Vec<i32> {
        let lengths = self.offsets.windows(2).map(|ends| ends[1] - ends[0]);
        if self.mask == 0 { vec![self.offsets[1]; rows] } else { lengths.collect() }
    }

    /// The keys and the values of a column of maps.
    pub fn entries(&self) -> (&ArrayRef, &ArrayRef) {
        let entries = self.values.as_struct();
        (entries.column(0), entries.column(1))
    }

    /// The elements that `rows` rows hold, with none hidden under a NULL and a copy of a constant for each row.
    pub fn unpacked(&self, rows: usize) -> Result<(Rows, ArrayRef)> {
        let hides_elements = self.offsets.has_non_empty_nulls(self.nulls.as_ref());
        if self.mask != 0 && !hides_elements {
            return Ok((Rows { offsets: self.offsets.clone(), nulls: self.nulls.clone() }, self.values.clone()));
        }
        let mut slots = Vec::new();
        let shape = Rows::from_ends(rows, |row| {
            slots.extend(self.range(row).map(|slot| slot as u32));
            Ok((!self.is_null(row)).then_some(slots.len()))
        })?;
        Ok((shape, vector::take(&self.values, &slots)?))
    }
}

/// How elements divide into the rows of a result.
#[derive(Clone)]
pub struct Rows {
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
}

impl Rows {
    /// Asks for the number of elements up to the end of each row, or `None` for a NULL.
    #[inline]
    pub fn from_ends(rows: usize, mut end: impl FnMut(usize) -> Result<Option<usize>>) -> Result<Rows> {
        let (mut offsets, mut nulls, mut last) = (Vec::with_capacity(rows + 1), NullBufferBuilder::new(rows), 0);
        offsets.push(0);
        for row in 0..rows {
            let end = end(row)?;
            nulls.append(end.is_some());
            last = end.unwrap_or(last);
            check_elements(last)?;
            offsets.push(last as i32);
        }
        Ok(Rows { offsets: OffsetBuffer::new(offsets.into()), nulls: nulls.finish() })
    }

    /// As [`Rows::from_ends`] for the live rows of a kernel; the others are NULL.
    #[inline]
    pub fn build(args: &Args, mut end: impl FnMut(usize) -> Result<Option<usize>>) -> Result<Rows> {
        let live = args.live_rows();
        Rows::from_ends(args.rows(), |row| match &live {
            Some(live) if live.is_null(row) => Ok(None),
            _ => end(row),
        })
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The row of each element.
    pub fn owners(&self) -> Vec<u32> {
        let mut owners = Vec::with_capacity(self.offsets[self.len()] as usize);
        for (row, length) in self.offsets.lengths().enumerate() {
            owners.extend(std::iter::repeat_n(row as u32, length));
        }
        owners
    }

    /// The position of each element in its row, counted from 0.
    pub fn positions(&self) -> ArrayRef {
        Arc::new(Int32Array::from_iter_values(self.offsets.lengths().flat_map(|length| 0..length as i32)))
    }

    /// Arrays of the elements or, for a map layout, maps of the entries.
    pub fn into_array(self, values: ArrayRef, layout: &DataType) -> Result<ArrayRef> {
        let Rows { offsets, nulls } = self;
        let array: ArrayRef = match layout {
            DataType::List(element) => Arc::new(ListArray::try_new(element.clone(), offsets, values, nulls)?),
            DataType::Map(entry, _) => {
                Arc::new(MapArray::try_new(entry.clone(), offsets, values.as_struct().clone(), nulls, false)?)
            }
            _ => return Err(Error::internal(format!("{layout} holds no elements"))),
        };
        Vector::Flat(array.clone()).check_each_value().map(|()| array)
    }

    pub fn finish(self, values: ArrayRef, layout: &DataType) -> Result<Vector> {
        self.into_array(values, layout).map(Vector::Flat)
    }

    /// Maps of keys that are known to be sound.
    pub fn finish_maps(self, keys: ArrayRef, values: ArrayRef, layout: &DataType) -> Result<Vector> {
        let length = keys.len();
        self.finish(super::struct_array(element_layout(layout), vec![keys, values], None, length)?, layout)
    }
}

/// The elements of several columns of lists in one array, from which a result picks its own.
pub struct Source {
    lists: Vec<(Lists, usize)>,
    pub values: ArrayRef,
}

impl Source {
    /// The slot to pick for a NULL element.
    pub const NULL: u32 = u32::MAX;

    pub fn new(lists: impl IntoIterator<Item = Lists>, element: &DataType) -> Result<Source> {
        let (mut placed, mut arrays, mut start) = (Vec::new(), Vec::new(), 0);
        for lists in lists {
            arrays.push(lists.values.clone());
            let length = lists.values.len();
            placed.push((lists, start));
            start += length;
        }
        Ok(Source { lists: placed, values: concat_elements(&arrays, element)? })
    }

    /// The elements of all the arguments, which are arrays or maps of one type.
    pub fn of_all(args: &Args) -> Result<Source> {
        Source::new(args.vectors().iter().map(Lists::new), element_layout(args.layout()))
    }

    /// The slots of the elements that input `input` has in a row.
    #[inline]
    pub fn range(&self, input: usize, row: usize) -> Range<u32> {
        let (lists, start) = &self.lists[input];
        let range = lists.range(row);
        (start + range.start) as u32..(start + range.end) as u32
    }

    /// The slots that all inputs have in a row, in order.
    pub fn all(&self, row: usize) -> impl Iterator<Item = u32> {
        (0..self.lists.len()).flat_map(move |input| self.range(input, row))
    }
}

/// Makes a list for each row from the values that the columns have in it.
pub fn interleave(columns: &[&Vector], rows: usize, element: &DataType) -> Result<(Rows, ArrayRef)> {
    check_elements(rows * columns.len())?;
    let (mut slots, mut arrays, mut start) = (vec![0; rows * columns.len()], Vec::new(), 0);
    for (position, (array, mask)) in columns.iter().map(|column| stored(column)).enumerate() {
        let own_slots = slots[position..].iter_mut().step_by(columns.len());
        own_slots.enumerate().for_each(|(row, slot)| *slot = (start + (row & mask)) as u32);
        start += array.len();
        arrays.push(array.clone());
    }
    let shape = Rows { offsets: OffsetBuffer::from_repeated_length(columns.len(), rows), nulls: None };
    Ok((shape, vector::take(&concat_elements(&arrays, element)?, &slots)?))
}

pub fn element_layout(layout: &DataType) -> &DataType {
    match layout {
        DataType::List(element) | DataType::Map(element, _) => element.data_type(),
        other => other,
    }
}

/// The values at `slots`, where [`Source::NULL`] stands for NULL.
pub fn take_slots(values: &ArrayRef, slots: Vec<u32>) -> Result<ArrayRef> {
    if !slots.contains(&Source::NULL) {
        return vector::take(values, &slots);
    }
    if values.is_empty() {
        return Ok(new_null_array(values.data_type(), slots.len()));
    }
    let slots = slots.into_iter().map(|slot| (slot != Source::NULL).then_some(slot));
    vector::take_or_null(values, &slots.collect())
}

/// Runs a kernel whose result is made of the `values` at the slots that `pick` appends for each live row. It returns
/// false, having appended none, for a NULL.
#[inline]
pub fn pick_elements(
    args: &Args,
    values: &ArrayRef,
    mut pick: impl FnMut(usize, &mut Vec<u32>) -> Result<bool>,
) -> Result<Vector> {
    let mut slots = Vec::with_capacity(values.len());
    let rows = Rows::build(args, |row| Ok(pick(row, &mut slots)?.then_some(slots.len())))?;
    rows.finish(take_slots(values, slots)?, args.layout())
}

/// Runs a kernel that gives one of `values`, or NULL, for each live row.
#[inline]
pub fn pick_one(
    args: &Args,
    values: &ArrayRef,
    mut pick: impl FnMut(usize) -> Result<Option<usize>>,
) -> Result<Vector> {
    let (live, mut slots) = (args.live_rows(), Vec::with_capacity(args.rows()));
    for row in 0..args.rows() {
        let slot = if live.as_ref().is_none_or(|live| live.is_valid(row)) { pick(row)? } else { None };
        slots.push(slot.map_or(Source::NULL, |slot| slot as u32));
    }
    take_slots(values, slots).map(Vector::Flat)
}

/// Tells whether a slot of `values` is NULL, for VOID columns too.
pub fn null_test(values: &ArrayRef) -> impl Fn(usize) -> bool + use<> {
    let nulls = values.logical_nulls();
    move |slot| nulls.as_ref().is_some_and(|nulls| nulls.is_null(slot))
}

/// Tells whether a slot of `values` equals what argument `index` has in a row.
pub fn equality(values: &ArrayRef, args: &Args, index: usize) -> Result<impl Fn(usize, usize) -> bool + use<>> {
    let (wanted, mask) = stored(&args.vectors()[index]);
    let compare = vector::comparator(values, wanted)?;
    // One pass with SIMD beats stopping at each row's first match.
    let constant = Vector::Constant { value: wanted.clone(), rows: values.len() };
    let all_equal = || vector::compare(Comparison::Eq, &values.clone().into(), &constant);
    let equal = (mask == 0 && !values.is_empty()).then(all_equal).transpose()?.map(|equal| equal.rows_that_are(true));
    Ok(move |slot: usize, row: usize| {
        equal.as_ref().map_or_else(|| compare(slot, row & mask).is_eq(), |equal| equal.value(slot))
    })
}

/// Sets of the values in one array, such as those seen so far in a row, that are emptied at no cost.
#[derive(Clone)]
pub struct Seen {
    /// For each slot, a number that it shares with those of equal values. NULL equals NULL.
    identities: Arc<[u32]>,
    /// For each identity, the last row that added it, plus one.
    stamps: Vec<u32>,
}

impl Seen {
    pub fn new(values: &ArrayRef) -> Result<Seen> {
        let mut table = KeyTable::new([values.data_type().clone()]);
        let identities = if values.is_empty() { Vec::new() } else { table.insert(&[values.clone().into()])? };
        Ok(Seen { identities: identities.into(), stamps: vec![0; table.len()] })
    }

    pub fn identity(&self, slot: u32) -> usize {
        self.identities[slot as usize] as usize
    }

    /// Adds a value to the set of a row, and tells whether it was new. A later row starts empty.
    pub fn insert(&mut self, row: usize, slot: u32) -> bool {
        let identity = self.identity(slot);
        std::mem::replace(&mut self.stamps[identity], row as u32 + 1) != row as u32 + 1
    }

    pub fn contains(&self, row: usize, slot: u32) -> bool {
        self.stamps[self.identity(slot)] == row as u32 + 1
    }
}
