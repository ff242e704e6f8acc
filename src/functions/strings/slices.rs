//! Results that are parts of an argument, and share its bytes.

use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, AsArray, ByteView, StringViewArray, StringViewBuilder};

use crate::error::Result;
use crate::functions::Args;
use crate::vector::Vector;

/// The most bytes that a view holds in itself.
pub(super) const INLINE_BYTES: usize = 12;

/// Builds a column of strings, pointing into the buffers of an argument wherever a string lies in one.
pub struct Slices<'a> {
    source: Option<&'a StringViewArray>,
    builder: StringViewBuilder,
}

impl<'a> Slices<'a> {
    /// Starts a column of parts of argument `index`.
    pub fn new(args: &Args<'a>, index: usize) -> Slices<'a> {
        let source = match &args.vectors()[index] {
            Vector::Flat(array) => array.as_string_view_opt(),
            _ => None,
        };
        let mut builder = StringViewBuilder::with_capacity(args.rows());
        for buffer in source.iter().flat_map(|source| source.data_buffers().iter()) {
            builder.append_block(buffer.clone());
        }
        Slices { source, builder }
    }

    /// Runs a strict kernel that picks a part of argument `index`, or NULL, for each row.
    #[inline]
    pub fn map(
        args: &Args<'a>,
        index: usize,
        mut pick: impl FnMut(usize, &'a str) -> Result<Option<&'a str>>,
    ) -> Result<Vector> {
        let (texts, live, mut slices) = (args.strings(index), args.live_rows(), Slices::new(args, index));
        for row in 0..args.rows() {
            let is_live = live.as_ref().is_none_or(|live| live.is_valid(row));
            slices.push(row, if is_live { pick(row, texts.at(row))? } else { None });
        }
        Ok(slices.finish().into())
    }

    /// Appends a string, which is copied unless it is a long part of the argument's value in `row`.
    #[inline]
    pub fn push(&mut self, row: usize, part: Option<&str>) {
        match part {
            Some(part) if part.len() > INLINE_BYTES && self.share(row, part).is_some() => {}
            Some(part) => self.builder.append_value(part),
            None => self.builder.append_null(),
        }
    }

    fn share(&mut self, row: usize, part: &str) -> Option<()> {
        let source = self.source?;
        let whole = source.value(row);
        let start = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
        if start + part.len() > whole.len() {
            return None;
        }
        let view = ByteView::from(source.views()[row]);
        self.builder.try_append_view(view.buffer_index, view.offset + start as u32, part.len() as u32).ok()
    }

    pub fn len(&self) -> usize {
        self.builder.len()
    }

    pub fn finish(mut self) -> ArrayRef {
        Arc::new(self.builder.finish())
    }
}
