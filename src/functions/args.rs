//! How a kernel reads its arguments and builds its result.

use std::ops::Deref;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{BinaryViewType, ByteViewType, DataType, IntervalMonthDayNano, StringViewType};

use crate::error::{Error, Result, bail};
use crate::runtime::exceeded_batch_limit;
use crate::vector::{Native, Vector, ViewBuilder, mask, simd};

/// Evaluates the lambda arguments of a call.
pub trait Lambdas {
    /// Runs lambda argument `index` once for each row of `parameters`. `owners` says which row of the call each one
    /// belongs to, for the columns that the lambda captures.
    fn call(&self, index: usize, parameters: &[ArrayRef], owners: &[u32]) -> Result<ArrayRef>;
}

pub(super) struct NoLambdas;

impl Lambdas for NoLambdas {
    fn call(&self, _: usize, _: &[ArrayRef], _: &[u32]) -> Result<ArrayRef> {
        Err(Error::internal("a kernel called a lambda that it was not given"))
    }
}

/// The arguments of one run of a kernel, over at least one row.
pub struct Args<'a> {
    vectors: &'a [Vector],
    rows: usize,
    layout: &'a DataType,
    strict: bool,
    pub lambdas: &'a dyn Lambdas,
}

/// Reads an argument by row, whether it is a column or a constant.
#[derive(Clone, Copy)]
pub struct Reader<'a, V> {
    values: V,
    nulls: Option<&'a NullBuffer>,
    /// Zero for a constant, so that every row reads slot 0 without a branch.
    mask: usize,
}

impl<V> Reader<'_, V> {
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row & self.mask))
    }
}

impl<'a, T: Native> Reader<'a, &'a [T]> {
    /// Every slot, NULL or not, for a loop that must not branch.
    pub fn slots(&self) -> Slots<'a, T> {
        if self.mask == 0 { Slots::Constant(self.values[0]) } else { Slots::Column(self.values) }
    }
}

/// The stored values of a fixed-width argument. Those of NULL rows are arbitrary.
#[derive(Clone, Copy)]
pub enum Slots<'a, T> {
    Column(&'a [T]),
    Constant(T),
}

impl<T: Copy> Slots<'_, T> {
    #[inline]
    pub fn at(self, row: usize) -> T {
        match self {
            Slots::Column(values) => values[row],
            Slots::Constant(value) => value,
        }
    }

    /// Computes every slot in one tight loop. `compute` also says whether it failed; then the result is `None`.
    #[inline]
    pub fn map<R: Native>(self, rows: usize, compute: impl Fn(T) -> (R, bool)) -> Option<Vec<R>> {
        let values = match self {
            Slots::Column(values) => values,
            Slots::Constant(value) => {
                let (result, failed) = compute(value);
                return (!failed).then(|| vec![result; rows]);
            }
        };
        let mut results = vec![R::default(); rows];
        let failed = simd(
            #[inline(always)]
            || {
                let mut any_failed = false;
                for (slot, &value) in results.iter_mut().zip(values) {
                    let (result, failed) = compute(value);
                    *slot = result;
                    any_failed |= failed;
                }
                any_failed
            },
        );
        (!failed).then_some(results)
    }

    /// As [`Slots::map`], over two arguments.
    #[inline]
    pub fn zip<U: Copy, R: Native>(
        self,
        other: Slots<U>,
        rows: usize,
        compute: impl Fn(T, U) -> (R, bool) + Copy,
    ) -> Option<Vec<R>> {
        let (left, right) = match (self, other) {
            (_, Slots::Constant(right)) => return self.map(rows, move |left| compute(left, right)),
            (Slots::Constant(left), _) => return other.map(rows, move |right| compute(left, right)),
            (Slots::Column(left), Slots::Column(right)) => (left, right),
        };
        let mut results = vec![R::default(); rows];
        let failed = simd(
            #[inline(always)]
            || {
                let mut any_failed = false;
                for ((slot, &left), &right) in results.iter_mut().zip(left).zip(right) {
                    let (result, failed) = compute(left, right);
                    *slot = result;
                    any_failed |= failed;
                }
                any_failed
            },
        );
        (!failed).then_some(results)
    }
}

/// What becomes of a row that cannot be computed: it tells `CAST` from `TRY_CAST`, and `+` from `try_add`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    Raise,
    Null,
}

macro_rules! reader {
    ($([$($generics:tt)*] $values:ty => $item:ty, |$held:ident, $slot:ident| $read:expr;)*) => {$(
        impl<'a, $($generics)*> Reader<'a, $values> {
            /// The value of a row, which is arbitrary if the row is NULL.
            #[inline]
            pub fn at(&self, row: usize) -> $item {
                let ($held, $slot) = (self.values, row & self.mask);
                $read
            }

            #[inline]
            pub fn get(&self, row: usize) -> Option<$item> {
                (!self.is_null(row)).then(|| self.at(row))
            }
        }
    )*};
}

reader! {
    [T: Native] &'a [T] => T, |values, slot| values[slot];
    [] &'a BooleanBuffer => bool, |bits, slot| bits.value(slot);
    [] &'a StringViewArray => &'a str, |strings, slot| strings.value(slot);
    [] &'a BinaryViewArray => &'a [u8], |bytes, slot| bytes.value(slot);
}

impl<'a> Args<'a> {
    pub(super) fn new(
        vectors: &'a [Vector],
        rows: usize,
        layout: &'a DataType,
        strict: bool,
        lambdas: &'a dyn Lambdas,
    ) -> Args<'a> {
        Args { vectors, rows, layout, strict, lambdas }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn vectors(&self) -> &'a [Vector] {
        self.vectors
    }

    /// The Arrow type that the result must have.
    pub fn layout(&self) -> &'a DataType {
        self.layout
    }

    /// An argument with a slot for each row, even if it is a constant.
    pub fn array(&self, index: usize) -> Result<ArrayRef> {
        self.vectors[index].to_array()
    }

    fn reader<V>(&self, index: usize, values: impl FnOnce(&'a ArrayRef) -> V) -> Reader<'a, V> {
        let (array, mask) = match &self.vectors[index] {
            Vector::Flat(array) => (array, usize::MAX),
            Vector::Constant { value, .. } => (value, 0),
            _ => unreachable!("a kernel that takes compact vectors reads them itself"),
        };
        Reader { values: values(array), nulls: array.nulls(), mask }
    }

    pub fn numbers<T: Native>(&self, index: usize) -> Reader<'a, &'a [T]> {
        self.reader(index, |array| &T::values(array)[..])
    }

    pub fn booleans(&self, index: usize) -> Reader<'a, &'a BooleanBuffer> {
        self.reader(index, |array| array.as_boolean().values())
    }

    pub fn strings(&self, index: usize) -> Reader<'a, &'a StringViewArray> {
        self.reader(index, |array| array.as_string_view())
    }

    pub fn binaries(&self, index: usize) -> Reader<'a, &'a BinaryViewArray> {
        self.reader(index, |array| array.as_binary_view())
    }

    /// The rows to compute: for a strict kernel those with no NULL argument. `None` means all.
    pub fn live_rows(&self) -> Option<NullBuffer> {
        let vectors = if self.strict { self.vectors } else { &[] };
        vectors.iter().fold(None, |live, vector| NullBuffer::union(live.as_ref(), vector.nulls().as_ref()))
    }

    /// Computes each live row; the others are NULL.
    #[inline]
    pub fn map<R: Output>(&self, mut compute: impl FnMut(usize) -> Result<R>) -> Result<Vector> {
        let live = self.live_rows();
        let mut builder = R::builder(self.rows);
        for row in 0..self.rows {
            match &live {
                Some(live) if live.is_null(row) => R::push_null(&mut builder),
                _ => compute(row)?.push(&mut builder),
            }
            check_length(R::copied_bytes(&builder))?;
        }
        Ok(R::finish(builder, self.layout).into())
    }

    /// As [`Args::map`], where `None` is a failure. `error` describes it, and is called only if it is raised.
    #[inline]
    pub fn try_map<R: Output>(
        &self,
        on_failure: OnFailure,
        mut compute: impl FnMut(usize) -> Option<R>,
        error: impl Fn(usize) -> Error,
    ) -> Result<Vector> {
        self.map(|row| match compute(row) {
            None if on_failure == OnFailure::Raise => Err(error(row)),
            result => Ok(result),
        })
    }

    /// The result that has these slots, and is NULL outside the live rows.
    pub fn column<T: Native>(&self, values: Vec<T>) -> Vector {
        T::array(values.into(), self.live_rows(), self.layout).into()
    }

    /// As [`Args::column`], where the slots outside `computed` are failures, as in [`Args::try_map`].
    pub fn checked_column<T: Native>(
        &self,
        values: Vec<T>,
        computed: BooleanBuffer,
        on_failure: OnFailure,
        error: &dyn Fn(usize) -> Error,
    ) -> Result<Vector> {
        let live = self.live_rows();
        if on_failure == OnFailure::Raise {
            let failed = live.as_ref().map_or_else(|| !&computed, |live| live.inner() & &!&computed);
            if let Some(row) = failed.set_indices().next() {
                return Err(error(row));
            }
        }
        Ok(T::array(values.into(), NullBuffer::union(live.as_ref(), Some(&computed.into())), self.layout).into())
    }

    /// As [`Args::map`] for a function of one argument that can take whatever the slot of a NULL holds.
    #[inline]
    pub fn map_slots<T: Native, R: Native>(&self, index: usize, compute: impl Fn(T) -> R) -> Vector {
        let values = self.numbers::<T>(index).slots().map(self.rows, move |value| (compute(value), false));
        self.column(values.unwrap_or_default())
    }

    /// As [`Args::map`] for text written to a reused, empty buffer. `write` returns false for NULL.
    pub fn write_strings(&self, mut write: impl FnMut(usize, &mut String) -> Result<bool>) -> Result<Vector> {
        self.write_values::<StringViewType, _>(String::clear, &mut write)
    }

    /// As [`Args::write_strings`] for text that is never NULL and cannot fail.
    pub fn print(&self, mut write: impl FnMut(usize, &mut String)) -> Result<Vector> {
        self.write_strings(|row, out| {
            write(row, out);
            Ok(true)
        })
    }

    /// As [`Args::write_strings`] for a BINARY.
    pub fn write_binaries(&self, mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<bool>) -> Result<Vector> {
        self.write_values::<BinaryViewType, _>(Vec::clear, &mut write)
    }

    fn write_values<T: ByteViewType, B: Default + Deref<Target = T::Native>>(
        &self,
        clear: impl Fn(&mut B),
        write: &mut dyn FnMut(usize, &mut B) -> Result<bool>,
    ) -> Result<Vector> {
        // Reading bytes back at once, in wider pieces than they were written, would stall the processor.
        const BLOCK: usize = 8;
        let (live, mut column, mut total) = (self.live_rows(), ViewBuilder::<T>::new(self.rows), 0);
        let mut block: [(B, bool); BLOCK] = Default::default();
        for start in (0..self.rows).step_by(BLOCK) {
            let block = &mut block[..BLOCK.min(self.rows - start)];
            for (row, (out, present)) in (start..).zip(&mut *block) {
                clear(out);
                *present = live.as_ref().is_none_or(|live| live.is_valid(row)) && write(row, out)?;
                total += AsRef::<[u8]>::as_ref(&**out).len();
                check_length(total)?;
            }
            for (out, present) in block {
                if *present { column.push(&**out) } else { column.push_null() }
            }
        }
        Ok(Vector::Flat(Arc::new(column.finish())))
    }
}

/// Refuses a result that would be too long, before any memory is spent on it.
#[inline]
pub fn check_length(bytes: usize) -> Result<()> {
    if let Some(limit) = exceeded_batch_limit(bytes) {
        bail!(EXCEED_LIMIT_LENGTH, "a result of {bytes} bytes is longer than the limit of {limit} for a batch");
    }
    Ok(())
}

/// A Rust value that a kernel can return for a row. `None` is NULL.
pub trait Output {
    type Builder;
    fn builder(rows: usize) -> Self::Builder;
    fn push(self, builder: &mut Self::Builder);
    fn push_null(builder: &mut Self::Builder);
    fn finish(builder: Self::Builder, layout: &DataType) -> ArrayRef;

    /// The bytes that the builder holds beside a slot for each row.
    #[inline]
    fn copied_bytes(_: &Self::Builder) -> usize {
        0
    }
}

impl<R: Output> Output for Option<R> {
    type Builder = R::Builder;

    fn builder(rows: usize) -> R::Builder {
        R::builder(rows)
    }

    #[inline]
    fn push(self, builder: &mut R::Builder) {
        match self {
            Some(value) => value.push(builder),
            None => R::push_null(builder),
        }
    }

    fn push_null(builder: &mut R::Builder) {
        R::push_null(builder);
    }

    fn finish(builder: R::Builder, layout: &DataType) -> ArrayRef {
        R::finish(builder, layout)
    }

    #[inline]
    fn copied_bytes(builder: &R::Builder) -> usize {
        R::copied_bytes(builder)
    }
}

/// A slot for each row so far. Only a NULL costs more than a store.
pub struct SlotBuilder<T> {
    values: Vec<T>,
    null_rows: Vec<u32>,
}

impl<T> SlotBuilder<T> {
    fn nulls(&self) -> Option<NullBuffer> {
        (!self.null_rows.is_empty()).then(|| nulls_at(&self.null_rows, self.values.len()))
    }
}

fn nulls_at(null_rows: &[u32], rows: usize) -> NullBuffer {
    let mut valid = BooleanBufferBuilder::new(rows);
    valid.append_n(rows, true);
    null_rows.iter().for_each(|&row| valid.set_bit(row as usize, false));
    valid.finish().into()
}

macro_rules! fixed_width_output {
    ($($($native:ty),* => |$values:ident, $nulls:ident, $layout:pat_param| $array:expr;)*) => {$($(
        impl Output for $native {
            type Builder = SlotBuilder<$native>;

            fn builder(rows: usize) -> Self::Builder {
                SlotBuilder { values: Vec::with_capacity(rows), null_rows: Vec::new() }
            }

            #[inline]
            fn push(self, builder: &mut Self::Builder) {
                builder.values.push(self);
            }

            #[inline]
            fn push_null(builder: &mut Self::Builder) {
                builder.null_rows.push(builder.values.len() as u32);
                builder.values.push(Self::default());
            }

            fn finish(builder: Self::Builder, $layout: &DataType) -> ArrayRef {
                let ($nulls, $values) = (builder.nulls(), builder.values);
                $array
            }
        }
    )*)*};
}

fixed_width_output! {
    i8, i16, i32, i64, i128, f32, f64, IntervalMonthDayNano
        => |values, nulls, layout| Self::array(values.into(), nulls, layout);
    bool => |values, nulls, _| Arc::new(BooleanArray::new(mask(&values, |value| value), nulls));
}

macro_rules! bytes_output {
    ($($value:ty => $view:ty),*) => {$(
        impl Output for $value {
            type Builder = ViewBuilder<$view>;

            fn builder(rows: usize) -> Self::Builder {
                ViewBuilder::new(rows)
            }

            #[inline]
            fn push(self, builder: &mut Self::Builder) {
                builder.push(&self[..]);
            }

            fn push_null(builder: &mut Self::Builder) {
                builder.push_null();
            }

            fn finish(builder: Self::Builder, _: &DataType) -> ArrayRef {
                Arc::new(builder.finish())
            }

            #[inline]
            fn copied_bytes(builder: &Self::Builder) -> usize {
                builder.copied_bytes()
            }
        }
    )*};
}

bytes_output!(
    &str => StringViewType, String => StringViewType, std::borrow::Cow<'_, str> => StringViewType,
    &[u8] => BinaryViewType, Vec<u8> => BinaryViewType
);
