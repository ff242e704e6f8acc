//! Building the results of string functions, which share the bytes of an argument where they can.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::StringViewType;

use super::check_length;
use crate::error::Result;
use crate::functions::Args;
use crate::functions::collections::has_room;
use crate::vector::{Vector, ViewBuilder};

/// Builds a column of strings, pointing into the buffers of an argument wherever a string lies in one.
pub struct Slices {
    column: ViewBuilder<StringViewType>,
    /// Zero for a constant, so that every row shares the bytes of its one value.
    mask: usize,
}

impl Slices {
    /// Starts a column of parts of argument `index`.
    pub fn new(args: &Args, index: usize) -> Slices {
        let (column, mask) = match &args.vectors()[index] {
            Vector::Flat(array) => (ViewBuilder::sharing(array.as_string_view()), usize::MAX),
            Vector::Constant { value, .. } => (ViewBuilder::sharing(value.as_string_view()), 0),
            _ => (ViewBuilder::new(args.rows()), 0),
        };
        Slices { column, mask }
    }

    /// Runs a strict kernel that picks a part of argument `index`, or NULL, for each row.
    #[inline]
    pub fn map<'a>(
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

    /// Runs a strict kernel that changes some values of argument 0. `edit` writes the new text and returns true, or
    /// returns false to keep the old one.
    #[inline]
    pub fn edit(args: &Args, mut edit: impl FnMut(usize, &str, &mut String) -> Result<bool>) -> Result<Vector> {
        let (texts, live, mut slices, mut out) =
            (args.strings(0), args.live_rows(), Slices::new(args, 0), String::new());
        for row in 0..args.rows() {
            out.clear();
            if live.as_ref().is_some_and(|live| live.is_null(row)) {
                slices.push(row, None);
            } else if edit(row, texts.at(row), &mut out)? {
                check_length(slices.column.copied_bytes() + out.len())?;
                slices.column.push(&out);
            } else {
                slices.push(row, Some(texts.at(row)));
            }
        }
        Ok(slices.finish().into())
    }

    /// Appends a string, which is copied unless it is a long part of the argument's value in `row`.
    #[inline(always)]
    pub fn push(&mut self, row: usize, part: Option<&str>) {
        match part {
            Some(part) => self.column.push_part(row & self.mask, part),
            None => self.column.push_null(),
        }
    }

    /// As [`Slices::push`] for an element of an array. Once there are too many to be accepted, it keeps no more.
    #[inline(always)]
    pub fn push_element(&mut self, row: usize, part: &str) {
        if has_room(self.len()) {
            self.push(row, Some(part));
        }
    }

    pub fn len(&self) -> usize {
        self.column.len()
    }

    pub fn finish(self) -> ArrayRef {
        Arc::new(self.column.finish())
    }
}
